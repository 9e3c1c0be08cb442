/* Waiting, accepting, rejecting and succeeding a draft, killed or failed at each call. */
#include "journal/interface/waiting.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

#include <errno.h>

#define WORK "write a new; move d e; delete b; write n/x made"
#define MORE "write a newer; write c more"

enum act {
    ACT_WAIT,
    ACT_ACCEPT,
    ACT_REJECT,
    ACT_REPLACE,   /* a successor adds to the work, and waits in its place */
    ACT_HAND_BACK, /* the same, but the draft goes on waiting, with the additions */
    ACT_COUNT,
};

/* The project at the start, with the work, and with the additions too. */
struct trees {
    struct snapshot before, after, with_more;
};

static char trial[128];

static int name_the_trial(void **state)
{
    if (trial[0])
        print_error("%s\n", trial);
    return suite_teardown(state);
}

static void trees_release(struct trees *trees)
{
    snapshot_release(&trees->before);
    snapshot_release(&trees->after);
    snapshot_release(&trees->with_more);
}

static void make_project(const struct suite *suite)
{
    scene_clear(suite->fixture);
    scenario_make_project();
    project_make_store();
}

static struct trees learn_trees(const struct suite *suite)
{
    make_project(suite);
    AUTO_JOURNAL journal = project_open();
    struct trees trees = {.before = snapshot_take(".")};
    project_commit(journal, "work", WORK);
    trees.after = snapshot_take(".");
    project_commit(journal, "more", MORE);
    trees.with_more = snapshot_take(".");
    return trees;
}

static enum subtx_status make_wait(struct subtx_journal *journal, struct subtx_error *err)
{
    struct subtx_transaction_options options = {
        .id = "old", .mode = SUBTX_MODE_DRAFT, .on_conflict = SUBTX_ON_CONFLICT_MERGE};
    AUTO_TRANSACTION draft = NULL;
    TRY(project_try_begin(journal, ".", &options, &draft, err));
    project_do(draft, WORK);
    TRY(subtx_transaction_attach(draft, "the reply", err));
    return transaction_wait(draft, err);
}

static enum subtx_status accept_draft(struct subtx_journal *journal, const char *id,
                                      struct subtx_error *err)
{
    uint64_t number = 0;
    AUTO_TRANSACTION draft = NULL;
    TRY(history_number(journal, id, &number, err));
    TRY(waiting_take(journal, number, NULL, &draft, err));
    TRY(transaction_begin_check(draft, CHECK_TO_LAND, err));
    TRY(transaction_end_check(draft, true, &(bool){false}, err));
    return subtx_transaction_commit(draft, err);
}

static enum subtx_status perform(enum act act, struct subtx_error *err)
{
    AUTO_JOURNAL journal = NULL;
    TRY(script_open_journal(0, &journal, err));
    if (act == ACT_WAIT || act == ACT_ACCEPT)
        return act == ACT_WAIT ? make_wait(journal, err) : accept_draft(journal, "old", err);
    uint64_t number = 0;
    AUTO_REPORT report = NULL;
    TRY(history_number(journal, "old", &number, err));
    if (act == ACT_REJECT)
        return waiting_reject(journal, number, "rejected", &report, err);
    AUTO_TRANSACTION successor = NULL;
    TRY(successor_begin(journal, number, &(struct subtx_transaction_options){.id = "new"},
                        "replaced", &successor, err));
    TRY(successor_copy_work(successor, err));
    project_do(successor, MORE);
    return act == ACT_REPLACE ? transaction_wait(successor, err)
                              : successor_hand_back(successor, "the reply", "joined", err);
}

static int run_act(const void *act)
{
    struct subtx_error err;
    return perform(*(const enum act *)act, &err) != SUBTX_OK;
}

/* NULL if the act had not got as far as to begin it. */
static struct subtx_report *find(struct subtx_journal *journal, const char *id)
{
    struct subtx_error err;
    struct subtx_report *report = NULL;
    enum subtx_status status = subtx_history_find(journal, id, &report, &err);
    assert_true(status == SUBTX_OK || status == SUBTX_NOT_FOUND);
    return report;
}

static bool is(const struct subtx_report *report, enum subtx_outcome outcome)
{
    return report && report->outcome == outcome;
}

/* Returns whether the act took effect. Whatever still waits must outlast pruning, and land whole.
 */
static bool judge_act(enum act act, const struct trees *trees)
{
    struct subtx_error err;
    size_t retained = 0;
    AUTO_JOURNAL journal = project_open();
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
    assert_int_equal(retained, 0);
    AUTO_REPORT old = find(journal, "old");
    AUTO_REPORT new = find(journal, "new");
    bool waits = is(old, SUBTX_OUTCOME_WAITING);
    bool done = act == ACT_WAIT        ? waits
                : act == ACT_HAND_BACK ? new &&strcmp(new->reason, "joined") == 0
                                       : !waits;
    assert_int_equal(is(new, SUBTX_OUTCOME_WAITING), act == ACT_REPLACE && done);
    assert_int_equal(is(old, SUBTX_OUTCOME_COMMITTED), act == ACT_ACCEPT && done);
    assert_true(waits || act != ACT_HAND_BACK);
    assert_tree(".", act == ACT_ACCEPT && done ? &trees->after : &trees->before);

    if (act == ACT_REJECT && done)
        assert_ok(project_redo(journal, "old", &err));
    if (waits || act == ACT_REPLACE) {
        assert_ok(history_prune(journal, &(struct pruning){.everything = true}, &err));
        assert_ok(store_audit(subtx_journal_store(journal), &(struct audit){0}, &err));
        assert_ok(accept_draft(journal, waits ? "old" : "new", &err));
        AUTO_REPORT landed = find(journal, "last");
        assert_string_equal(landed->attachment, "the reply");
    }
    if (act != ACT_WAIT || done) {
        assert_tree(".", act >= ACT_REPLACE && done ? &trees->with_more : &trees->after);
        assert_ok(project_undo(journal, NULL, &err));
        assert_tree(".", &trees->before);
    }
    assert_ok(judge_store(journal, &err));
    return done;
}

static struct tracee *start_act(const struct suite *suite, const enum act *act)
{
    struct subtx_error err;
    make_project(suite);
    if (*act != ACT_WAIT)
        assert_ok(perform(ACT_WAIT, &err));
    return tracee_start(run_act, act);
}

static size_t count_calls(const struct suite *suite, enum act act, const struct trees *trees)
{
    size_t calls = 0;
    struct tracee *tracee = start_act(suite, &act);
    while (tracee_next(tracee))
        calls++;
    assert_int_equal(tracee_finish(tracee), 0);
    assert_true(judge_act(act, trees));
    return calls;
}

static void a_kill_leaves_the_draft_as_it_was_or_wholly_decided(void **state)
{
    struct suite *suite = *state;
    AUTO(trees_release) struct trees trees = learn_trees(suite);
    for (enum act act = ACT_WAIT; act < ACT_COUNT; act++) {
        for (size_t call = count_calls(suite, act, &trees); call > 0; call--) {
            snprintf(trial, sizeof trial, "act %d, killed before call %zu", (int)act, call);
            struct tracee *tracee = start_act(suite, &act);
            if (tracee_skip_to(tracee, call))
                tracee_kill(tracee);
            judge_act(act, &trees);
        }
    }
    trial[0] = '\0';
}

static void so_does_a_call_that_fails(void **state)
{
    struct suite *suite = *state;
    AUTO(trees_release) struct trees trees = learn_trees(suite);
    for (enum act act = ACT_ACCEPT; act <= ACT_REJECT; act++) {
        for (size_t call = count_calls(suite, act, &trees); call > 0; call--) {
            if (!suite_takes(suite, 3))
                continue;
            snprintf(trial, sizeof trial, "act %d, with call %zu failing", (int)act, call);
            struct tracee *tracee = start_act(suite, &act);
            if (tracee_skip_to(tracee, call))
                tracee_fail(tracee, EIO);
            bool reported = tracee_finish(tracee) == 0;
            assert_true(judge_act(act, &trees) || !reported);
        }
    }
    trial[0] = '\0';
}

static void it_waits_again_once_an_edit_to_its_half_landing_is_answered(void **state)
{
    struct suite *suite = *state;
    struct subtx_error err;
    enum act act = ACT_ACCEPT;
    struct tracee *tracee = start_act(suite, &act);
    while (access("n/x", F_OK) != 0)
        assert_true(tracee_next(tracee));
    tracee_kill(tracee);
    replace_file("n/x", "theirs");

    size_t retained = 0;
    AUTO_JOURNAL journal = project_open();
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
    assert_int_equal(retained, 1);
    assert_int_equal(accept_draft(journal, "old", &err), SUBTX_INVALID);
    assert_ok(judge_recover(journal, SUBTX_CHOICE_KEEP, &retained, &err));
    assert_int_equal(accept_draft(journal, "old", &err), SUBTX_CONFLICT);
    assert_file_bytes("n/x", bytes_of("theirs"));
    assert_system(unlink("n/x") == 0);
    assert_ok(accept_draft(journal, "old", &err));
    assert_file_bytes("n/x", bytes_of("made"));
    assert_ok(judge_store(journal, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_kill_leaves_the_draft_as_it_was_or_wholly_decided,
                                        suite_setup, name_the_trial),
        cmocka_unit_test_setup_teardown(so_does_a_call_that_fails, suite_setup, name_the_trial),
        crash_test(it_waits_again_once_an_edit_to_its_half_landing_is_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
