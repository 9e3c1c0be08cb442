/* On bindfs, where a swap is several calls: what others can do between them. */
#include "journal/os/os.h"
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/stranger.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

/* What the mount shows. Writing there is as on the host of a container, unseen by the kernel. */
#define BEHIND "../behind"

enum {
    NO_KILL = 1000,
};

static void append(const char *path, const char *line, bool by_rename)
{
    assert_int_equal(by_rename ? run_shell("{ cat %s; echo %s; } >%s~ 2>/dev/null; mv %s~ %s", path,
                                           line, path, path, path)
                               : run_shell("echo %s >>%s", line, path),
                     0);
}

static bool tree_has(const char *text)
{
    AUTO(snapshot_release) struct snapshot tree = snapshot_take(BEHIND);
    for (size_t i = 0; i < tree.lines.count; i++)
        if (strstr(tree.lines.items[i], text))
            return true;
    return false;
}

static size_t recover(enum subtx_choice choice)
{
    struct subtx_error err;
    size_t retained = 0;
    AUTO_JOURNAL journal = project_open();
    assert_ok(judge_recover(journal, choice, &retained, &err));
    return retained;
}

static void kill_after(struct tracee *tracee, size_t calls)
{
    tracee_skip_to(tracee, calls);
    tracee_kill(tracee);
}

/* After the last look, and before the name is given up. */
static struct tracee *stop_before_swap(const struct scene *scene)
{
    scene_reset(scene);
    struct tracee *tracee = scene_start(scene);
    do
        assert_true(tracee_next(tracee));
    while (strcmp(tracee->call.kind->name, "linkat") != 0);
    return tracee;
}

static struct tracee *stop_in_mid_swap(const struct scene *scene, const char *path)
{
    struct tracee *tracee = stop_before_swap(scene);
    while (!disk_is_in_mid_swap(path))
        assert_true(tracee_next(tracee));
    return tracee;
}

static void an_append_to_the_missing_name_is_asked_about_and_loses_no_version(void **state)
{
    static const struct scenario scenario = {
        .name = "write", .prelude = {"write a old; commit"}, .acts = {"write a task; rollback"}};
    const struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (size_t calls = 0; calls < 8; calls++) {
        struct tracee *tracee = stop_in_mid_swap(&scene, "a");
        append("a", "theirs", false);
        kill_after(tracee, calls < 7 ? calls : NO_KILL);
        assert_int_equal(recover(SUBTX_CHOICE_DEFER), 1);
        assert_file("a", "theirs\n");
        assert_int_equal(recover(SUBTX_CHOICE_RESTORE), 0);
        assert_tree(".", &scene.milestones[0].tree);
    }
}

static void two_saves_at_any_two_calls_both_survive(void **state)
{
    static const char *const acts[] = {"write a task; rollback", "delete a; rollback",
                                       "move a d/y; rollback"};
    struct suite *suite = *state;
    size_t trials = 0;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t trial = 0; trial < 6 * 24 * 4 * 3; trial++) {
            if (!suite_takes(suite, 24))
                continue;
            size_t delays[] = {NO_KILL, 1, random_below(&suite->random, 24)};
            size_t delay = delays[trial / (6 * 24 * 4)];
            struct tracee *tracee = stop_before_swap(&scene);
            tracee_skip_to(tracee, trial / 4 % 6);
            append("a", "first", trial & 1);
            tracee_skip_to(tracee, 1 + trial / 24 % 24);
            append("a", "second", trial & 2);
            kill_after(tracee, delay);
            recover(SUBTX_CHOICE_DEFER);
            if (!tree_has("first") || !tree_has("second") || tree_has(".subtx-tmp"))
                fail_test("%s, trial %zu with a kill %zu later: a save is lost or hidden", acts[i],
                          trial, delay);
            trials++;
        }
    }
    print_message("%zu pairs of saves\n", trials);
}

static void a_save_behind_the_mount_survives_at_any_call(void **state)
{
    static const char *const acts[] = {"write a task; rollback", "delete a; rollback"};
    struct suite *suite = *state;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        for (size_t trial = 0; trial < 2 * 32; trial++) {
            if (trial > 1 && !suite_takes(suite, 2))
                continue;
            struct tracee *tracee = stop_before_swap(&scene);
            tracee_skip_to(tracee, trial / 2);
            append(BEHIND "/a", "theirs", trial & 1);
            tracee_finish(tracee);
            if (!tree_has("theirs") || tree_has(".subtx-tmp"))
                fail_test("%s, trial %zu: the save is lost or hidden", acts[i], trial);
        }
    }
}

static void a_save_of_the_same_bytes_is_not_taken_for_our_second_name(void **state)
{
    static const struct scenario scenario = {.name = "write", .acts = {"write a new; commit"}};
    static const struct stranger stranger = {"a", MANNER_BY_RENAME, .word = "new"};
    const struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (size_t calls = 1; calls < 16; calls++) {
        struct tracee *tracee = stop_before_swap(&scene);
        assert_int_equal(stranger_write(&stranger), 0);
        kill_after(tracee, calls);
        AUTO_FREE char *fault = stranger_judge(&scene, &stranger);
        if (fault)
            fail_test("with a kill %zu calls later: %s", calls, fault);
    }
}

static void a_folder_that_takes_the_files_place_gets_its_name_back(void **state)
{
    static const struct scenario scenario = {.name = "write", .acts = {"write a task; commit"}};
    const struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (size_t calls = 3; calls < 10; calls++) {
        struct tracee *tracee = stop_before_swap(&scene);
        assert_int_equal(run_shell("rm a && mkdir a && echo theirs >a/x"), 0);
        kill_after(tracee, calls < 9 ? calls : NO_KILL);
        recover(SUBTX_CHOICE_DEFER);
        assert_file("a/x", "theirs\n");
        assert_false(tree_has(".subtx-tmp"));
    }
}

static void a_writer_is_still_seen_after_its_file_was_put_back(void **state)
{
    static const char *const acts[] = {"write a task; commit", "delete a; commit",
                                       "move a d/y; write d/y task; commit"};
    const struct suite *suite = *state;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        struct tracee *tracee = stop_before_swap(&scene);
        AUTO_CLOSE int fd = open("a", O_WRONLY | O_APPEND | O_CLOEXEC);
        /* The script tries a second time. */
        assert_int_not_equal(tracee_finish(tracee), 0);
        assert_int_equal(os_write_all(fd, LITERAL("late\n")), 0);
        AUTO(buffer_release) struct buffer content = read_file(BEHIND "/a");
        assert_contains(buffer_text(&content), "late\n");
    }
}

static void a_file_gets_its_name_back_in_a_folder_that_was_moved_after_the_kill(void **state)
{
    static const char *const acts[] = {"write d/x task; commit", "move d/x d/y; commit",
                                       "move d/x y; commit"};
    const struct suite *suite = *state;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        tracee_kill(stop_in_mid_swap(&scene, "d/x"));
        assert_system(rename("d", "lib") == 0);
        assert_int_equal(recover(SUBTX_CHOICE_KEEP), 0);
        assert_system(rename("lib", "d") == 0);
        assert_tree(".", &scene.milestones[0].tree);
    }
}

static void recovery_knows_its_files_after_the_project_is_mounted_again(void **state)
{
    const struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, scenario_named("recovery"));
    scene_reset(&scene);
    disk_tear_down(suite->fixture);
    disk_set_up(suite->fixture);
    assert_int_equal(recover(SUBTX_CHOICE_DEFER), 0);
    assert_tree(".", &scene.milestones[1].tree);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(an_append_to_the_missing_name_is_asked_about_and_loses_no_version),
        crash_test(two_saves_at_any_two_calls_both_survive),
        crash_test(a_save_behind_the_mount_survives_at_any_call),
        crash_test(a_save_of_the_same_bytes_is_not_taken_for_our_second_name),
        crash_test(a_folder_that_takes_the_files_place_gets_its_name_back),
        crash_test(a_writer_is_still_seen_after_its_file_was_put_back),
        crash_test(a_file_gets_its_name_back_in_a_folder_that_was_moved_after_the_kill),
        crash_test(recovery_knows_its_files_after_the_project_is_mounted_again),
    };
    if (setenv("SUBTX_TEST_DISK", "bindfs", 1) < 0)
        return 1;
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
