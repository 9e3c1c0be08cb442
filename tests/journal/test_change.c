/* The checks that a change goes through. */
#include "journal/base/hash.h"
#include "journal/interface/transaction.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

#define ANY_HASH "0000000000000000000000000000000000000000000000000000000000000001"

static enum subtx_status try_change(struct subtx_transaction *transaction,
                                    struct subtx_change change, struct subtx_error *err)
{
    change.size = sizeof change;
    return subtx_transaction_change(transaction, &change, err);
}

/* Writes "ours" over a file that the caller last saw holding `seen`. */
static enum subtx_status write_over(struct subtx_transaction *transaction, const char *path,
                                    const char *seen, struct subtx_error *err)
{
    struct hash hash = hash_of(bytes_of(seen));
    struct hash_text text = hash_format(&hash);
    struct subtx_change change = {
        .path = path, .content = "ours", .content_size = 4, .if_hash = text.text};
    return try_change(transaction, change, err);
}

static void a_malformed_change_is_refused_and_the_transaction_goes_on(void **state)
{
    (void)state;
    static const char zeros[SUBTX_PATH_MAX + 1];
    static const struct {
        struct subtx_change change;
        const char *code;
    } refusals[] = {
        {{.path = ""}, "invalid_path"},
        {{.path = "."}, "protected"},
        {{.path = "a", .kind = 77}, "newer_caller"},
        {{.path = "a", .flags = 1 << 9}, "newer_caller"},
        {{.path = "a", .if_hash = "not hex"}, "invalid_argument"},
        {{.path = "a", .if_hash = "00"}, "invalid_argument"},
        {{.path = "none", .if_hash = ANY_HASH}, "stale"},
        {{.path = "a", .content = zeros, .content_size = (1 << 30) + 1}, "file_too_large"},
        {{.path = "l", .kind = SUBTX_KIND_SYMLINK, .content = zeros, .content_size = 1},
         "invalid_argument"},
        {{.path = "l", .kind = SUBTX_KIND_SYMLINK, .content = zeros, .content_size = sizeof zeros},
         "invalid_argument"},
        {{.path = "d", .kind = SUBTX_KIND_DELETE}, "not_empty"},
        {{.path = "d", .kind = SUBTX_KIND_MKDIR, .flags = SUBTX_CHANGE_CREATE}, "exists"},
        {{.path = "/no/such/folder"}, "outside_project"},
    };
    write_file("a", "old");
    write_file("d/x", "old");
    AUTO(snapshot_release) struct snapshot before = snapshot_take(".");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        assert_int_not_equal(try_change(transaction, refusals[i].change, &err), SUBTX_OK);
        assert_string_equal(err.code, refusals[i].code);
    }
    assert_tree(".", &before);
    assert_ok(write_over(transaction, "a", "old", &err));
    assert_ok(subtx_transaction_commit(transaction, &err));
}

static void a_malformed_change_takes_its_batch_back(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    assert_ok(project_try_queue(transaction, "write a one", &err));
    assert_ok(project_try_queue(transaction, "write a two", &err));
    assert_status(subtx_transaction_queue(transaction, &(struct subtx_change){0}, &err),
                  SUBTX_INVALID);
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_absent("a");
}

static void an_edit_of_a_named_file_is_built_on_only_by_one_who_saw_it(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, "a");
    replace_file("a", "theirs");
    assert_error(project_try(transaction, "write a blind", &err), SUBTX_CONFLICT, "conflict");
    assert_contains(err.message, "read it again");
    assert_ok(write_over(transaction, "a", "theirs", &err));
    assert_ok(subtx_transaction_rollback(transaction, "failed", &err));
    assert_file("a", "theirs");
}

static void accepting_conflicts_overwrites_nothing_unseen(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.on_conflict = SUBTX_ON_CONFLICT_ACCEPT};
    assert_ok(project_try_begin(journal, ".", &options, &transaction, &err));
    project_do(transaction, "write edited one; write deleted one");
    replace_file("edited", "theirs");
    remove_tree("deleted");
    assert_error(project_try(transaction, "write edited two", &err), SUBTX_CONFLICT, "conflict");
    project_do(transaction, "write deleted two");
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_file("edited", "theirs");
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->changed_by_others, "deleted edited");
}

static void a_folder_whose_mode_others_changed_can_still_be_moved(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "mkdir d");
    assert_system(chmod("d", 0700) == 0 && mkfifo("d/pipe", 0600) == 0);
    project_do(transaction, "move d e");
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_true(file_exists("e/pipe"));
}

static void a_move_may_not_push_a_path_past_the_limit(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, "d");
    while (path.size < SUBTX_PATH_MAX - 250)
        buffer_printf(&path, "/%0200d", 0);
    make_folder(buffer_text(&path));
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    AUTO_FREE char *words = text_format("move d %0255d", 0);
    assert_error(project_try(transaction, words, &err), SUBTX_LIMIT, "path_too_long");
    assert_true(file_exists(buffer_text(&path)));
}

static void a_batch_sees_its_own_links_and_names(void **state)
{
    const struct fixture *fixture = *state;
    make_link("../way-in", "project");
    make_folder("d");
    make_link("alias", "d/.//");
    AUTO_FREE char *absolute = text_format("write %s/way-in/b 3", fixture->base);
    const char *const batch[] = {"write caf\xc3\xa9 1", "write cafe\xcc\x81 2", absolute,
                                 "write alias/c 4"};
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        assert_ok(project_try_queue(transaction, batch[i], &err));
    assert_ok(subtx_transaction_commit(transaction, &err));
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->written, "b caf\xc3\xa9 d/c");
    assert_file("caf\xc3\xa9", "2");
}

static void an_exact_change_is_checked_too(void **state)
{
    (void)state;
    write_file("a", "old");
    write_file("../huge", "");
    assert_system(truncate("../huge", (1 << 30) + 1) == 0);
    AUTO_CLOSE int huge = open("../huge", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int unreadable = open("a", O_PATH | O_CLOEXEC);
    const struct {
        struct exact_change exact;
        const char *code;
    } refusals[] = {
        {{{.path = "../a"}, .content_fd = -1}, "outside_project"},
        {{{.path = "a"}, .content_fd = -1, .unchanged_since_ns = 1}, "conflict"},
        {{{.path = "a"}, .content_fd = huge}, "file_too_large"},
        {{{.path = "a"}, .content_fd = unreadable}, "io"},
    };
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        assert_int_not_equal(transaction_queue_exact(transaction, &refusals[i].exact, &err), 0);
        assert_string_equal(err.code, refusals[i].code);
    }
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_file("a", "old");
}

static void listing_tells_a_file_from_nothing(void **state)
{
    (void)state;
    write_file("a", "");
    struct subtx_error err;
    struct listing listing;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    assert_error(transaction_list(transaction, "a", &listing, &err), SUBTX_INVALID,
                 "not_directory");
    assert_status(transaction_list(transaction, "a/below", &listing, &err), SUBTX_NOT_FOUND);
    assert_status(transaction_list(transaction, "none", &listing, &err), SUBTX_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_malformed_change_is_refused_and_the_transaction_goes_on),
        fixture_test(a_malformed_change_takes_its_batch_back),
        fixture_test(an_edit_of_a_named_file_is_built_on_only_by_one_who_saw_it),
        fixture_test(accepting_conflicts_overwrites_nothing_unseen),
        fixture_test(a_folder_whose_mode_others_changed_can_still_be_moved),
        fixture_test(a_move_may_not_push_a_path_past_the_limit),
        fixture_test(a_batch_sees_its_own_links_and_names),
        fixture_test(an_exact_change_is_checked_too),
        fixture_test(listing_tells_a_file_from_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
