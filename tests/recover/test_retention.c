/* Pruning by age. Time passes by moving the stored times back. */
#include "journal/base/codec.h"
#include "journal/interface/project.h"
#include "journal/transaction/transaction.h"
#include "recover/recovery.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

static enum subtx_status move_times_back(struct records *records, void *days,
                                         struct subtx_error *err)
{
    int64_t span_ms = *(const int64_t *)days * 24 * 60 * 60 * 1000;
    AUTO(arena_release) struct arena arena = {0};
    struct scan headers = {.prefix = key_of(TABLE_HEADERS)};
    while (records_next(records, &headers, err)) {
        struct header header;
        assert_true(header_decode(headers.value, &arena, &header));
        header.updated_ms -= span_ms;
        TRY(header_put(records, &header, err));
    }
    struct scan ended = {.prefix = key_of(TABLE_ENDED)};
    while (records_next(records, &ended, err)) {
        struct decoder decoder = {.rest = ended.value};
        AUTO(buffer_release) struct buffer record = {0};
        encode_number(&record, decode_number(&decoder));
        encode_number(&record, decode_number(&decoder) - (uint64_t)span_ms);
        TRY(records_put_buffer(records, &ended.key, &record, err));
    }
    return SUBTX_OK;
}

static void let_days_pass(struct subtx_journal *journal, int64_t days)
{
    struct subtx_error err;
    assert_ok(database_write(journal->store.database, move_times_back, &days, &err));
}

static bool is_in_history(struct subtx_journal *journal, const char *id)
{
    struct subtx_error err;
    AUTO_REPORT report = NULL;
    return subtx_history_find(journal, id, &report, &err) == SUBTX_OK;
}

static void history_lasts_thirty_days_and_the_last_transaction_for_good(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "first", "write a shared");
    let_days_pass(journal, 29);
    project_commit(journal, "second", "write b shared");
    assert_true(is_in_history(journal, "first"));
    let_days_pass(journal, 1);
    project_commit(journal, "third", "delete b");
    assert_false(is_in_history(journal, "first"));
    assert_true(is_in_history(journal, "second"));

    let_days_pass(journal, 100);
    struct pruning pruning = {0};
    assert_ok(history_prune(journal, &pruning, &err));
    assert_int_equal(pruning.removed, 1);
    assert_ok(project_undo(journal, "third", &err));
    assert_file("b", "shared");
}

static void work_that_crashed_long_ago_can_still_be_redone_after_its_recovery(void **state)
{
    (void)state;
    struct subtx_error err;
    project_crash("job", "write a work");
    AUTO_JOURNAL journal = project_open();
    let_days_pass(journal, 100);
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    project_commit(journal, "next", "write b other");
    assert_ok(project_redo(journal, "job", &err));
    assert_file("a", "work");
}

static void age_alone_never_takes_a_deleted_file_or_work_that_did_not_land(void **state)
{
    (void)state;
    struct subtx_error err;
    write_file("only", "copy");
    project_crash("unlanded", "write a work");
    AUTO_JOURNAL journal = project_open();
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    assert_ok(subtx_recover(journal, NULL, &recovery, &err));
    project_commit(journal, "deletion", "delete only");
    project_commit(journal, "edit", "write b one");
    let_days_pass(journal, 100);
    project_commit(journal, "next", "write b two");
    assert_false(is_in_history(journal, "edit"));
    assert_ok(project_undo(journal, "deletion", &err));
    assert_ok(project_redo(journal, "unlanded", &err));
    assert_file("only", "copy");
    assert_file("a", "work");
}

static void what_age_spares_goes_when_that_is_asked_for(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "made", "write a one; write b two");
    project_commit(journal, "first", "delete a");
    let_days_pass(journal, 50);
    project_commit(journal, "second", "delete b");
    let_days_pass(journal, 50);
    project_commit(journal, "next", "write c one");
    assert_true(is_in_history(journal, "first"));

    AUTO_JOURNAL limited = NULL;
    struct subtx_journal_options options = {
        .size = sizeof options, .root = ".", .history_days = 60};
    assert_ok(subtx_journal_open(&options, &limited, &err));
    project_commit(limited, "later", "write c two");
    assert_false(is_in_history(journal, "first"));
    assert_true(is_in_history(journal, "second"));
    assert_ok(history_prune(journal, &(struct pruning){0}, &err));
    assert_false(is_in_history(journal, "second"));
}

/* Only the count of stored bytes is large here. test_store_size.py stores that many. */
static enum subtx_status count_a_terabyte(struct records *records, void *context,
                                          struct subtx_error *err)
{
    (void)context;
    return counter_add(records, COUNTER_BYTES, INT64_C(1) << 40, NULL, err);
}

static void no_size_is_too_much_unless_a_limit_is_set(void **state)
{
    (void)state;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "first", "write a one");
    assert_ok(database_write(journal->store.database, count_a_terabyte, NULL, &err));
    project_commit(journal, "second", "write b two");
    assert_ok(history_prune(journal, &(struct pruning){0}, &err));
    assert_true(is_in_history(journal, "first"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(history_lasts_thirty_days_and_the_last_transaction_for_good),
        fixture_test(work_that_crashed_long_ago_can_still_be_redone_after_its_recovery),
        fixture_test(age_alone_never_takes_a_deleted_file_or_work_that_did_not_land),
        fixture_test(what_age_spares_goes_when_that_is_asked_for),
        fixture_test(no_size_is_too_much_unless_a_limit_is_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
