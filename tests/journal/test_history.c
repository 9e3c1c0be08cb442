/* Which work an undo or a redo takes, and what a diff leaves out. */
#include "journal/interface/project.h"
#include "journal/transaction/begin.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static void roll_back(struct subtx_transaction *begun, const char *reason)
{
    struct subtx_error err;
    AUTO_TRANSACTION transaction = begun;
    assert_ok(subtx_transaction_rollback(transaction, reason, &err));
}

static struct subtx_transaction *begin_undo(struct subtx_journal *journal, const char *id,
                                            const char *own_id)
{
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {
        .size = sizeof options, .id = own_id, .description = "in my own words"};
    assert_ok(subtx_history_undo(journal, id, &options, &transaction, &err));
    return transaction;
}

static void work_is_not_reversed_twice(void **state)
{
    (void)state;
    struct subtx_error err;
    struct subtx_report *report = NULL;
    AUTO_JOURNAL journal = project_open();
    assert_error(subtx_history_find(journal, "last", &report, &err), SUBTX_NOT_FOUND,
                 "unknown_transaction");
    struct subtx_transaction *failed = project_begin(journal, ".");
    project_do(failed, "write a new");
    AUTO_FREE char *id = text_format("%s", subtx_transaction_id(failed));
    roll_back(failed, "failed");

    assert_error(project_undo(journal, id, &err), SUBTX_INVALID, "nothing_to_undo");
    assert_ok(project_redo(journal, id, &err));
    assert_error(project_redo(journal, id, &err), SUBTX_INVALID, "nothing_to_redo");
    assert_file("a", "new");
}

static void undoing_an_undo_brings_the_work_back_even_by_way_of_a_dry_run(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new");
    AUTO_TRANSACTION undo = begin_undo(journal, "job", "undo");
    assert_ok(subtx_transaction_commit(undo, &err));
    AUTO_REPORT report = project_report(undo);
    assert_string_equal(report->description, "in my own words");

    roll_back(begin_undo(journal, "undo", "trial"), "dry_run");
    assert_absent("a");
    assert_ok(project_redo(journal, NULL, &err));
    assert_file("a", "new");
    assert_ok(project_undo(journal, NULL, &err));
    assert_absent("a");
}

static void a_bare_redo_passes_over_an_undo_that_failed(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new");
    roll_back(begin_undo(journal, "job", "undo"), "failed");
    assert_error(project_redo(journal, NULL, &err), SUBTX_NOT_FOUND, "nothing_to_redo");
    assert_file("a", "new");
}

static void an_undo_outlives_the_work_that_was_pruned(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = NULL;
    struct subtx_journal_options options = {
        .size = sizeof options, .root = ".", .history_days = 1, .history_bytes = 1};
    assert_ok(subtx_journal_open(&options, &journal, &err));
    project_commit(journal, "job", "write a new");
    roll_back(begin_undo(journal, "job", "trial"), "dry_run");
    assert_error(project_undo(journal, "job", &err), SUBTX_NOT_FOUND, "unknown_transaction");
    assert_ok(project_redo(journal, "trial", &err));
    assert_absent("a");

    project_commit(journal, "second", "write b new");
    assert_ok(project_undo(journal, "second", &err));
    assert_error(project_redo(journal, NULL, &err), SUBTX_NOT_FOUND, "nothing_to_redo");
    assert_ok(project_undo(journal, "last", &err));
    assert_file("b", "new");
}

static void many_conflicts_are_counted_where_they_cannot_be_named(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    for (int i = 0; i < 20; i++) {
        AUTO_FREE char *words = text_format("write %0200d ours", i);
        assert_ok(project_try_queue(transaction, words, &err));
    }
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_int_equal(run_shell("for name in *; do echo theirs >$name; done"), 0);
    assert_error(project_undo(journal, NULL, &err), SUBTX_CONFLICT, "conflict");
    assert_contains(err.message, " more. Take the later edits back");
}

static void an_undo_keeps_metadata_that_was_changed_since(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "old");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new");
    assert_system(chmod("a", 0600) == 0);
    (void)setxattr("a", "user.note", "later", 5, 0);
    (void)!chown("a", 1, 1);
    write_file("a", "old");
    AUTO(snapshot_release) struct snapshot expected = snapshot_take(".");
    write_file("a", "new");
    assert_ok(project_undo(journal, "job", &err));
    assert_tree(".", &expected);
}

static void a_file_that_outgrew_merging_is_left_alone(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("a", "1\n2\n3\n4\n");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a ours\n2\n3\n4\n");
    static const off_t sizes[] = {20, JOURNAL_TEXT_LIMIT_BYTES + 1, JOURNAL_FILE_LIMIT_BYTES + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_system(truncate("a", sizes[i]) == 0);
        assert_error(project_undo(journal, "job", &err), SUBTX_CONFLICT, "conflict");
    }
}

static void a_diff_only_names_a_file_that_is_too_large(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("large", "");
    assert_system(truncate("large", JOURNAL_TEXT_LIMIT_BYTES + 1) == 0);
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write large small");
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_ok(history_diff(journal, "job", NULL, &sink, &err));
    assert_string_equal(buffer_text(&patch), HISTORY_LEFT_OUT "large\n");
}

static int refuse(void *context, struct bytes chunk)
{
    (void)context;
    (void)chunk;
    return -EPIPE;
}

static void a_diff_shows_neither_end_of_a_move_from_a_hidden_path(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("secret", "password");
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "move secret public; write back\\slash seen");
    AUTO(subtx_scope_free_pointer) struct subtx_scope *visible = NULL;
    assert_ok(subtx_scope_new(&visible, &err));
    assert_ok(subtx_scope_add(visible, SUBTX_RULE_HIDE, "secret", &err));
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_ok(history_diff(journal, "job", visible, &sink, &err));
    assert_contains(buffer_text(&patch), "\"b/back\\\\slash\"");
    assert_null(strstr(buffer_text(&patch), "secret"));
    assert_null(strstr(buffer_text(&patch), "public"));
    assert_status(history_diff(journal, "job", NULL, &(struct sink){refuse, NULL}, &err), SUBTX_IO);
}

static void pruning_leaves_files_that_are_no_blobs(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_FREE char *stray = text_format("%s/blobs/%064d", subtx_journal_store(journal), 1);
    AUTO_FREE char *foreign = text_format("%s/blobs/notes", subtx_journal_store(journal));
    AUTO_FREE char *work = text_format("%s/work/notes", subtx_journal_store(journal));
    write_file(stray, "never recorded");
    write_file(foreign, "kept");
    write_file(work, "kept");
    assert_ok(history_prune(journal, &(struct pruning){0}, &err));
    assert_absent(stray);
    assert_file(foreign, "kept");
    assert_file(work, "kept");
}

/* The linker sends the journal's calls here, so that a test can act between a plan and its claims.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(transaction_start) __real_transaction_start, __wrap_transaction_start;

static struct subtx_transaction *rolls_back_first;

enum subtx_status __wrap_transaction_start(struct subtx_transaction *transaction,
                                           const struct list *claims, struct subtx_error *err)
{
    if (rolls_back_first)
        roll_back(take_pointer(&rolls_back_first), "failed");
    return __real_transaction_start(transaction, claims, err);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void an_undo_does_not_count_on_work_that_rolls_back_before_it_has_claims(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "first", "write a old; write b old");
    project_commit(journal, "job", "write a new; write b new");
    struct subtx_transaction *sibling = project_begin(journal, ".");
    project_do(sibling, "write a old");
    assert_file("a", "old");

    rolls_back_first = sibling;
    assert_ok(project_undo(journal, "job", &err));
    assert_null(rolls_back_first);
    assert_file("a", "old");
    assert_file("b", "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(work_is_not_reversed_twice),
        fixture_test(undoing_an_undo_brings_the_work_back_even_by_way_of_a_dry_run),
        fixture_test(a_bare_redo_passes_over_an_undo_that_failed),
        fixture_test(an_undo_outlives_the_work_that_was_pruned),
        fixture_test(an_undo_does_not_count_on_work_that_rolls_back_before_it_has_claims),
        fixture_test(many_conflicts_are_counted_where_they_cannot_be_named),
        fixture_test(an_undo_keeps_metadata_that_was_changed_since),
        fixture_test(a_file_that_outgrew_merging_is_left_alone),
        fixture_test(a_diff_only_names_a_file_that_is_too_large),
        fixture_test(a_diff_shows_neither_end_of_a_move_from_a_hidden_path),
        fixture_test(pruning_leaves_files_that_are_no_blobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
