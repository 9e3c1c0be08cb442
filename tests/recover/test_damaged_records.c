/*
 * Each record of a store is dropped or garbled in turn, under a sound checksum, as by a fault in
 * some other release. Whatever is done next either works or names the damage, and puts no byte in
 * the project that was not there before or after the work.
 */
#include "tests/support/test.h"

#include "journal/interface/project.h"
#include "journal/transaction/transaction.h"
#include "tests/support/project.h"

#include <subtx/recover.h>

struct damage {
    size_t index; /* among all records but the database's own */
    bool drops;
    char table; /* of the record that was found, or 0 */
};

static enum subtx_status do_damage(struct records *records, void *context, struct subtx_error *err)
{
    struct damage *damage = context;
    struct scan scan = {0};
    for (size_t index = 0; records_next(records, &scan, err);) {
        if (scan.key.data[0] == 0 || index++ < damage->index)
            continue;
        damage->table = scan.key.data[0];
        return damage->drops ? records_delete(records, &scan.key, err)
                             : records_put(records, &scan.key, LITERAL("\xff"), err);
    }
    return scan.status;
}

static char *make_damaged_store(struct damage *damage)
{
    struct subtx_error err;
    write_file("done", "old");
    write_file("crashed", "old");
    {
        AUTO_JOURNAL journal = project_open();
        project_commit(journal, "done", "write done committed");
    }
    project_crash("crashed", "write crashed unfinished");
    AUTO_JOURNAL journal = project_open();
    assert_ok(database_write(journal->store.database, do_damage, damage, &err));
    return text_format("%s", subtx_journal_store(journal));
}

static bool holds(const char *path, const char *text)
{
    AUTO(buffer_release) struct buffer content = read_file(path);
    return bytes_equal(buffer_bytes(&content), bytes_of(text));
}

static void assert_named(enum subtx_status status, const struct subtx_error *err)
{
    if (status != SUBTX_OK && status != SUBTX_DAMAGED && status != SUBTX_NOT_FOUND)
        fail_test("damage was reported as %s: %s", err->code, err->message);
}

static bool go_on(void *context, const struct subtx_report *report)
{
    (void)context;
    return report != NULL;
}

static void read_history(struct subtx_journal *journal)
{
    struct subtx_error err;
    AUTO_REPORT report = NULL;
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_named(subtx_history_list(journal, go_on, NULL, &err), &err);
    assert_named(subtx_history_find(journal, "last", &report, &err), &err);
    enum subtx_status status = history_diff(journal, "done", NULL, &sink, &err);
    assert_named(status, &err);
    if (status == SUBTX_OK)
        assert_contains(buffer_text(&patch), "+committed");
}

static void recover(struct subtx_journal *journal)
{
    struct subtx_error err;
    struct subtx_recovery *recovery = NULL;
    enum subtx_status status = subtx_recover(journal, NULL, &recovery, &err);
    assert_named(status, &err);
    bool finished = status == SUBTX_OK && recovery->retained.count == 0;
    subtx_recovery_free(recovery);
    assert_true(holds("crashed", "old") || (!finished && holds("crashed", "unfinished")));
}

static void undo(struct subtx_journal *journal)
{
    struct subtx_error err;
    enum subtx_status status = SUBTX_OK;
    {
        AUTO_TRANSACTION transaction = NULL;
        status = subtx_history_undo(journal, "done", NULL, &transaction, &err);
        if (status == SUBTX_OK)
            status = subtx_transaction_commit(transaction, &err);
    }
    assert_named(status, &err);
    assert_file("done", status == SUBTX_OK ? "old" : "committed");
}

/* False once there is no such record. */
static bool try_damage(struct damage *damage)
{
    struct subtx_error err;
    struct fixture *fixture = fixture_new();
    AUTO_FREE char *store = make_damaged_store(damage);
    struct audit audit;
    enum subtx_status verdict = store_audit(store, &audit, &err);
    if (!damage->table)
        assert_ok(verdict);
    else if (strchr("EIST", damage->table))
        assert_status(verdict, SUBTX_DAMAGED);
    {
        AUTO_JOURNAL journal = project_open();
        read_history(journal);
        recover(journal);
        undo(journal);
        assert_named(history_prune(journal, &(struct pruning){.everything = true}, &err), &err);
    }
    fixture_free(fixture);
    return damage->table != 0;
}

static struct damage current;

static void sweep(bool drops)
{
    size_t index = 0;
    do
        current = (struct damage){.index = index++, .drops = drops};
    while (try_damage(&current));
    assert_true(index > 20);
}

static void a_lost_record_is_never_taken_for_work_that_was_not_done(void **state)
{
    (void)state;
    sweep(true);
}

static void a_malformed_record_is_never_acted_on(void **state)
{
    (void)state;
    sweep(false);
}

static int name_the_damage(void **state)
{
    (void)state;
    if (current.table)
        print_error("record %zu, of table %c, was damaged\n", current.index, current.table);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_lost_record_is_never_taken_for_work_that_was_not_done,
                                  name_the_damage),
        cmocka_unit_test_teardown(a_malformed_record_is_never_acted_on, name_the_damage),
    };
    fixture_prefer_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
