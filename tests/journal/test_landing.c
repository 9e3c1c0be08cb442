/* Drafts beside other writers: the queue, conflicts, hidden files, and what the store keeps. */
#include "journal/store/blob.h"
#include "journal/store/journal.h"
#include "journal/transaction/transaction.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static struct subtx_transaction *begin_with(struct subtx_journal *journal, const char *pattern,
                                            struct subtx_transaction_options options)
{
    struct subtx_error err;
    struct subtx_transaction *draft = NULL;
    options.mode = SUBTX_MODE_DRAFT;
    options.on_conflict = SUBTX_ON_CONFLICT_MERGE;
    assert_ok(project_try_begin(journal, pattern, &options, &draft, &err));
    return draft;
}

static struct subtx_transaction *begin_draft(struct subtx_journal *journal, const char *pattern)
{
    return begin_with(journal, pattern, (struct subtx_transaction_options){0});
}

static void assert_reads(struct subtx_transaction *draft, const char *path, const char *expected)
{
    struct subtx_error err;
    AUTO_FREE char *content = NULL;
    size_t size = 0;
    assert_ok(subtx_transaction_read(draft, path, &content, &size, &err));
    assert_true(strcmp(content, expected) == 0);
}

static void assert_hidden(struct subtx_transaction *draft, const char *path)
{
    struct subtx_error err;
    AUTO_FREE char *content = NULL;
    size_t size = 0;
    assert_status(subtx_transaction_read(draft, path, &content, &size, &err), SUBTX_DENIED);
}

static char *large_text(size_t size, int version)
{
    char *text = text_format("%0*d", (int)size, version);
    assert_non_null(text);
    return text;
}

static void put_large(struct subtx_transaction *draft, const char *path, int version)
{
    struct subtx_error err;
    AUTO_FREE char *text = large_text(BLOB_INLINE_BYTES + 1, version);
    struct subtx_change change = {sizeof change, SUBTX_KIND_WRITE, path, .content = text,
                                  .content_size = strlen(text)};
    assert_ok(subtx_transaction_change(draft, &change, &err));
}

/* Gives whether the verdict counts. */
static bool check(struct subtx_transaction *draft, enum check kind, bool passes)
{
    struct subtx_error err;
    bool again = false;
    assert_ok(transaction_begin_check(draft, kind, &err));
    assert_ok(transaction_end_check(draft, passes, &again, &err));
    return !again;
}

static void set_aside(struct subtx_transaction *draft)
{
    struct subtx_error err;
    bool any = false;
    assert_ok(transaction_set_conflicts_aside(draft, &any, &err));
    assert_true(any);
}

/* Conflicts */

static void mending_one_file_of_a_moved_folder_does_not_drop_the_others(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/x", "old");
    write_file("d/y", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    project_do(draft, "write d/x ours; write d/y ours; move d e");
    write_file("d/x", "theirs");
    set_aside(draft);
    project_do(draft, "move d e; write e/x both");
    assert_error(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT, "conflict");
    assert_string_equal(err.path, "d/y");

    project_do(draft, "write e/y ours");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("e/x", "both");
    assert_file("e/y", "ours");
}

static void a_named_file_that_somebody_deleted_can_be_written_again(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, "a");
    project_do(draft, "write a ours");
    assert_system(unlink("a") == 0);
    set_aside(draft);
    project_do(draft, "write a again");
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", "again");
}

static void another_branch_is_neither_checked_nor_taken_for_a_conflict(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    assert_int_equal(run_shell("git init -q -b main && git add a && "
                               "git -c user.name=t -c user.email=t@example.com commit -qm a"),
                     0);
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    project_do(draft, "write a ours");
    assert_int_equal(run_shell("git checkout -qb other && printf theirs >a && "
                               "git -c user.name=t -c user.email=t@example.com commit -qam b"),
                     0);
    bool any = false;
    assert_error(transaction_begin_check(draft, CHECK_TO_LAND, &err), SUBTX_CONFLICT,
                 "other_branch");
    assert_error(transaction_set_conflicts_aside(draft, &any, &err), SUBTX_CONFLICT,
                 "other_branch");

    assert_int_equal(run_shell("git checkout -q main"), 0);
    assert_true(check(draft, CHECK_TO_LAND, true));
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", "ours");
}

/* Hidden files */

static void a_move_does_not_show_what_is_hidden_there_later(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/x", "old");
    AUTO(subtx_scope_free_pointer) struct subtx_scope *ceiling = NULL;
    assert_ok(subtx_scope_new(&ceiling, &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_ALL, ".", &err));
    assert_ok(subtx_scope_add(ceiling, SUBTX_RULE_HIDE, "d/*.private", &err));
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft =
        begin_with(journal, ".", (struct subtx_transaction_options){.ceiling = ceiling});
    project_do(draft, "move d e");
    write_file("d/a.private", "dummy");
    assert_hidden(draft, "e/a.private");
    AUTO(listing_release) struct listing listing = {0};
    assert_ok(transaction_list(draft, "e", &listing, &err));
    assert_int_equal(listing.entries.count, 1);
    assert_status(subtx_transaction_commit(draft, &err), SUBTX_DENIED);
    assert_file("d/a.private", "dummy");
}

static void a_move_does_not_show_a_secret_that_is_filled_in_later(void **state)
{
    (void)state;
    write_file(".npmrc", "fund=false\n");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft =
        begin_with(journal, ".", (struct subtx_transaction_options){.guard = SUBTX_GUARD_SECRETS});
    project_do(draft, "move .npmrc notes");
    assert_reads(draft, "notes", "fund=false\n");
    write_file(".npmrc", "//registry.example.com/:_authToken=dummy-dummy-dummy\n");
    assert_hidden(draft, "notes");
}

/* The queue */

static void a_check_outlasts_the_versions_of_a_draft_ahead(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION bad = begin_draft(journal, ".");
    AUTO_TRANSACTION good = begin_draft(journal, ".");
    project_do(bad, "write a bad");
    project_do(good, "write b good");
    assert_ok(transaction_begin_check(bad, CHECK_TO_LAND, &err));
    assert_ok(transaction_begin_check(good, CHECK_TO_LAND, &err));
    bool again = false;
    assert_ok(transaction_end_check(bad, false, &again, &err));
    project_do(bad, "write a mended");
    assert_ok(subtx_transaction_flush(bad, &err));
    assert_reads(good, "a", "bad");
}

static void a_check_outside_the_queue_does_not_count_for_a_place_in_it(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION first = begin_draft(journal, ".");
    AUTO_TRANSACTION second = begin_draft(journal, ".");
    project_do(first, "write a first");
    project_do(second, "write b second");
    assert_true(check(first, CHECK_TO_LAND, true));
    assert_ok(transaction_begin_check(second, CHECK_TO_LAND, &err));
    assert_ok(transaction_begin_check(second, CHECK_ONLY, &err)); /* which does not see `a` */
    assert_ok(subtx_transaction_commit(first, &err));
    bool again = false;
    assert_ok(transaction_end_check(second, true, &again, &err));
    assert_error(subtx_transaction_commit(second, &err), SUBTX_CONFLICT, "unverified");
}

struct overtaking {
    struct subtx_transaction *slow;
    struct subtx_transaction *other;
};

static enum subtx_status leave_queue(struct records *records, void *member, struct subtx_error *err)
{
    return queue_leave(records, member, err);
}

/* Called in the wait for a claim: it is passed over, and then the claim comes free. */
static bool overtake(void *context)
{
    struct subtx_error err;
    struct overtaking *overtaking = context;
    struct subtx_transaction *holder = take_pointer(&overtaking->other);
    if (holder) {
        assert_ok(database_write(holder->journal->store.database, leave_queue,
                                 &overtaking->slow->verifying.member, &err));
        subtx_transaction_close(holder);
    }
    return false;
}

static void one_that_loses_its_turn_waiting_for_a_claim_touches_nothing(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    struct stat before, after;
    assert_system(stat("a", &before) == 0);
    struct overtaking overtaking = {0};
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_with(
        journal, ".",
        (struct subtx_transaction_options){.cancelled = overtake, .context = &overtaking});
    project_do(draft, "write a ours");
    assert_true(check(draft, CHECK_TO_LAND, true));
    draft->options.wait_claims_ms = 60000;
    overtaking = (struct overtaking){draft, begin_draft(journal, "a")};
    assert_error(subtx_transaction_commit(draft, &err), SUBTX_CONFLICT, "unverified");
    assert_system(stat("a", &after) == 0);
    assert_memory_equal(&before.st_ctim, &after.st_ctim, sizeof before.st_ctim);
}

/* Called between waves: once `a` is there, the one that lands is passed over and `other` checks. */
static bool check_in_mid_landing(void *context)
{
    struct subtx_error err;
    struct overtaking *overtaking = context;
    if (!overtaking->other || !file_exists("a"))
        return false;
    struct subtx_transaction *other = take_pointer(&overtaking->other);
    assert_ok(database_write(other->journal->store.database, leave_queue,
                             &overtaking->slow->verifying.member, &err));
    assert_ok(transaction_begin_check(other, CHECK_TO_LAND, &err));
    assert_reads(other, "b", "old");
    assert_int_equal(draft_view_stat(transaction_view(other), "a", &(struct os_info){0}), -ENOENT);
    return false;
}

static void a_check_does_not_see_half_of_a_landing_that_was_passed_over(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("b", "old");
    struct overtaking overtaking = {0};
    struct subtx_transaction_options options = {.cancelled = check_in_mid_landing,
                                                .context = &overtaking};
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION slow = begin_with(journal, ".", options);
    AUTO_TRANSACTION other = begin_draft(journal, ".");
    project_do(slow, "write a slow; write b slow; write d/c slow");
    project_do(other, "write e other");
    assert_true(check(slow, CHECK_TO_LAND, true));
    overtaking = (struct overtaking){slow, other};
    assert_error(subtx_transaction_commit(slow, &err), SUBTX_CONFLICT, "unverified");
    assert_null(overtaking.other);
    assert_absent("a");
    assert_file("b", "old");
}

static void a_commit_without_a_check_causes_another_only_at_the_same_paths(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n4\n5\n");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    project_do(draft, "write a ours\n2\n3\n4\n5\n");
    const char *const neighbours[] = {"write a 1\n2\n3\n4\ntheirs\n", "write b theirs"};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        bool again = false;
        assert_ok(transaction_begin_check(draft, CHECK_TO_LAND, &err));
        AUTO_TRANSACTION neighbour = begin_draft(journal, ".");
        project_do(neighbour, neighbours[i]);
        assert_ok(subtx_transaction_commit(neighbour, &err));
        assert_ok(transaction_end_check(draft, true, &again, &err));
        assert_int_equal(again, i == 0);
    }
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_file("a", "ours\n2\n3\n4\ntheirs\n");
}

/* The store */

static void a_large_version_can_come_back_after_it_left_the_store(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    for (int i = 0; i < 3; i++) {
        put_large(draft, "a", i % 2);
        assert_true(check(draft, CHECK_TO_LAND, i == 2));
    }
    assert_ok(subtx_transaction_commit(draft, &err));
    AUTO_FREE char *expected = large_text(BLOB_INLINE_BYTES + 1, 0);
    assert_file("a", expected);
}

static void checkpoints_leave_two_files_of_a_large_one(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    AUTO_FREE char *first = large_text(BLOB_INLINE_BYTES + 1, 0);
    write_file("a", first);
    AUTO_FREE char *count =
        text_format("test $(find '%s' -type f -size +1024k ! -name reserve | wc -l) = 2",
                    subtx_journal_store(journal));
    for (int i = 1; i <= 4; i++) {
        put_large(draft, "a", i);
        assert_ok(subtx_transaction_flush(draft, &err));
        assert_int_equal(run_shell("%s", count), 0);
    }
    assert_ok(subtx_transaction_commit(draft, &err));
    assert_int_equal(run_shell("%s", count), 0);
}

static void deleting_a_large_folder_does_not_hold_it_in_memory(void **state)
{
    (void)state;
    struct subtx_error err;
    enum {
        FILES = 40
    };
    for (int i = 0; i < FILES; i++) {
        AUTO_FREE char *path = text_format("d/%d", i);
        AUTO_FREE char *text = large_text(BLOB_INLINE_BYTES, i);
        write_file(path, text);
    }
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION draft = begin_draft(journal, ".");
    assert_ok(project_try_queue(draft, "delete d", &err));
    assert_true(draft->blobs.bytes_in_memory < FILES / 2 * BLOB_INLINE_BYTES);
}

static void a_resumed_level_retracts_all_that_follows(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *draft = begin_draft(journal, ".");
    uint64_t number = draft->header.number;
    project_do(draft, "write a kept; write gone 1; delete gone");
    assert_ok(subtx_transaction_nest(draft, transaction_scope_at(draft, 0), &err));
    transaction_suspend(draft);

    AUTO_TRANSACTION resumed = NULL;
    assert_ok(transaction_resume(journal, number, NULL, &resumed, &err));
    project_do(resumed, "write b retracted");
    assert_ok(subtx_transaction_retract(resumed, &err));
    assert_ok(subtx_transaction_commit(resumed, &err));
    assert_file("a", "kept");
    assert_absent("b");
}

static void no_step_is_stored_before_the_need_for_a_check(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    struct subtx_transaction *draft =
        begin_with(journal, ".", (struct subtx_transaction_options){.wait_claims_ms = 1});
    uint64_t number = draft->header.number;
    assert_ok(transaction_set_terms(draft, "", CHECK_REQUIRED, &err));
    project_do(draft, "write a 1; write b 2"); /* the second claim stores the first write */
    transaction_free(draft);

    AUTO_TRANSACTION resumed = NULL;
    assert_ok(transaction_resume(journal, number, NULL, &resumed, &err));
    assert_reads(resumed, "a", "1");
    assert_error(subtx_transaction_commit(resumed, &err), SUBTX_CONFLICT, "unverified");
}

/* Undo and redo */

static void a_changed_ignored_file_stays_and_does_not_block_undo(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file(".gitignore", "build/\n*.log\n");
    write_file("a", "old");
    write_file("tracked.log", "old");
    assert_int_equal(run_shell("git init -q && git add -f a tracked.log"), 0);
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "work",
                   "write a new; write tracked.log new; write build/a.o 1; write build/b.o 1");
    write_file("build/a.o", "rebuilt");
    write_file("tracked.log", "theirs");
    assert_error(project_undo(journal, NULL, &err), SUBTX_CONFLICT, "conflict");
    assert_string_equal(err.path, "tracked.log");

    write_file("tracked.log", "new");
    AUTO_TRANSACTION undo = NULL;
    struct subtx_transaction_options options = {sizeof options, .mode = SUBTX_MODE_DRAFT};
    assert_ok(subtx_history_undo(journal, NULL, &options, &undo, &err));
    assert_file("a", "new");
    assert_ok(subtx_transaction_commit(undo, &err));
    assert_file("a", "old");
    assert_file("build/a.o", "rebuilt");
    assert_absent("build/b.o");
    AUTO_REPORT report = project_report(undo);
    assert_list(report->changed_by_others, "build/a.o");
}

static void undo_and_redo_merge_as_drafts(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("d/a", "1\n2\n3\n4\n5\n6\n7\n");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "work", "move d e; write e/a ours\n2\n3\n4\n5\n6\n7\n");
    write_file("e/a", "ours\n2\n3\n4\n5\n6\nearly\n");
    struct subtx_transaction_options options = {sizeof options, .mode = SUBTX_MODE_DRAFT,
                                                .on_conflict = SUBTX_ON_CONFLICT_MERGE};
    AUTO_TRANSACTION undo = NULL;
    assert_ok(subtx_history_undo(journal, NULL, &options, &undo, &err));
    assert_absent("d");
    write_file("e/a", "ours\n2\n3\nlate\n5\n6\nearly\n");
    assert_ok(subtx_transaction_commit(undo, &err));
    assert_file("d/a", "1\n2\n3\nlate\n5\n6\nearly\n");

    AUTO_TRANSACTION redo = NULL;
    assert_ok(subtx_history_redo(journal, NULL, &options, &redo, &err));
    assert_absent("e");
    assert_ok(subtx_transaction_commit(redo, &err));
    assert_file("e/a", "ours\n2\n3\nlate\n5\n6\nearly\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(mending_one_file_of_a_moved_folder_does_not_drop_the_others),
        fixture_test(a_named_file_that_somebody_deleted_can_be_written_again),
        fixture_test(another_branch_is_neither_checked_nor_taken_for_a_conflict),
        fixture_test(a_move_does_not_show_what_is_hidden_there_later),
        fixture_test(a_move_does_not_show_a_secret_that_is_filled_in_later),
        fixture_test(a_check_outlasts_the_versions_of_a_draft_ahead),
        fixture_test(a_check_outside_the_queue_does_not_count_for_a_place_in_it),
        fixture_test(one_that_loses_its_turn_waiting_for_a_claim_touches_nothing),
        fixture_test(a_check_does_not_see_half_of_a_landing_that_was_passed_over),
        fixture_test(a_commit_without_a_check_causes_another_only_at_the_same_paths),
        fixture_test(a_large_version_can_come_back_after_it_left_the_store),
        fixture_test(checkpoints_leave_two_files_of_a_large_one),
        fixture_test(deleting_a_large_folder_does_not_hold_it_in_memory),
        fixture_test(a_resumed_level_retracts_all_that_follows),
        fixture_test(no_step_is_stored_before_the_need_for_a_check),
        fixture_test(a_changed_ignored_file_stays_and_does_not_block_undo),
        fixture_test(undo_and_redo_merge_as_drafts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
