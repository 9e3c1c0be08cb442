/*
 * A person appends to a file between any two calls of subtx, which may be killed as well.
 *
 * An answer for a held file is repeated until the task's work is out. Others also write on both
 * sides of a swap, and move a folder in mid-wave.
 */
#include "journal/interface/project.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

#define LINES "1\n2\n3\n4\n5\n"

enum {
    NO_KILL = 1000,
    REPEATS = 3,
};

/* False if the file is not there at this moment. */
static bool append(const char *path, const char *line, bool by_rename)
{
    if (!file_exists(path))
        return false;
    AUTO(buffer_release) struct buffer content = read_file(path);
    buffer_append_text(&content, line);
    if (by_rename) {
        replace_file(path, buffer_text(&content));
        return true;
    }
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_true(os_write_all(fd, bytes_of(line)) == 0);
    return true;
}

static void kill_after(struct tracee *tracee, size_t calls)
{
    if (!tracee->ended && tracee_skip_to(tracee, calls))
        tracee_kill(tracee);
}

static bool answer_until_done(enum subtx_choice choice)
{
    struct subtx_error err;
    size_t retained = 1;
    AUTO_JOURNAL journal = project_open();
    for (int i = 0; i < REPEATS && retained > 0; i++)
        assert_ok(judge_recover(journal, choice, &retained, &err));
    return retained == 0;
}

static bool tree_has(const char *text)
{
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(".");
    for (size_t i = 0; i < tree.lines.count; i++)
        if (strstr(tree.lines.items[i], text))
            return true;
    return false;
}

struct held_work {
    const char *prelude;
    const char *held;     /* where the task left the file that a person then appended to */
    const char *original; /* where it belongs */
};

static const struct held_work works[] = {
    {"write a task, write b task; append a first; die", "a", "a"},
    {"move d e; write e/x task; write b task; append e/x first; die", "e/x", "d/x"},
    {"write d/x task; move d e; write b task; append e/x first; die", "e/x", "d/x"},
};

struct trial {
    const struct held_work *work;
    enum subtx_choice first;
    enum subtx_choice then;
    size_t call;
    size_t calls_until_kill;
    bool by_rename;
};

/* The person's line is in the file, or else in what a restore replaced. */
static bool second_line_survives(const struct trial *trial)
{
    if (tree_has("second") || (trial->first == SUBTX_CHOICE_MERGE && trial->then == trial->first))
        return tree_has("second");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    return project_undo(journal, NULL, &err) == SUBTX_OK && tree_has("second");
}

static const char *run_trial(const struct scene *scene, const struct trial *trial)
{
    const struct held_work *work = trial->work;
    struct tracee *tracee = suite_stop_at(scene, trial->call);
    bool wrote = append(work->held, "second\n", trial->by_rename) ||
                 append(work->original, "second\n", trial->by_rename);
    kill_after(tracee, trial->calls_until_kill);

    if (!answer_until_done(trial->then))
        return "it stays held";
    if (tree_has("task"))
        return "the task's line is in the tree";
    if (tree_has("subtx-") || file_exists("e") || !file_exists(work->original))
        return "the tree has the wrong names";
    if (trial->first == SUBTX_CHOICE_MERGE && trial->then == SUBTX_CHOICE_MERGE)
        assert_file(work->original, "old\n" LINES "first\nsecond\n");
    return wrote && second_line_survives(trial) ? NULL : "the person's line is lost";
}

static void sweep(struct suite *suite, enum subtx_choice first, enum subtx_choice then)
{
    size_t trials = 0;
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        struct scenario scenario = {
            .name = works[i].prelude,
            .acts = {first == SUBTX_CHOICE_MERGE ? "recover merge" : "recover restore"},
            .prelude = {"write a old, write d/x old; commit", works[i].prelude}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        size_t calls = suite_count_calls(&scene);
        for (size_t call = 1; call <= calls; call++) {
            size_t delays[] = {NO_KILL, 0, 1, 2 + random_below(&suite->random, 30)};
            for (size_t j = 0; j < 2 * COUNT_OF(delays); j++) {
                struct trial trial = {&works[i], first, then, call, delays[j / 2], j % 2};
                if (!suite_takes(suite, 30))
                    continue;
                const char *fault = run_trial(&scene, &trial);
                if (fault)
                    fail_test("%s, appended to %s before call %zu, and a kill %zu later: %s",
                              scenario.name, trial.by_rename ? "by rename" : "in place", call,
                              trial.calls_until_kill, fault);
                trials++;
            }
        }
    }
    print_message("%zu interrupted answers\n", trials);
}

static void a_merge_can_be_repeated_until_the_work_is_out(void **state)
{
    sweep(*state, SUBTX_CHOICE_MERGE, SUBTX_CHOICE_MERGE);
}

static void a_restore_can_be_repeated_until_the_work_is_out(void **state)
{
    sweep(*state, SUBTX_CHOICE_RESTORE, SUBTX_CHOICE_RESTORE);
}

static void a_restore_can_follow_a_merge_that_was_cut_short(void **state)
{
    sweep(*state, SUBTX_CHOICE_MERGE, SUBTX_CHOICE_RESTORE);
}

static void a_killed_restore_takes_back_a_folder_that_the_task_had_emptied(void **state)
{
    struct suite *suite = *state;
    struct scenario scenario = {.name = "a file in a folder's place",
                                .acts = {"recover restore"},
                                .prelude = {"delete d; write d task; append d first; die"}};
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    scene_reset(&scene);
    struct tracee *tracee = scene_start(&scene);
    struct stat info;
    while (lstat("d", &info) != 0 || !S_ISDIR(info.st_mode))
        assert_true(tracee_next(tracee));
    tracee_kill(tracee);
    assert_recovers(&scene, "killed once the folder is back");
}

static void a_killed_recovery_still_fills_a_folder_that_a_held_move_keeps(void **state)
{
    struct suite *suite = *state;
    struct scenario scenario = {
        .name = "a folder made twice",
        .acts = {"recover restore"},
        .prelude = {"move l d/l; delete d; write n/x task; move n d/y; append d/y/x first; die"}};
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    scene_reset(&scene);
    struct tracee *tracee = scene_start(&scene);
    /* By then its plan is on record, and none of it has been carried out. */
    do
        assert_true(tracee_next(tracee));
    while (tracee->call.kind->effect != EFFECT_NAMES);
    tracee_kill(tracee);
    assert_recovers(&scene, "killed before its first swap");
}

/* Stops before the next swap. */
static void run_to_swap(struct tracee *tracee)
{
    do
        assert_true(tracee_next(tracee));
    while (strcmp(tracee->call.kind->name, "renameat2") != 0 ||
           !(tracee->call.arguments[4] & RENAME_EXCHANGE));
}

static struct tracee *stop_before_swap(const struct scene *scene)
{
    scene_reset(scene);
    struct tracee *tracee = scene_start(scene);
    run_to_swap(tracee);
    return tracee;
}

static void a_merge_that_stands_is_not_made_twice_and_can_still_become_a_restore(void **state)
{
    struct suite *suite = *state;
    struct scenario scenario = {
        .name = "merge",
        .acts = {"recover merge"},
        .prelude = {"write a old; commit", "write a task; append a first; die"}};
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (int restores = 0; restores < 2; restores++) {
        struct tracee *tracee = stop_before_swap(&scene);
        kill_after(tracee, 1);
        /* A second merge would take this line for the task's. */
        write_file("a", "task\n" LINES "first\nsecond\n");
        assert_true(answer_until_done(restores ? SUBTX_CHOICE_RESTORE : SUBTX_CHOICE_MERGE));
        assert_file("a", restores ? "old\n" LINES : "task\n" LINES "first\nsecond\n");
    }
}

static const struct scenario one_write = {
    .name = "one write", .acts = {"write a task; rollback"}, .prelude = {"write a old; commit"}};

static void appends_on_both_sides_of_a_swap_end_up_in_the_file(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &one_write);
    for (size_t trial = 0; trial < 12; trial++) {
        struct tracee *tracee = stop_before_swap(&scene);
        append("a", "first\n", false);
        /* Up to the swap that puts the person's file back. */
        assert_true(tracee_skip_to(tracee, 1 + trial % 3));
        append("a", "second\n", trial % 6 >= 3);
        /* The script then tries its write again, and rolls that back. */
        kill_after(tracee, trial < 6 ? NO_KILL : 0);
        assert_true(answer_until_done(SUBTX_CHOICE_DEFER));
        assert_file("a", "old\n" LINES "first\nsecond\n");
        assert_false(tree_has("subtx-"));
    }
}

static void a_write_that_races_every_swap_is_merged_too(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &one_write);
    struct tracee *tracee = stop_before_swap(&scene);
    append("a", "first\n", false);
    run_to_swap(tracee);
    append("a", "second\n", false);
    run_to_swap(tracee);
    append("a", "third\n", false);
    kill_after(tracee, NO_KILL);
    assert_file("a", "old\n" LINES "first\nsecond\nthird\n");
    assert_false(tree_has("subtx-"));
}

static void edits_on_both_sides_of_a_swap_are_merged_or_else_both_kept(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &one_write);
    for (int clashes = 0; clashes < 2; clashes++) {
        struct tracee *tracee = stop_before_swap(&scene);
        append("a", "first\n", false);
        kill_after(tracee, 1);
        write_file("a", clashes ? "second\n" LINES : "task\n1\n2\nsecond\n4\n5\n");
        assert_int_equal(answer_until_done(SUBTX_CHOICE_DEFER), !clashes);
        assert_file("a", clashes ? "second\n" LINES : "old\n1\n2\nsecond\n4\n5\nfirst\n");
        assert_int_equal(tree_has("subtx-rescued"), clashes);
        assert_true(tree_has("first"));
    }
}

static void a_kill_while_two_appends_are_merged_loses_and_doubles_neither(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &one_write);
    for (size_t calls = 1; calls < 24; calls++) {
        struct tracee *tracee = stop_before_swap(&scene);
        append("a", "first\n", false);
        assert_true(tracee_next(tracee));
        append("a", "second\n", false);
        kill_after(tracee, calls);
        assert_true(answer_until_done(SUBTX_CHOICE_MERGE));
        AUTO(buffer_release) struct buffer content = read_file("a");
        assert_true(tree_has("first") && !tree_has(".subtx-tmp"));
        assert_null(strstr(buffer_text(&content), "task"));
        const char *second = strstr(buffer_text(&content), "second");
        assert_true(second && !strstr(second + 1, "second"));
    }
}

static void temporaries_go_from_a_folder_that_was_moved_after_the_kill(void **state)
{
    struct suite *suite = *state;
    struct scenario scenario = {
        .name = "a wave in a folder",
        .acts = {"write d/x task, write d/new task, delete d/y, mkdir d/sub; rollback"},
        .prelude = {"write d/y old; commit"}};
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (size_t call = suite_count_calls(&scene); call > 0; call--) {
        if (!suite_takes(suite, 2))
            continue;
        struct tracee *tracee = suite_stop_at(&scene, call);
        bool wrote = append("d/y", "person\n", false);
        kill_after(tracee, 1);
        make_folder("deep");
        assert_system(rename("d", "deep/lib") == 0);
        if (random_one_in(&suite->random, 2))
            make_folder("d");
        assert_true(answer_until_done(SUBTX_CHOICE_KEEP));
        if (tree_has("subtx-") || wrote != tree_has("person"))
            fail_test("after a kill at call %zu, a temporary stays or a line is lost", call);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_merge_can_be_repeated_until_the_work_is_out),
        crash_test(a_restore_can_be_repeated_until_the_work_is_out),
        crash_test(a_restore_can_follow_a_merge_that_was_cut_short),
        crash_test(a_killed_restore_takes_back_a_folder_that_the_task_had_emptied),
        crash_test(a_killed_recovery_still_fills_a_folder_that_a_held_move_keeps),
        crash_test(a_merge_that_stands_is_not_made_twice_and_can_still_become_a_restore),
        crash_test(appends_on_both_sides_of_a_swap_end_up_in_the_file),
        crash_test(a_write_that_races_every_swap_is_merged_too),
        crash_test(edits_on_both_sides_of_a_swap_are_merged_or_else_both_kept),
        crash_test(a_kill_while_two_appends_are_merged_loses_and_doubles_neither),
        crash_test(temporaries_go_from_a_folder_that_was_moved_after_the_kill),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
