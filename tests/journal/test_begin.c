/* What a transaction takes from its options, and calls that come out of order. */
#include "tests/support/project.h"
#include "tests/support/test.h"

#define AUTO_SCOPE AUTO(subtx_scope_free_pointer) struct subtx_scope *

static struct subtx_transaction *begin_in(struct subtx_journal *journal,
                                          const struct subtx_scope *scope)
{
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    struct subtx_transaction_options options = {.size = sizeof options, .scope = scope};
    assert_ok(subtx_transaction_begin(journal, &options, &transaction, &err));
    return transaction;
}

static void a_malformed_rule_is_refused_and_grants_nothing(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_SCOPE scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_status(subtx_scope_add(NULL, SUBTX_RULE_ALL, "a", &err), SUBTX_INVALID);
    assert_status(subtx_scope_add(scope, SUBTX_RULE_ALL, NULL, &err), SUBTX_INVALID);
    assert_status(subtx_scope_add(scope, 77, "a", &err), SUBTX_INVALID);
    assert_status(subtx_scope_add_move(NULL, "a", "b", &err), SUBTX_INVALID);
    assert_error(subtx_scope_add_move(scope, NULL, "b", &err), SUBTX_INVALID, "invalid_path");
    assert_error(subtx_scope_add_move(scope, ".", "b", &err), SUBTX_INVALID, "invalid_path");
    assert_error(subtx_scope_add_move(scope, "a", ".", &err), SUBTX_INVALID, "invalid_path");
    assert_error(subtx_scope_add_move(scope, "../a", "b", &err), SUBTX_DENIED, "outside_project");
    AUTO_FREE char *too_long = text_format("%0*d", 2 * SUBTX_PATH_MAX + 1, 0);
    assert_status(subtx_scope_add(scope, SUBTX_RULE_ALL, too_long, &err), SUBTX_LIMIT);
    char too_deep[41] = "";
    memset(too_deep, '{', sizeof too_deep - 1);
    assert_status(subtx_scope_add(scope, SUBTX_RULE_ALL, too_deep, &err), SUBTX_LIMIT);
    assert_int_equal(scope_rule_count(scope) + scope_move_count(scope), 0);
}

static void a_rule_that_goes_through_a_link_covers_the_real_path(void **state)
{
    (void)state;
    write_file("real/a", "old");
    write_file("real/b", "old");
    write_file("real/secret", "old");
    write_file("c", "old");
    make_link("alias", "real");
    make_link("key", "real/secret");
    struct subtx_error err;
    AUTO_SCOPE scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_WRITE, "alias/a", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_WRITE, "real/secret", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_PROTECT, "key", &err));
    assert_ok(subtx_scope_add_move(scope, "alias/b", "b", &err));
    assert_ok(subtx_scope_add_move(scope, "c", "alias/c", &err));

    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = begin_in(journal, scope);
    project_do(transaction, "write alias/a new; move alias/b b; move c alias/c");
    assert_error(project_try(transaction, "write real/secret x", &err), SUBTX_DENIED, "protected");
    assert_error(project_try(transaction, "write key x", &err), SUBTX_DENIED, "protected");
    assert_ok(subtx_transaction_commit(transaction, &err));
    AUTO_REPORT report = project_report(transaction);
    assert_list(report->written, "real/a");
    assert_true(file_exists("b") && file_exists("real/c"));
}

static void paths_in_braces_are_claimed_and_guarded_like_any_other(void **state)
{
    (void)state;
    write_file("real/secret", "old");
    make_link("key", "real/secret");
    struct subtx_error err;
    AUTO_SCOPE scope = NULL;
    assert_ok(subtx_scope_new(&scope, &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_ALL, "{a,real}", &err));
    assert_ok(subtx_scope_add(scope, SUBTX_RULE_PROTECT, "{key,*.pem}", &err));
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = begin_in(journal, scope);
    AUTO_TRANSACTION rival = NULL;
    assert_error(project_try(transaction, "write real/secret x", &err), SUBTX_DENIED, "protected");
    assert_status(project_try_begin(journal, "a", NULL, &rival, &err), SUBTX_CLAIMED);
}

static void an_id_that_could_be_mistaken_for_something_else_is_refused(void **state)
{
    (void)state;
    AUTO_FREE char *too_long = text_format("%0*d", SUBTX_ID_MAX + 1, 0);
    const char *const ids[] = {"", ".hidden", too_long};
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, too_long + 1, "write a new");
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct subtx_transaction *transaction = NULL;
        struct subtx_report *report = NULL;
        struct subtx_transaction_options options = {.size = sizeof options, .id = ids[i]};
        assert_error(subtx_transaction_begin(journal, &options, &transaction, &err), SUBTX_INVALID,
                     "invalid_id");
        assert_error(subtx_history_undo(journal, NULL, &options, &transaction, &err), SUBTX_INVALID,
                     "invalid_id");
        assert_error(subtx_history_find(journal, ids[i], &report, &err), SUBTX_NOT_FOUND,
                     "unknown_transaction");
    }
    assert_file("a", "new");
}

static void options_without_their_size_are_refused(void **state)
{
    (void)state;
    struct subtx_error err;
    struct subtx_transaction *transaction = NULL;
    const struct subtx_transaction_options options = {0};
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", "write a new");
    assert_status(subtx_transaction_begin(journal, &options, &transaction, &err), SUBTX_INVALID);
    assert_status(subtx_history_undo(journal, NULL, &options, &transaction, &err), SUBTX_INVALID);
    assert_null(transaction);
}

static void a_long_description_is_cut_between_characters(void **state)
{
    (void)state;
    AUTO(buffer_release) struct buffer words = {0};
    buffer_append_byte(&words, 'x');
    for (size_t i = 0; i < 5000; i++)
        buffer_append_text(&words, "\xf0\x9f\x99\x82");
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.description = buffer_text(&words)};
    assert_ok(project_try_begin(journal, ".", &options, &transaction, &err));
    AUTO_REPORT report = project_report(transaction);
    assert_contains(report->description, "\xf0\x9f\x99\x82...");
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static void a_failure_after_the_intent_is_stored_gets_an_outcome(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.cancelled = always};
    assert_ok(project_try_begin(journal, "a", &options, &transaction, &err));
    AUTO(opened_file_release) struct opened_file file = OPENED_FILE_NONE;
    assert_status(transaction_open_file(transaction, "a", INTENT_UPDATE, &file, &err),
                  SUBTX_CANCELLED);
    assert_status(subtx_transaction_commit(transaction, &err), SUBTX_CANCELLED);
    assert_ok(subtx_transaction_attach(transaction, NULL, &err));
    assert_ok(subtx_transaction_rollback(transaction, NULL, &err));
    assert_ok(subtx_transaction_rollback(transaction, "again", &err));
    AUTO_REPORT report = NULL;
    assert_ok(subtx_history_find(journal, "last", &report, &err));
    assert_int_equal(report->outcome, SUBTX_OUTCOME_ROLLED_BACK);
    assert_string_equal(report->reason, "failed");
}

static void no_level_can_end_that_is_not_open(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    project_do(transaction, "write a new");
    assert_status(subtx_transaction_retract(transaction, &err), SUBTX_INVALID);
    assert_file("a", "new");
    assert_ok(subtx_transaction_nest(transaction, NULL, &err));
    assert_ok(subtx_transaction_rollback(transaction, "", &err));
    assert_status(subtx_transaction_retract(transaction, &err), SUBTX_INVALID);
    assert_status(subtx_transaction_absorb(transaction, &err), SUBTX_INVALID);
}

static void a_malformed_change_after_the_commit_takes_nothing_back(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = project_begin(journal, ".");
    assert_ok(project_try_queue(transaction, "write a new", &err));
    assert_ok(subtx_transaction_commit(transaction, &err));
    assert_status(subtx_transaction_queue(transaction, &(struct subtx_change){0}, &err),
                  SUBTX_INVALID);
    assert_file("a", "new");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_malformed_rule_is_refused_and_grants_nothing),
        fixture_test(a_rule_that_goes_through_a_link_covers_the_real_path),
        fixture_test(paths_in_braces_are_claimed_and_guarded_like_any_other),
        fixture_test(an_id_that_could_be_mistaken_for_something_else_is_refused),
        fixture_test(options_without_their_size_are_refused),
        fixture_test(a_long_description_is_cut_between_characters),
        fixture_test(a_failure_after_the_intent_is_stored_gets_an_outcome),
        fixture_test(no_level_can_end_that_is_not_open),
        fixture_test(a_malformed_change_after_the_commit_takes_nothing_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
