/*
 * LMDB's reads and writes fail, each place in turn: a read as on a garbled page, a write as when
 * memory runs out. A failure must be reported as such and never taken for "no such record", and
 * once the store works again the tree must be whole.
 */
#include "tests/support/test.h"

#include "journal/interface/project.h"
#include "journal/store/blob.h"
#include "tests/support/project.h"
#include "tests/support/sites.h"

#include <dlfcn.h>
#include <errno.h>
#include <lmdb.h>
#include <subtx/recover.h>

#define WORK "write a 1\n2\n3\n4\nours\n; delete b; move d n/d; write n/d/x new; link l a"

/* The faults */

static struct {
    pid_t process; /* 0 while nothing is counted */
    size_t calls;
    size_t failing; /* counted from 1; 0 in the run that chooses the trials */
    size_t trials[1 << 14];
    size_t trial_count;
} faults;

static bool fails(void)
{
    if (faults.process != getpid())
        return false;
    faults.calls++;
    if (faults.failing == 0 && (sites_are_new() || test_rounds(0, 1))) {
        assert_true(faults.trial_count < COUNT_OF(faults.trials));
        faults.trials[faults.trial_count++] = faults.calls;
    }
    return faults.calls == faults.failing;
}

/* Defines a function of LMDB's, which this program's journal then calls instead. */
#define INTERPOSE(name, parameters, arguments, failure) \
    int name parameters                                 \
    {                                                   \
        static __typeof__(name) *real;                  \
        if (!real)                                      \
            *(void **)&real = dlsym(RTLD_NEXT, #name);  \
        return fails() ? (failure) : real arguments;    \
    }

/* clang-format off */
INTERPOSE(mdb_cursor_get, (MDB_cursor *cursor, MDB_val *key, MDB_val *data, MDB_cursor_op op),
          (cursor, key, data, op), MDB_CORRUPTED)
INTERPOSE(mdb_put, (MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data, unsigned flags),
          (txn, dbi, key, data, flags), ENOMEM)
INTERPOSE(mdb_del, (MDB_txn *txn, MDB_dbi dbi, MDB_val *key, MDB_val *data),
          (txn, dbi, key, data), ENOMEM)
INTERPOSE(mdb_dbi_open, (MDB_txn *txn, const char *name, unsigned flags, MDB_dbi *dbi),
          (txn, name, flags, dbi), MDB_BAD_TXN)
INTERPOSE(mdb_cursor_open, (MDB_txn *txn, MDB_dbi dbi, MDB_cursor **cursor),
          (txn, dbi, cursor), ENOMEM)
INTERPOSE(mdb_env_set_mapsize, (MDB_env *env, size_t size), (env, size), ENOMEM)
/* clang-format on */

/* All that a scenario was told, to compare with a run in which nothing failed. */
static struct buffer told;

static bool tell_report(void *context, const struct subtx_report *report)
{
    (void)context;
    buffer_printf(&told, "%d: %zu %zu %zu %zu; ", report->outcome, report->written.count,
                  report->deleted.count, report->moved.count, report->unrecovered.count);
    return true;
}

/* Where scenarios start */

static void make_project(void)
{
    write_file("a", "1\n2\n3\n4\n5\n");
    write_file("b", "b\n");
    write_file("d/x", "x\n");
}

static void after_a_commit(void)
{
    make_project();
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "job", WORK);
    write_file("a", "theirs\n2\n3\n4\nours\n");
}

static void after_an_undo(void)
{
    struct subtx_error err;
    after_a_commit();
    AUTO_JOURNAL journal = project_open();
    assert_ok(project_undo(journal, "job", &err));
}

static void after_a_dry_run_of_an_undo(void)
{
    struct subtx_error err;
    after_a_commit();
    AUTO_JOURNAL journal = project_open();
    AUTO_TRANSACTION transaction = NULL;
    assert_ok(subtx_history_undo(journal, NULL, NULL, &transaction, &err));
    assert_ok(subtx_transaction_rollback(transaction, "dry_run", &err));
}

static void after_a_large_commit(void)
{
    static const char large[BLOB_INLINE_BYTES + 1];
    write_bytes("large", (struct bytes){large, sizeof large});
    after_a_commit();
    AUTO_JOURNAL journal = project_open();
    project_commit(journal, "large", "delete large");
}

static void after_a_crash(void)
{
    make_project();
    project_crash("job", WORK);
}

static void after_a_crash_and_edits(void)
{
    after_a_crash();
    write_file("a", "theirs\n2\n3\n4\nours\n");
    write_file("b", "theirs\n");
}

/* What they do */

static enum subtx_status work(struct subtx_journal *journal, struct subtx_transaction **begun,
                              struct subtx_error *err)
{
    TRY(project_try_begin(journal, "{a,b,d,n}", NULL, begun, err));
    TRY(project_try_queue(*begun, "write a new", err));
    TRY(project_try_queue(*begun, "delete b", err));
    TRY(project_try_queue(*begun, "move d n/d", err));
    TRY(subtx_transaction_nest(*begun, NULL, err));
    TRY(project_try(*begun, "write n/d/x taken back", err));
    return subtx_transaction_retract(*begun, err);
}

static enum subtx_status commit(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(work(journal, &transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status roll_back(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(work(journal, &transaction, err));
    return subtx_transaction_rollback(transaction, "failed", err);
}

static enum subtx_status undo(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(subtx_history_undo(journal, NULL, NULL, &transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status redo(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    TRY(subtx_history_redo(journal, NULL, NULL, &transaction, err));
    return subtx_transaction_commit(transaction, err);
}

static enum subtx_status recover_with(struct subtx_journal *journal,
                                      struct subtx_recover_options options, struct subtx_error *err)
{
    struct subtx_recovery *recovery = NULL;
    options.size = sizeof options;
    TRY(subtx_recover(journal, &options, &recovery, err));
    bool waits = recovery->retained.count > 0 && !(options.flags & SUBTX_RECOVER_DRY_RUN);
    buffer_printf(&told, "%zu %zu %zu %zu; ", recovery->kept.count, recovery->merged.count,
                  recovery->unrecovered.count, recovery->left_alone.count);
    subtx_recovery_free(recovery);
    /* A rollback that stops is no failure of the pass; it is reported as retained. */
    return waits ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status recover(struct subtx_journal *journal, struct subtx_error *err)
{
    return recover_with(journal, (struct subtx_recover_options){0}, err);
}

static enum subtx_choice choose(void *context, const struct subtx_question *question)
{
    (void)context;
    buffer_printf(&told, "%s? %s%s", question->path, question->own_patch, question->other_patch);
    return strcmp(question->path, "a") == 0 ? SUBTX_CHOICE_MERGE : SUBTX_CHOICE_KEEP;
}

static enum subtx_status answer(struct subtx_journal *journal, struct subtx_error *err)
{
    return recover_with(journal, (struct subtx_recover_options){.ask = choose}, err);
}

static enum subtx_status keep(struct subtx_journal *journal, struct subtx_error *err)
{
    enum subtx_status status =
        recover_with(journal, (struct subtx_recover_options){.keep_id = "job"}, err);
    return status == SUBTX_INVALID && strcmp(err->code, "not_crashed") == 0 ? SUBTX_OK : status;
}

static enum subtx_status look_at_crash(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    struct list projects = {0};
    TRY(journal_active(journal, &arena, &active, err));
    TRY(journal_survey(NULL, &arena, &projects, err));
    assert_int_equal(projects.count, 1);
    const struct project_status *project = projects.items[0];
    if (project->problem)
        return error_memory(err);
    buffer_printf(&told, "%zu %zu; ", active.count, project->active.count);
    return recover_with(journal, (struct subtx_recover_options){.flags = SUBTX_RECOVER_DRY_RUN},
                        err);
}

static enum subtx_status read_history(struct subtx_journal *journal, struct subtx_error *err)
{
    static const char *const ids[] = {"last", "jo"};
    TRY(subtx_history_list(journal, tell_report, NULL, err));
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        AUTO_REPORT report = NULL;
        TRY(subtx_history_find(journal, ids[i], &report, err));
        tell_report(NULL, report);
    }
    struct sink sink = sink_to_buffer(&told);
    return history_diff(journal, "job", NULL, &sink, err);
}

static enum subtx_status prune(struct subtx_journal *journal, struct subtx_error *err)
{
    struct pruning pruning = {.everything = true};
    TRY(history_prune(journal, &pruning, err));
    assert_int_equal(pruning.kept, 0);
    return SUBTX_OK;
}

/* It waits for a claim, takes the dead holder's work back, and goes on. */
static enum subtx_status take_over(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.wait_claims_ms = 60000};
    enum subtx_status status = project_try_begin(journal, "a", &options, &transaction, err);
    return status == SUBTX_CLAIMED ? error_memory(err) : status;
}

/* The sweep */

typedef enum subtx_status action(struct subtx_journal *journal, struct subtx_error *err);

struct scenario {
    void (*prepare)(void);
    action *act;
    action *cure; /* run on a sound store after a failure */
    bool resumes; /* the cure leads to where success would have; otherwise back to the start */
};

struct success {
    struct snapshot tree;
    char *told;
};

static enum subtx_status open_and(action *act, struct subtx_error *err)
{
    AUTO_JOURNAL journal = NULL;
    struct subtx_journal_options options = {.size = sizeof options, .root = "."};
    TRY(subtx_journal_open(&options, &journal, err));
    return act(journal, err);
}

static void try_failing(const struct scenario *scenario, size_t call, struct success *success)
{
    struct subtx_error err = {0};
    struct fixture *fixture = fixture_new();
    scenario->prepare();
    AUTO(snapshot_release) struct snapshot start = snapshot_take(".");

    faults.calls = 0;
    faults.failing = call;
    faults.process = getpid();
    enum subtx_status status = open_and(scenario->act, &err);
    faults.process = 0;
    if (call == 0) {
        assert_ok(status);
        *success = (struct success){snapshot_take("."), strdup(buffer_text(&told))};
    }

    if (status == SUBTX_OK) {
        assert_string_equal(buffer_text(&told), success->told);
        assert_tree(".", &success->tree);
    } else if (status != SUBTX_DAMAGED) {
        assert_error(status, SUBTX_IO, "out_of_memory");
    }
    assert_ok(open_and(scenario->cure, &err));
    assert_tree(".", status == SUBTX_OK || scenario->resumes ? &success->tree : &start);
    buffer_release(&told);
    fixture_free(fixture);
}

static void sweep(void **state)
{
    const struct scenario *scenario = *state;
    struct success success = {0};
    faults.trial_count = 0;
    try_failing(scenario, 0, &success);
    print_message("%zu runs over %zu calls\n", faults.trial_count, faults.calls);
    assert_true(faults.trial_count > 0);
    for (size_t i = 0; i < faults.trial_count; i++)
        try_failing(scenario, faults.trials[i], &success);
    faults.failing = 0;
    snapshot_release(&success.tree);
    free(success.told);
}

static int name_the_failure(void **state)
{
    (void)state;
    faults.process = 0;
    buffer_release(&told);
    if (faults.failing > 0)
        print_error("call %zu failed\n", faults.failing);
    return 0;
}

/* clang-format off */
#define SWEEP(name, ...) {#name, sweep, NULL, name_the_failure, &(struct scenario){__VA_ARGS__}}
/* clang-format on */

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        SWEEP(a_commit_is_whole_or_absent, make_project, commit, recover, false),
        SWEEP(a_rollback_is_finished_later, make_project, roll_back, recover, false),
        SWEEP(an_undo_is_whole_or_absent, after_a_commit, undo, recover, false),
        SWEEP(a_redo_is_whole_or_absent, after_an_undo, redo, recover, false),
        SWEEP(so_is_that_of_a_dry_run, after_a_dry_run_of_an_undo, redo, recover, false),
        SWEEP(recovery_resumes, after_a_crash, recover, recover, true),
        SWEEP(answers_resume, after_a_crash_and_edits, answer, answer, true),
        SWEEP(keeping_resumes, after_a_crash, keep, keep, true),
        SWEEP(a_dead_holders_work_still_goes_back, after_a_crash, take_over, recover, true),
        SWEEP(looking_changes_nothing, after_a_crash_and_edits, look_at_crash, look_at_crash,
              false),
        SWEEP(history_is_told_whole_or_not_at_all, after_a_commit, read_history, recover, false),
        SWEEP(pruning_resumes, after_a_large_commit, prune, prune, true),
    };
    fixture_prefer_memory();
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
