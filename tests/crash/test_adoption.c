/* Recording a call is killed before each of its system calls that change files. */
#include "tests/crash/rig/identity.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/agent.h"
#include "tests/support/project.h"

#include <subtx/recover.h>

static int before_call(const void *context)
{
    (void)context;
    AUTO_JOURNAL journal = project_open();
    agent_before(journal, "a big d new/n");
    return 0;
}

static int after_call(const void *context)
{
    (void)context;
    AUTO_JOURNAL journal = project_open();
    agent_after(journal, "turn", EVIDENCE_EXACT);
    return 0;
}

/* A turn that has begun, and is no longer the newest in history. Gives the tree without it. */
static struct snapshot start_over(const struct fixture *fixture)
{
    identities_forget();
    remove_tree(fixture->home);
    assert_int_equal(
        run_shell("rm -rf *; mkdir d; echo 0 >a; echo x >d/x; truncate -s 1048577 big"), 0);
    project_make_store();
    AUTO_JOURNAL journal = project_open();
    agent_run(journal, "turn", EVIDENCE_EXACT, "a", "echo 1 >a");
    agent_run(journal, "other", EVIDENCE_EXACT, "other", "echo o >other");
    write_file("a", "0\n");
    struct snapshot without = snapshot_take(".");
    write_file("a", "1\n");
    return without;
}

/* False if it ended before that call. */
static bool kill_at(int (*hook)(const void *), size_t call)
{
    struct tracee *tracee = tracee_start(hook, NULL);
    bool reached = tracee_skip_to(tracee, call);
    if (reached)
        tracee_kill(tracee);
    else
        assert_int_equal(tracee->status, 0);
    return reached;
}

static void expect_nothing_to_recover(void)
{
    struct subtx_error err;
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    AUTO_JOURNAL journal = project_open();
    struct subtx_recovery *recovery = NULL;
    agent_audit(journal);
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    assert_int_equal(recovery->finished.count + recovery->retained.count, 0);
    subtx_recovery_free(recovery);
    assert_tree(".", &tree);
    assert_int_equal(run_shell("test -z \"$(ls '%s/work')\"", subtx_journal_store(journal)), 0);
}

static void sweep(const struct fixture *fixture, bool kills_before)
{
    struct subtx_error err;
    size_t call = 0;
    for (bool reached = true; reached;) {
        AUTO(snapshot_release) struct snapshot without = start_over(fixture);
        if (kills_before) {
            reached = kill_at(before_call, ++call);
            expect_nothing_to_recover();
        }
        before_call(NULL);
        assert_int_equal(run_shell("echo 2 >a; echo more >>big; rm -r d; mkdir new; echo n >new/n"),
                         0);
        if (!kills_before) {
            reached = kill_at(after_call, ++call);
            expect_nothing_to_recover();
        }
        /* The next event finds the call still pending, or else adopted whole. */
        after_call(NULL);
        AUTO_JOURNAL journal = project_open();
        assert_int_equal(agent_audit(journal), 7);
        assert_ok(project_undo(journal, NULL, &err));
        assert_tree(".", &without);
    }
    print_message("%zu calls\n", call - 1);
    assert_true(call > 5);
}

static void a_kill_while_keeping_leaves_nothing_in_the_way(void **state)
{
    sweep(((struct suite *)*state)->fixture, true);
}

static void a_killed_adoption_happens_exactly_once(void **state)
{
    sweep(((struct suite *)*state)->fixture, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_kill_while_keeping_leaves_nothing_in_the_way),
        crash_test(a_killed_adoption_happens_exactly_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
