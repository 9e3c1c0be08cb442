/* What opening a store may write: a migration, and following a rename. Each is cut at every call.
 */
#include "journal/interface/project.h"
#include "journal/store/locate.h"
#include "journal/transaction/transaction.h"
#include "tests/crash/rig/cuts.h"
#include "tests/crash/rig/identity.h"
#include "tests/crash/rig/suite.h"
#include "tests/support/project.h"

#include <errno.h>

static int open_and_close(const void *context)
{
    (void)context;
    subtx_journal_close(project_open());
    return 0;
}

struct trial {
    void (*prepare)(const struct fixture *fixture);
    void (*check)(const struct fixture *fixture);
};

static void start_over(const struct fixture *fixture)
{
    assert_system(chdir(fixture->base) == 0);
    identities_forget();
    remove_tree("renamed");
    remove_tree(fixture->root);
    remove_tree(fixture->home);
    make_folder(fixture->root);
    assert_system(chdir(fixture->root) == 0);
}

/* Before each call in turn, the opener is killed; or else it is overtaken by a second one. */
static void sweep(const struct fixture *fixture, struct trial trial, bool kills)
{
    for (size_t call = 1;; call++) {
        start_over(fixture);
        trial.prepare(fixture);
        struct tracee *first = tracee_start(open_and_close, NULL);
        bool reached = tracee_skip_to(first, call);
        if (reached && kills) {
            tracee_kill(first);
        } else if (reached) {
            struct tracee *second = tracee_start(open_and_close, NULL);
            tracee_release(second);
            assert_int_equal(tracee_finish(first), 0);
            assert_int_equal(tracee_finish(second), 0);
        }
        trial.check(fixture);
        if (!reached) {
            assert_int_equal(first->status, 0);
            print_message("%zu calls\n", call - 1);
            return;
        }
    }
}

static char *store_path(const struct fixture *fixture)
{
    struct subtx_error err;
    AUTO(tree_close) struct tree project = TREE_CLOSED;
    char *path = NULL;
    assert_ok(tree_open(&project, ".", &err));
    assert_ok(store_locate(fixture->home, &project, STORE_EXISTING, &path, &err));
    return path;
}

/* As a release that knows only format 1 would. */
static enum subtx_status open_as_format_1(const char *path, struct database **database,
                                          struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open_path(path);
    return database_open(fd, &(struct database_options){.path = path, .format = 1}, database, err);
}

/* The archives */

static void unpack(const struct fixture *fixture, const char *name)
{
    if (sizeof(size_t) != 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        skip(); /* LMDB's files are not portable to this processor */
    AUTO_FREE char *store = store_path(fixture);
    make_folder(fixture->home);
    assert_int_equal(run_shell("tar -C .. -xmf '%s/tests/fixtures/%s' --no-same-owner && "
                               "mv ../store '%s'",
                               SOURCE_DIR, name, store),
                     0);
}

static void unpack_crashed(const struct fixture *fixture)
{
    unpack(fixture, "store-format-1.tar.xz");
}

static void unpack_held(const struct fixture *fixture)
{
    unpack(fixture, "store-format-1-held.tar.xz");
}

static void check_migrated(const struct fixture *fixture)
{
    struct subtx_error err;
    struct audit audit;
    struct database *database = NULL;
    AUTO_FREE char *store = store_path(fixture);
    assert_ok(store_audit(store, &audit, &err));
    assert_int_equal(audit.transactions, 2);
    assert_int_equal(audit.waiting, 1);
    assert_error(open_as_format_1(store, &database, &err), SUBTX_DAMAGED, "newer_store");

    AUTO_JOURNAL journal = NULL;
    struct subtx_journal_options options = {
        .size = sizeof options, .root = ".", .history_days = UINT64_MAX};
    size_t retained = 0;
    assert_ok(subtx_journal_open(&options, &journal, &err));
    assert_ok(judge_recover(journal, SUBTX_CHOICE_RESTORE, &retained, &err));
    assert_int_equal(retained, 0);
    assert_ok(project_undo(journal, "done", &err));
    assert_file("edited.txt", "first\n");
    assert_absent("large.txt");
    assert_int_equal(run_shell("head -n 1 unfinished.txt | grep -qx first"), 0);
}

static void a_migration_is_whole_whatever_interrupts_it(void **state)
{
    const struct suite *suite = *state;
    sweep(suite->fixture, (struct trial){unpack_crashed, check_migrated}, true);
    sweep(suite->fixture, (struct trial){unpack_held, check_migrated}, true);
    sweep(suite->fixture, (struct trial){unpack_held, check_migrated}, false);
}

static int try_to_open(const void *context)
{
    (void)context;
    struct subtx_error err;
    AUTO_JOURNAL journal = NULL;
    return script_open_journal(0, &journal, &err) != SUBTX_OK;
}

static void a_migration_can_be_repeated_after_any_failing_call(void **state)
{
    struct suite *suite = *state;
    size_t refusals = 0;
    for (size_t trial = 0;; trial += 1 + random_below(&suite->random, suite_odds(6))) {
        start_over(suite->fixture);
        unpack_held(suite->fixture);
        struct tracee *tracee = tracee_start(try_to_open, NULL);
        if (!tracee_skip_to(tracee, 1 + trial / 2))
            break;
        do
            tracee_fail(tracee, trial % 2 ? ENOSPC : EIO);
        while (trial % 2 && tracee_next(tracee));
        refusals += (size_t)tracee_finish(tracee);
        check_migrated(suite->fixture);
    }
    print_message("%zu refusals\n", refusals);
    assert_true(refusals > 0 || suite_odds(1) > 1);
}

static bool is_migrated(void *fixture, const struct image *image, const struct progress *reported)
{
    (void)image;
    (void)reported;
    check_migrated(fixture);
    return true;
}

static void a_migration_survives_a_power_cut(void **state)
{
    struct suite *suite = *state;
    unpack_held(suite->fixture);
    /* A recording cannot hold the FIFOs of background runs. */
    assert_int_equal(run_shell("find '%s' -type p -delete", suite->fixture->home), 0);
    struct scene scene = {.fixture = suite->fixture, .progress = &(struct progress){0}};
    AUTO(recording_release) struct recording recording;
    recording_start(&recording, &scene, 0);
    recording_follow(&recording, tracee_start(open_and_close, NULL), SIZE_MAX);
    struct cuts cuts = {&recording, &suite->random, .odds = suite_odds(8), .visit = is_migrated,
                        .context = suite->fixture};
    print_message("%zu distinct disks\n", cuts_run(&cuts));
    identities_forget();
}

static void a_store_is_not_migrated_under_the_older_releases_running_work(void **state)
{
    const struct suite *suite = *state;
    struct subtx_error err;
    unpack_crashed(suite->fixture);
    AUTO_FREE char *store = store_path(suite->fixture);
    {
        AUTO_CLOSE int fd = os_open_path(store);
        AUTO_CLOSE int owner_fd = os_open(fd, "owners", O_RDWR, 0);
        assert_int_equal(os_try_lock_byte(owner_fd, 2), 0);
        AUTO_JOURNAL journal = NULL;
        struct subtx_journal_options options = {.size = sizeof options, .root = "."};
        assert_error(subtx_journal_open(&options, &journal, &err), SUBTX_CLAIMED,
                     "older_subtx_running");
        AUTO(database_close_pointer) struct database *database = NULL;
        assert_ok(open_as_format_1(store, &database, &err));
    }
    check_migrated(suite->fixture);
}

/* Renames */

static void crash_and_rename(const struct fixture *fixture)
{
    project_crash("job", "write a new");
    assert_system(rename(fixture->root, "../renamed") == 0);
}

static enum subtx_status put_format_1(struct records *records, void *root, struct subtx_error *err)
{
    struct key format = key_named(0, "format");
    struct key project = key_of('P');
    TRY(records_put(records, &project, bytes_of(root), err));
    return records_put_number(records, &format, 1, err);
}

/* An archive cannot hold a folder's identity, so this store is put back into format 1. */
static void crash_and_rename_in_format_1(const struct fixture *fixture)
{
    struct subtx_error err;
    crash_and_rename(fixture);
    AUTO_JOURNAL journal = project_open();
    assert_ok(database_write(journal->store.database, put_format_1, fixture->root, &err));
    assert_int_equal(
        run_shell("find '%s' -name project -delete -o -name '.*' -delete", fixture->home), 0);
}

static void crash_and_replace(const struct fixture *fixture)
{
    crash_and_rename(fixture);
    make_folder(fixture->root);
    assert_system(chdir(fixture->root) == 0);
}

static size_t count_unfinished(const char *root)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    assert_system(chdir(root) == 0);
    AUTO_JOURNAL journal = project_open();
    assert_ok(journal_active(journal, &arena, &active, &err));
    return active.count;
}

static void check_followed(const struct fixture *fixture)
{
    struct subtx_error err;
    make_folder(fixture->root);
    assert_int_equal(count_unfinished(fixture->root), 0);
    assert_int_equal(count_unfinished("../renamed"), 1);
    AUTO_JOURNAL journal = project_open();
    size_t retained = 0;
    assert_ok(judge_recover(journal, SUBTX_CHOICE_DEFER, &retained, &err));
    assert_absent("a");

    AUTO(arena_release) struct arena arena = {0};
    struct list stores = {0};
    assert_ok(store_list(fixture->home, &arena, &stores, &err));
    assert_int_equal(stores.count, 2);
}

static void a_rename_is_followed_whatever_interrupts_that(void **state)
{
    const struct suite *suite = *state;
    if (identity_at(AT_FDCWD, ".").birth_ns == 0)
        skip();
    for (int kills = 0; kills < 2; kills++) {
        sweep(suite->fixture, (struct trial){crash_and_rename, check_followed}, kills);
        sweep(suite->fixture, (struct trial){crash_and_rename_in_format_1, check_followed}, kills);
        sweep(suite->fixture, (struct trial){crash_and_replace, check_followed}, kills);
    }
}

/* As after mounting again: the folder has another's number, and another has its own. */
static void without_birth_times_a_store_belongs_to_its_path(void **state)
{
    const struct suite *suite = *state;
    make_folder("../other");
    identity_assign(".", &(struct identity){.inode = 7, .handle = 1});
    project_crash("job", "write a new");
    identities_forget();
    identity_assign(".", &(struct identity){.inode = 8, .handle = 3});
    identity_assign("../other", &(struct identity){.inode = 7, .handle = 1});
    assert_int_equal(count_unfinished("../other"), 0);
    assert_int_equal(count_unfinished(suite->fixture->root), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_migration_is_whole_whatever_interrupts_it),
        crash_test(a_migration_can_be_repeated_after_any_failing_call),
        crash_test(a_migration_survives_a_power_cut),
        crash_test(a_store_is_not_migrated_under_the_older_releases_running_work),
        crash_test(a_rename_is_followed_whatever_interrupts_that),
        crash_test(without_birth_times_a_store_belongs_to_its_path),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
