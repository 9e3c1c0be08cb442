/*
 * A project that holds mount points: another file system, bound folders and a bound file.
 *
 * A move across mounts is killed, and its file is edited, before each call.
 */
#include "journal/os/os.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/namespace.h"
#include "tests/support/project.h"

#include <sys/mount.h>

static bool may_mount;

static const char *const mount_points[] = {"v/disk", "bound", "sealed", "conf/file"};

static void bind(const char *source, const char *target)
{
    assert_system(mount(source, target, NULL, MS_BIND, NULL) == 0);
}

static void make_project(void)
{
    if (!may_mount) {
        print_message("nothing can be mounted here\n");
        skip();
    }
    scenario_make_project();
    make_folder("d/empty");
    make_link("d/l", "x");
    make_folder("v/disk");
    make_folder("bound");
    make_folder("sealed");
    write_file("conf/file", "");
    write_file("../outside/file", "bound file");
    write_file("../outside/folder/b", "bound");
    assert_system(mount("none", "v/disk", "tmpfs", 0, NULL) == 0);
    assert_system(mount("none", "sealed", "tmpfs", 0, NULL) == 0);
    write_file("v/disk/t", "on the disk");
    write_file("sealed/s", "sealed");
    assert_system(mount(NULL, "sealed", NULL, MS_REMOUNT | MS_RDONLY, NULL) == 0);
    bind("../outside/folder", "bound");
    bind("../outside/file", "conf/file");
}

static int unmount(void **state)
{
    for (size_t i = 0; i < COUNT_OF(mount_points); i++)
        (void)umount2(mount_points[i], MNT_DETACH);
    return suite_teardown(state);
}

static struct tracee *start(const char *act)
{
    static struct progress progress;
    const char *const acts[] = {act, NULL};
    return tracee_start(script_run, &(struct script){acts, 't', .progress = &progress});
}

static void edits_and_moves_across_mounts_land_and_can_be_undone_and_redone(void **state)
{
    (void)state;
    make_project();
    AUTO(snapshot_release) struct snapshot folder = snapshot_take("d");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    assert_int_equal(tracee_finish(start("draft; write v/disk/t new, move v/disk/t t, move d "
                                         "v/disk/n/e, move v/disk/n bound/n, move bound/b "
                                         "bound/c, move l bound/l, write t newer; commit")),
                     0);
    assert_tree("../outside/folder/n/e", &folder);
    assert_file("bound/c", "bound");
    assert_absent("d");
    assert_absent("v/disk/t");
    assert_absent("v/disk/n");
    AUTO(snapshot_release) struct snapshot after = snapshot_take(".");

    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    assert_ok(project_undo(journal, "t0", &err));
    assert_tree(".", &before);
    assert_ok(project_redo(journal, "t0", &err));
    assert_tree(".", &after);
}

/* Recovers, and undoes what had committed. */
static void go_back(const struct fixture *fixture, const struct snapshot *after)
{
    struct subtx_error err;
    size_t retained = 0;
    {
        AUTO_JOURNAL journal = project_open();
        AUTO_REPORT report = NULL;
        assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
        assert_int_equal(retained, 0);
        if (subtx_history_find(journal, "t0", &report, &err) == SUBTX_OK &&
            report->outcome == SUBTX_OUTCOME_COMMITTED) {
            assert_tree(".", after);
            assert_ok(judge_undo(journal, "t0", &err));
        }
    }
    remove_tree(fixture->home);
    project_make_store();
}

static void a_move_across_mounts_is_all_or_nothing_at_any_kill(void **state)
{
    static const char act[] = "move d v/disk/e, move v/disk/t bound/t, write a new; commit";
    struct suite *suite = *state;
    make_project();
    project_make_store();
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    struct tracee *tracee = start(act);
    size_t calls = 0;
    while (tracee_next(tracee))
        calls++;
    assert_int_equal(tracee_finish(tracee), 0);
    AUTO(snapshot_release) struct snapshot after = snapshot_take(".");
    go_back(suite->fixture, &after);
    for (size_t call = 1; call <= calls; call++) {
        if (!suite_takes(suite, 3))
            continue;
        tracee = start(act);
        tracee_skip_to(tracee, call);
        tracee_kill(tracee);
        go_back(suite->fixture, &after);
        assert_tree(".", &before);
    }
}

static void each_changed_folder_is_synced_on_its_own_file_system(void **state)
{
    static const char *const folders[] = {".", "v/disk", "bound"};
    (void)state;
    make_project();
    enum {
        UNTOUCHED,
        CHANGED,
        SYNCED
    } states[COUNT_OF(folders)] = {0};
    struct tracee *tracee = start("move a v/disk/a, write bound/b new; commit");
    while (tracee_next(tracee)) {
        AUTO_FREE char *fd =
            text_format("/proc/%d/fd/%d", tracee->pid, (int)tracee->call.arguments[0]);
        struct stat called;
        struct stat folder;
        for (size_t i = 0; i < COUNT_OF(folders); i++)
            if (stat(fd, &called) == 0 && stat(folders[i], &folder) == 0 &&
                called.st_dev == folder.st_dev && called.st_ino == folder.st_ino)
                states[i] = call_is_sync(&tracee->call) ? SYNCED : CHANGED;
    }
    assert_int_equal(tracee_finish(tracee), 0);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_int_equal(states[i], SYNCED);
}

static void an_edit_during_a_move_across_mounts_is_never_lost(void **state)
{
    struct suite *suite = *state;
    make_project();
    for (size_t call = 1;; call++) {
        remove_tree(suite->fixture->home);
        project_make_store();
        remove_tree("v/disk/a");
        write_file("a", "old");
        struct tracee *tracee = start("move a v/disk/a; commit");
        bool reached = tracee_skip_to(tracee, call);
        if (reached)
            write_file("a", "theirs");
        tracee_finish(tracee);
        if (!reached)
            return;
        assert_file(access("a", F_OK) == 0 ? "a" : "v/disk/a", "theirs");
    }
}

static void what_a_mount_forbids_is_refused_with_the_cause_before_anything_lands(void **state)
{
    static const struct {
        const char *change;
        const char *code;
        const char *cause;
    } refusals[] = {
        {"delete bound", "mount_point", "bound is a mount point"},
        {"move bound other", "mount_point", "bound is a mount point"},
        {"delete v", "mount_point", "v/disk is a mount point"},
        {"move v w", "mount_point", "v/disk is a mount point"},
        {"write conf/file new", "mount_point", "conf/file is a file that is mounted by itself"},
        {"delete conf/file", "mount_point", "conf/file is a file that is mounted by itself"},
        {"move conf/file c", "mount_point", "conf/file is a file that is mounted by itself"},
        {"move conf c", "mount_point", "conf/file is a file that is mounted by itself"},
        {"write sealed/s new", "permission", "Read-only file system"},
        {"write sealed/n/m new", "permission", "Read-only file system"},
        {"move sealed/s s", "permission", "Read-only file system"},
        {"move a sealed/a", "permission", "Read-only file system"},
    };
    (void)state;
    make_project();
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        /* Queueing publishes nothing. */
        assert_int_not_equal(project_try_queue(transaction, refusals[i].change, &err), SUBTX_OK);
        assert_string_equal(err.code, refusals[i].code);
        assert_contains(err.message, refusals[i].cause);
    }
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_tree(".", &before);
}

#define mount_test(test) cmocka_unit_test_setup_teardown(test, suite_setup, unmount)

int main(void)
{
    const struct CMUnitTest tests[] = {
        mount_test(edits_and_moves_across_mounts_land_and_can_be_undone_and_redone),
        mount_test(a_move_across_mounts_is_all_or_nothing_at_any_kill),
        mount_test(each_changed_folder_is_synced_on_its_own_file_system),
        mount_test(an_edit_during_a_move_across_mounts_is_never_lost),
        mount_test(what_a_mount_forbids_is_refused_with_the_cause_before_anything_lands),
    };
    may_mount = namespace_enter();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
