/* Changes, claims and savepoints through the public interface, with nobody else writing. */
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/xattr.h>

static mode_t mode_of(const char *path)
{
    struct stat info;
    assert_system(lstat(path, &info) == 0);
    return info.st_mode & 07777;
}

/* An access list that also lets user 1 read, as the kernel encodes it. */
static const unsigned char access_list[] = {
    2,    0, 0, 0,                         /* version */
    0x01, 0, 7, 0, 0xff, 0xff, 0xff, 0xff, /* owner */
    0x02, 0, 4, 0, 1,    0,    0,    0,    /* user 1 */
    0x04, 0, 5, 0, 0xff, 0xff, 0xff, 0xff, /* group */
    0x10, 0, 5, 0, 0xff, 0xff, 0xff, 0xff, /* mask */
    0x20, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, /* others */
};

static void set_attribute(const char *path, const char *name, const void *value, size_t size)
{
    if (setxattr(path, name, value, size, 0) < 0 && errno == ENOTSUP)
        skip();
}

static void metadata_survives_an_edit_and_a_deletion(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/plain", "old");
    write_file("d/tool", "old");
    make_link("d/link", "plain");
    if (geteuid() == 0)
        assert_system(chown("d/tool", 1, 2) == 0 && lchown("d/link", 3, 4) == 0);
    set_attribute("d/tool", "user.origin", "here", 4);
    set_attribute("d/tool", "system.posix_acl_access", access_list, sizeof access_list);
    assert_system(chmod("d/tool", 02750) == 0);
    /* Which restored files must not inherit. */
    set_attribute("d", "system.posix_acl_default", access_list, sizeof access_list);
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");

    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write d/tool new; write d/tool old; write d/plain old");
    assert_tree(".", &before);
    project_do(transaction, "write d/made new");
    assert_true(getxattr("d/made", "system.posix_acl_access", NULL, 0) > 0);
    project_do(transaction, "delete d");
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_tree(".", &before);
}

static void modes_follow_the_umask_and_the_flags(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    umask(027);
    struct subtx_change change = {
        .size = sizeof change, .path = "d/run", .flags = SUBTX_CHANGE_EXECUTABLE};
    assert_ok(subtx_transaction_change(transaction, &change, &err));
    assert_int_equal(mode_of("d"), 0750);
    assert_int_equal(mode_of("d/run"), 0750);
    change.flags = SUBTX_CHANGE_NOT_EXECUTABLE;
    assert_ok(subtx_transaction_change(transaction, &change, &err));
    assert_int_equal(mode_of("d/run"), 0640);
    change.flags = SUBTX_CHANGE_CREATE;
    assert_error(subtx_transaction_change(transaction, &change, &err), SUBTX_CONFLICT, "exists");
}

static void a_folder_mode_goes_back_unless_others_changed_it(void **state)
{
    (void)state;
    struct subtx_error err;
    make_folder("ours");
    make_folder("shared");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    struct exact_change exact = {.change = {.kind = SUBTX_KIND_MKDIR, .path = "ours"},
                                 .content_fd = -1,
                                 .has_mode = true,
                                 .mode = 0700};
    assert_ok(transaction_queue_exact(transaction, &exact, &err));
    exact.change.path = "shared";
    assert_ok(transaction_queue_exact(transaction, &exact, &err));
    assert_ok(subtx_transaction_flush(transaction, &err));
    assert_int_equal(mode_of("ours"), 0700);

    assert_system(chmod("shared", 0711) == 0);
    assert_status(subtx_transaction_rollback(transaction, "failed", &err), SUBTX_CONFLICT);
    assert_int_equal(mode_of("ours"), 0755);
    assert_int_equal(mode_of("shared"), 0711);
}

static void restored_files_look_new_to_make(void **state)
{
    (void)state;
    struct subtx_error err;
    const struct timespec long_ago[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    const char *const paths[] = {"edited", "deleted", "moved"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_file(paths[i], "old");
        assert_system(utimensat(AT_FDCWD, paths[i], long_ago, 0) == 0);
    }
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write edited new; delete deleted; move moved away");
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat info;
        assert_system(stat(paths[i], &info) == 0);
        assert_true(info.st_mtime > 1000);
    }
}

static void a_refused_change_names_its_cause_and_changes_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *words;
        const char *code;
    } refusals[] = {
        {"write d x", "is_directory"},       {"write a/below x", "not_directory"},
        {"write fixed x", "read_only"},      {"write d/pipe x", "special_file"},
        {"delete d", "special_file"},        {"delete none", "not_found"},
        {"move none b", "not_found"},        {"move a fixed", "exists"},
        {"move d d/in", "invalid_argument"}, {"mkdir a", "exists"},
        {"write loop x", "link_loop"},       {"write out/x x", "outside_project"},
        {"link l ", "invalid_argument"},     {"move a", "invalid_argument"},
        {"delete repo", "protected"},        {"move repo r", "protected"},
    };
    write_file("a", "old");
    write_file("d/a", "old");
    write_file("fixed", "old");
    write_file("repo/.git/HEAD", "old");
    make_link("loop", "loop");
    make_link("out", "..");
    assert_system(chmod("fixed", 0444) == 0 && mkfifo("d/pipe", 0600) == 0);
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");

    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (project_try(transaction, refusals[i].words, &err) == SUBTX_OK)
            fail_test("%s was not refused", refusals[i].words);
        assert_string_equal(err.code, refusals[i].code);
        assert_tree(".", &before);
    }
    assert_ok(subtx_transaction_commit(transaction, &err));
}

static void links_are_followed_while_they_stay_inside(void **state)
{
    const struct fixture *fixture = *state;
    AUTO_FREE char *absolute = text_format("%s/real/a", fixture->root);
    AUTO_FREE char *around = text_format("../%s/real/b", strrchr(fixture->root, '/') + 1);
    AUTO_FREE char *aliased = text_format("write %s/alias/real/e 5", fixture->base);
    make_folder("real/deep");
    make_link("absolute", absolute);
    make_link("around", around);
    make_link("deep", "real/deep");
    make_link("up", "deep/../c");
    make_link("../alias", fixture->root);

    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, "real");
    project_do(transaction, "write absolute 1; write around 2; write up 3; write deep/d 4");
    project_do(transaction, aliased);
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->written, "real/a real/b real/c real/deep/d real/e");
}

static void claims_bind_up_and_down_the_tree(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("busy/a", "old");
    write_file("busy2/a", "old");
    write_file("moved/a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = project_begin(journal, ".");
    AUTO_TRANSACTION second = project_begin(journal, ".");
    project_do(first, "write busy/a 1; move moved there; write new/one 1; mkdir empty");

    const char *const refused[] = {"write busy/a 2",  "delete busy",     "move busy other",
                                   "write there/a 2", "write moved/b 2", "mkdir there/b",
                                   "delete empty"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_error(project_try(second, refused[i], &err), SUBTX_CLAIMED, "claimed");
        assert_string_equal(err.holder, subtx_transaction_id(first));
    }
    project_do(second, "write busy/b 2; write new/two 2; delete busy2; mkdir empty");

    struct subtx_transaction *third = NULL;
    struct subtx_transaction_options options = {.id = "third", .wait_claims_ms = 20};
    struct subtx_report *report = NULL;
    assert_status(project_try_begin(journal, "busy/a", &options, &third, &err), SUBTX_CLAIMED);
    assert_status(subtx_history_find(journal, "third", &report, &err), SUBTX_NOT_FOUND);

    assert_ok(subtx_transaction_rollback(first, "failed", &err));
    project_do(second, "write busy/a 2");
    assert_file("new/two", "2");
}

static void claims_tell_long_paths_apart(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_FREE char *folder = text_format("%0250d/%0250d", 1, 2);
    AUTO_FREE char *one = text_format("write %s/one 1", folder);
    AUTO_FREE char *two = text_format("write %s/two 2", folder);
    AUTO_FREE char *all = text_format("move %s away", folder);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = project_begin(journal, ".");
    AUTO_TRANSACTION second = project_begin(journal, ".");
    project_do(first, one);
    project_do(second, two);
    assert_status(project_try(second, one, &err), SUBTX_CLAIMED);
    assert_status(project_try(second, all, &err), SUBTX_CLAIMED);
}

static void a_nested_level_narrows_and_can_go_back_alone(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("src/a", "old");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    AUTO(subtx_scope_free_pointer) struct subtx_scope *inner = NULL;
    assert_ok(subtx_scope_new(&inner, &err));
    assert_ok(subtx_scope_add(inner, SUBTX_RULE_WRITE, "**/a", &err));
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, "src");
    assert_status(subtx_transaction_retract(transaction, &err), SUBTX_INVALID);
    project_do(transaction, "write src/a outer");

    assert_ok(subtx_transaction_nest(transaction, inner, &err));
    assert_status(project_try(transaction, "write src/b x", &err), SUBTX_DENIED);
    assert_status(project_try(transaction, "write docs/a x", &err), SUBTX_DENIED);
    project_do(transaction, "write src/a inner; write src/lost/a inner");
    assert_status(subtx_transaction_commit(transaction, &err), SUBTX_INVALID);
    assert_ok(subtx_transaction_retract(transaction, &err));
    assert_file("src/a", "outer");

    assert_ok(subtx_transaction_nest(transaction, inner, &err));
    project_do(transaction, "write src/kept/a inner");
    assert_ok(subtx_transaction_absorb(transaction, &err));
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_tree(".", &before);
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->written, "src/a src/kept/a");
}

static void a_retraction_that_is_held_stops_the_commit(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    assert_ok(subtx_transaction_nest(transaction, NULL, &err));
    project_do(transaction, "write a inner");
    write_file("a", "inner, and theirs");
    assert_status(subtx_transaction_retract(transaction, &err), SUBTX_CONFLICT);
    assert_non_null(transaction_failure(transaction));
    assert_status(project_try(transaction, "write b x", &err), SUBTX_CONFLICT);
    assert_status(subtx_transaction_commit(transaction, &err), SUBTX_CONFLICT);
}

struct watcher {
    size_t done;
    size_t cancel_after;
};

static void watch(void *context, size_t done, size_t total)
{
    assert_true(done <= total);
    ((struct watcher *)context)->done = done;
}

static bool has_seen_enough(void *context)
{
    const struct watcher *watcher = context;
    return watcher->done >= watcher->cancel_after;
}

static void a_batch_of_many_waves_that_is_cancelled_leaves_nothing(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    struct watcher watcher = {.cancel_after = 300};
    struct subtx_transaction_options options = {
        .cancelled = has_seen_enough, .progress = watch, .context = &watcher};
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    assert_ok(project_try_begin(journal, ".", &options, &transaction, &err));
    for (int i = 0; i < 700; i++) {
        AUTO_FREE char *words = text_format("write d%d/f%d text", i / 7, i);
        assert_ok(project_try_queue(transaction, words, &err));
    }
    assert_status(subtx_transaction_flush(transaction, &err), SUBTX_CANCELLED);
    assert_tree(".", &before);
}

static void closing_rolls_back_and_an_outcome_is_final(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *dropped = project_begin(journal, ".");
    project_do(dropped, "write a x");
    assert_ok(subtx_transaction_attach(dropped, "the caller's own", &err));
    subtx_transaction_close(dropped);
    assert_absent("a");
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_int_equal(report->outcome, SUBTX_OUTCOME_ROLLED_BACK);
    assert_string_equal(report->attachment, "the caller's own");

    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write a x");
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_status(subtx_transaction_rollback(transaction, "failed", &err), SUBTX_INVALID);
    assert_status(project_try(transaction, "write a y", &err), SUBTX_INVALID);
    assert_file("a", "x");
}

static void ids_are_checked_and_found_by_prefix(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a 1");
    project_commit(journal, "job-two", "write a 2");
    const char *const refused[] = {"job", "last", "", "-x", "a/b"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct subtx_transaction *transaction = NULL;
        struct subtx_transaction_options options = {.id = refused[i]};
        assert_status(project_try_begin(journal, ".", &options, &transaction, &err), SUBTX_INVALID);
    }
    AUTO_REPORT exact = NULL;
    AUTO_REPORT prefix = NULL;
    assert_error(subtx_history_find(journal, "jo", &exact, &err), SUBTX_INVALID, "ambiguous_id");
    assert_ok(subtx_history_find(journal, "job", &exact, &err));
    assert_ok(subtx_history_find(journal, "job-", &prefix, &err));
    assert_string_equal(exact->id, "job");
    assert_string_equal(prefix->id, "job-two");
}

static void structs_from_older_and_newer_callers_are_understood(void **state)
{
    (void)state;
    struct subtx_error err;
    struct {
        struct subtx_journal_options known;
        uint64_t future;
    } options = {{.root = "."}, 1};
    AUTO_JOURNAL journal = NULL;
    assert_status(subtx_journal_open(&options.known, &journal, &err), SUBTX_INVALID);
    options.known.size = sizeof options;
    assert_error(subtx_journal_open(&options.known, &journal, &err), SUBTX_UNSUPPORTED,
                 "newer_caller");
    options.known.size = offsetof(struct subtx_journal_options, flags);
    options.known.flags = SUBTX_JOURNAL_EXISTING;
    assert_ok(subtx_journal_open(&options.known, &journal, &err));
}

static void a_mode_that_would_lock_the_owner_out_is_refused(void **state)
{
    const struct fixture *fixture = *state;
    static const struct exact_change changes[] = {
        {{.path = "a"}, .content_fd = -1, .has_mode = true, .mode = 0200},
        {{.kind = SUBTX_KIND_MKDIR, .path = "d"}, .has_mode = true, .mode = 0600},
        {{.kind = SUBTX_KIND_MKDIR, .path = "d"}, .has_mode = true, .mode = 0300},
    };
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    bool root = geteuid() == 0;
    assert_system(!root || (chmod(fixture->root, 0755) == 0 && seteuid(65534) == 0));
    size_t refused = 0;
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        refused += transaction_queue_exact(transaction, &changes[i], &err) == SUBTX_DENIED &&
                   strcmp(err.code, "unreadable_mode") == 0;
    assert_system(!root || seteuid(0) == 0);
    assert_int_equal(refused, COUNT_OF(changes));
}

static void a_work_folder_goes_however_deep_it_is(void **state)
{
    (void)state;
    struct rlimit usual;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *transaction = project_begin(journal, ".");
    int fd = transaction_open_work(transaction);
    for (int depth = 0; depth < 300; depth++) {
        AUTO_CLOSE int parent_fd = fd;
        assert_system(mkdirat(parent_fd, "d", 0700) == 0 && fchmod(parent_fd, 0500) == 0);
        fd = openat(parent_fd, "d", O_RDONLY | O_CLOEXEC);
    }
    assert_system(close(fd) == 0 && getrlimit(RLIMIT_NOFILE, &usual) == 0);
    assert_system(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, usual.rlim_max}) == 0);
    subtx_transaction_close(transaction);
    assert_system(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    assert_system(unlinkat(journal_store_fd(journal), "work", AT_REMOVEDIR) == 0);
}

static void a_write_with_a_size_but_no_content_is_refused(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    struct subtx_change change = {.size = sizeof change, .path = "a", .content_size = 1};
    assert_error(subtx_transaction_change(transaction, &change, &err), SUBTX_INVALID,
                 "invalid_argument");
}

static void a_patch_names_a_file_that_is_too_large_and_git_takes_the_rest(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("large", "");
    assert_system(truncate("large", JOURNAL_TEXT_LIMIT_BYTES + 1) == 0);
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new; write large small; write z new");
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_ok(history_diff(journal, "job", NULL, &sink, &err));
    assert_contains(buffer_text(&patch), "\n" HISTORY_LEFT_OUT "large\n");

    write_bytes("../patch", buffer_bytes(&patch));
    assert_int_equal(run_shell("git apply --reverse ../patch"), 0);
    assert_file("a", "old");
    assert_absent("z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(metadata_survives_an_edit_and_a_deletion),
        fixture_test(modes_follow_the_umask_and_the_flags),
        fixture_test(a_folder_mode_goes_back_unless_others_changed_it),
        fixture_test(restored_files_look_new_to_make),
        fixture_test(a_refused_change_names_its_cause_and_changes_nothing),
        fixture_test(links_are_followed_while_they_stay_inside),
        fixture_test(claims_bind_up_and_down_the_tree),
        fixture_test(claims_tell_long_paths_apart),
        fixture_test(a_nested_level_narrows_and_can_go_back_alone),
        fixture_test(a_retraction_that_is_held_stops_the_commit),
        fixture_test(a_batch_of_many_waves_that_is_cancelled_leaves_nothing),
        fixture_test(closing_rolls_back_and_an_outcome_is_final),
        fixture_test(ids_are_checked_and_found_by_prefix),
        fixture_test(structs_from_older_and_newer_callers_are_understood),
        fixture_test(a_mode_that_would_lock_the_owner_out_is_refused),
        fixture_test(a_work_folder_goes_however_deep_it_is),
        fixture_test(a_write_with_a_size_but_no_content_is_refused),
        fixture_test(a_patch_names_a_file_that_is_too_large_and_git_takes_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
