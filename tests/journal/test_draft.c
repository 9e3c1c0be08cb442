/* Drafts: what they show, what they store, and how they land. */
#include "journal/store/journal.h"
#include "journal/store/schema.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <sys/stat.h>

#define LINES "1\n2\n3\n4\n5\n6\n7\n"

static struct subtx_transaction *begin_draft(struct subtx_journal *journal)
{
    struct subtx_error err;
    struct subtx_transaction *draft = NULL;
    struct subtx_transaction_options options = {.mode = SUBTX_MODE_DRAFT,
                                                .on_conflict = SUBTX_ON_CONFLICT_MERGE};
    assert_ok(project_try_begin(journal, ".", &options, &draft, &err));
    return draft;
}

static void put(struct subtx_transaction *draft, const char *path, const char *text)
{
    struct subtx_error err;
    struct subtx_change change = {sizeof change, SUBTX_KIND_WRITE, path, .content = text,
                                  .content_size = strlen(text)};
    assert_ok(subtx_transaction_change(draft, &change, &err));
}

static void assert_reads(struct subtx_transaction *draft, const char *path, const char *expected)
{
    struct subtx_error err;
    AUTO_FREE char *content = NULL;
    size_t size = 0;
    assert_int_equal(subtx_transaction_read(draft, path, &content, &size, &err),
                     expected ? SUBTX_OK : SUBTX_NOT_FOUND);
    if (expected)
        assert_string_equal(content, expected);
}

static void assert_cannot_land(struct subtx_transaction *draft)
{
    struct subtx_error err;
    assert_int_equal(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT);
    assert_ok(subtx_transaction_rollback(draft, "conflict", &err));
}

static void nothing_touches_the_tree_until_the_commit(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/x", "old");
    write_file("gone", "old");
    struct stat before, after;
    assert_system(stat(".", &before) == 0);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    project_do(draft, "move d e; write e/x new; link l e; write l/y made; delete gone");
    assert_ok(subtx_transaction_flush(draft, &err));
    assert_reads(draft, "l/x", "new");
    assert_reads(draft, "e/y", "made");
    assert_reads(draft, "d/x", NULL);
    assert_reads(draft, "gone", NULL);
    assert_system(stat(".", &after) == 0);
    assert_memory_equal(&before.st_ctim, &after.st_ctim, sizeof before.st_ctim);
    assert_file("d/x", "old");

    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("l/x", "new");
    assert_file("e/y", "made");
    assert_absent("d");
    assert_absent("gone");
}

static void a_distant_edit_lands_with_it_and_outlasts_its_undo(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", LINES);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    put(draft, "a", "ours\n2\n3\n4\n5\n6\n7\n");
    replace_file("a", "1\n2\n3\n4\n5\n6\ntheirs\n");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", "ours\n2\n3\n4\n5\n6\ntheirs\n");
    AUTO_REPORT report = project_report(draft);
    assert_list(report->merged, "a");
    assert_ok(project_undo(journal, NULL, &err));
    assert_file("a", "1\n2\n3\n4\n5\n6\ntheirs\n");
}

static void a_conflict_lands_nothing_and_keeps_the_draft(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    project_do(draft, "write a ours; write new/b ours");
    write_file("a", "theirs");
    assert_cannot_land(draft);
    assert_file("a", "theirs");
    assert_absent("new");

    write_file("a", "old");
    assert_ok(project_redo(journal, NULL, &err));
    assert_file("a", "ours");
    assert_file("new/b", "ours");
    struct stat info;
    assert_system(stat("new/b", &info) == 0);
    assert_int_equal(info.st_mode & ALLPERMS, 0644);
}

static void what_others_add_to_a_deleted_or_moved_folder_is_kept(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("deleted/x", "old");
    write_file("moved/x", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    project_do(draft, "delete deleted; move moved there");
    write_file("deleted/theirs", "kept");
    write_file("moved/theirs", "kept");
    assert_reads(draft, "there/theirs", "kept");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("deleted/theirs", "kept");
    assert_absent("deleted/x");
    assert_file("there/theirs", "kept");
}

static void assert_mode(const char *path, mode_t mode)
{
    struct stat info;
    assert_system(stat(path, &info) == 0);
    assert_int_equal(info.st_mode & ALLPERMS, mode);
}

static void the_umask_applies_to_what_is_new_and_not_to_a_mode_that_is_given(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    write_file("b", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    project_do(draft, "delete a; write a new; delete b; write b new; mkdir d");
    struct exact_change open_up = {.change = {.kind = SUBTX_KIND_MKDIR, .path = "d"},
                                   .content_fd = -1,
                                   .has_mode = true,
                                   .mode = 0777};
    assert_ok(transaction_queue_exact(draft, &open_up, &err));
    assert_system(chmod("b", 0600) == 0);
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_mode("a", 0644);
    assert_mode("b", 0600);
    assert_mode("d", 0777);
}

static enum subtx_status read_bytes(struct records *records, void *bytes, struct subtx_error *err)
{
    return counter_add(records, COUNTER_BYTES, 0, bytes, err);
}

static void only_the_first_and_last_version_stay_in_the_store(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "000");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    for (int i = 1; i <= 20; i++) {
        AUTO_FREE char *text = text_format("%03d", i);
        assert_ok(subtx_transaction_nest(draft, NULL, &err));
        put(draft, "a", text);
        assert_ok(subtx_transaction_flush(draft, &err));
        assert_ok((i % 5 == 0 ? subtx_transaction_retract : subtx_transaction_absorb)(draft, &err));
    }
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", "019");
    uint64_t bytes = 0;
    assert_ok(database_read(journal->store.database, read_bytes, &bytes, &err));
    assert_int_equal(bytes, 6);
}

static void a_conflict_that_is_set_aside_lands_only_once_it_is_mended(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/a", "old\n");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal);
    project_do(draft, "delete d; write b ours");
    write_file("d/a", "theirs\n");
    bool any = false;
    assert_ok(transaction_set_conflicts_aside(draft, &any, &err));
    assert_true(any);
    assert_reads(draft, "d/a", "theirs\n");
    AUTO(buffer_release) struct buffer own = {0};
    AUTO(buffer_release) struct buffer other = {0};
    assert_ok(transaction_diff_conflicts(draft, &own, &other, &err));
    assert_contains(buffer_text(&own), "deleted file");
    assert_contains(buffer_text(&other), "-old\n+theirs\n");
    assert_int_equal(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT);

    /* A change that is taken back mends nothing. */
    assert_ok(subtx_transaction_nest(draft, NULL, &err));
    put(draft, "d/a", "tried");
    assert_ok(subtx_transaction_retract(draft, &err));
    assert_int_equal(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT);
    assert_absent("b");

    put(draft, "d/a", "both");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("d/a", "both");
    assert_file("b", "ours");
}

static void a_check_sees_the_merge_and_the_drafts_ahead(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", LINES);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = begin_draft(journal);
    AUTO_TRANSACTION second = begin_draft(journal);
    put(first, "a", "first\n2\n3\n4\n5\n6\n7\n");
    put(second, "a", "1\n2\n3\n4\n5\n6\nsecond\n");
    assert_ok(transaction_begin_check(first, CHECK_TO_LAND, &err));
    assert_ok(transaction_begin_check(second, CHECK_TO_LAND, &err));
    assert_reads(second, "a", "first\n2\n3\n4\n5\n6\nsecond\n");

    bool again = true;
    assert_ok(transaction_end_check(first, true, &again, &err));
    assert_false(again);
    assert_ok(subtx_transaction_commit(first, &err));
    assert_ok(transaction_end_check(second, true, &again, &err));
    assert_false(again);
    assert_ok(subtx_transaction_commit(second, &err));
    assert_file("a", "first\n2\n3\n4\n5\n6\nsecond\n");
}

static void a_check_counts_only_for_what_it_saw(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", LINES);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION bad = begin_draft(journal);
    AUTO_TRANSACTION good = begin_draft(journal);
    put(bad, "b", "bad");
    put(good, "a", "good\n2\n3\n4\n5\n6\n7\n");
    assert_ok(transaction_begin_check(bad, CHECK_TO_LAND, &err));
    assert_ok(transaction_begin_check(good, CHECK_TO_LAND, &err));
    bool again = false;
    assert_ok(transaction_end_check(bad, false, &again, &err));
    assert_ok(transaction_end_check(good, false, &again, &err));
    assert_true(again);

    assert_ok(transaction_begin_check(good, CHECK_TO_LAND, &err));
    assert_reads(good, "b", NULL);
    assert_ok(transaction_end_check(good, true, &again, &err));
    assert_false(again);
    replace_file("a", "1\n2\n3\n4\n5\n6\ntheirs\n");
    assert_int_equal(subtx_transaction_commit(good, &err), SUBTX_CONFLICT);
    assert_string_equal(err.code, "unverified");
    assert_file("a", "1\n2\n3\n4\n5\n6\ntheirs\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(nothing_touches_the_tree_until_the_commit),
        fixture_test(a_distant_edit_lands_with_it_and_outlasts_its_undo),
        fixture_test(a_conflict_lands_nothing_and_keeps_the_draft),
        fixture_test(what_others_add_to_a_deleted_or_moved_folder_is_kept),
        fixture_test(the_umask_applies_to_what_is_new_and_not_to_a_mode_that_is_given),
        fixture_test(only_the_first_and_last_version_stay_in_the_store),
        fixture_test(a_conflict_that_is_set_aside_lands_only_once_it_is_mended),
        fixture_test(a_check_sees_the_merge_and_the_drafts_ahead),
        fixture_test(a_check_counts_only_for_what_it_saw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
