/* The kill sweep on the built program itself, sandbox included. */
#include "tests/crash/rig/suite.h"

#include <sys/syscall.h>

static bool is_about_to_report(const struct tracee *tracee)
{
    return !tracee->ended && tracee->call.kind->number == SYS_write &&
           tracee->call.arguments[0] == STDOUT_FILENO;
}

static void kill_and_judge(const struct scene *scene, struct tracee *tracee, size_t call)
{
    /* The outcome must be final before its first byte is printed. */
    scene->progress->ended = is_about_to_report(tracee);
    tracee_kill(tracee);
    /* The library leaves it to the program to collect what a command had changed. */
    assert_int_equal(run_shell("set -- \"$SUBTX_HOME\"/*/work/*/uncollected; test ! -e \"$1\" || "
                               "'%s' --root '%s' recover >/dev/null",
                               PROGRAM, scene->fixture->root),
                     0);
    /* The library leaves a command's uncollected layer to the program. */
    assert_int_equal(run_shell("'" PROGRAM "' recover >/dev/null"), 0);
    assert_recovers(scene, "killed before call %zu", call);
}

static void sweep(struct suite *suite, const struct scene *scene)
{
    size_t calls = 1;
    struct tracee *tracee = suite_stop_at(scene, calls);
    for (; !is_about_to_report(tracee); calls++)
        assert_true(tracee_next(tracee));
    kill_and_judge(scene, tracee, calls);

    size_t kills = 1;
    for (size_t call = 1; call < calls; call++)
        if (suite_takes(suite, 8)) {
            kill_and_judge(scene, suite_stop_at(scene, call), call);
            kills++;
        }
    print_message("%zu kills among %zu calls\n", kills, calls);
}

static void a_killed_apply_leaves_all_or_nothing(void **state)
{
    static const struct scenario scenario = {
        .name = "apply",
        .acts = {"subtx apply --json --invocation \"$ID\" \"$HOME/changes\""},
    };
    struct suite *suite = *state;
    AUTO_FREE char *changes = text_format("%s/changes", suite->fixture->user);
    write_file(changes, "[{\"tool\":\"edit\",\"path\":\"a\",\"old\":\"3\",\"new\":\"three\"},"
                        "{\"tool\":\"delete\",\"path\":\"b\"},"
                        "{\"tool\":\"move\",\"source\":\"d\",\"destination\":\"n/e\"}]");
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    assert_false(snapshot_equal(&scene.milestones[0].tree, &scene.milestones[1].tree));
    sweep(suite, &scene);
}

#define EXEC \
    "subtx exec --json --invocation \"$ID\" --scope . --scratch junk --verify 'test -f n/y' "
#define COMMAND "-- sh -c 'echo new >a && mkdir n && mv d/x n/y && rm l && chmod 700 d && : >junk'"

/* The judge also sees that the command's layers are gone from the store. */
static void sweep_exec(struct suite *suite, const char *act, bool commits)
{
    struct scenario scenario = {.name = "exec", .acts = {act}};
    AUTO(scene_release) struct scene scene;
    if (!scene_try(&scene, suite->fixture, &scenario)) {
        assert_int_not_equal(run_shell("unshare -Urm bwrap --dev-bind / / true"), 0);
        print_message("the sandbox is not allowed here\n");
        scene_release(&scene);
        skip();
        return;
    }
    assert_int_equal(snapshot_equal(&scene.milestones[0].tree, &scene.milestones[1].tree),
                     !commits);
    sweep(suite, &scene);
}

static void a_killed_exec_leaves_all_or_nothing_and_no_layer(void **state)
{
    sweep_exec(*state, EXEC COMMAND, true);
}

static void an_exec_killed_while_it_rolls_back_leaves_nothing(void **state)
{
    sweep_exec(*state, EXEC "--dry-run " COMMAND, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_killed_apply_leaves_all_or_nothing),
        crash_test(a_killed_exec_leaves_all_or_nothing_and_no_layer),
        crash_test(an_exec_killed_while_it_rolls_back_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
