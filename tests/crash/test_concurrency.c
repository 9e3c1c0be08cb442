/* One process is stopped at each call while another runs up against it; then it dies or goes on. */
#include "tests/crash/rig/suite.h"

#include "journal/interface/project.h"
#include "journal/records/lock.h"
#include "tests/support/project.h"

static bool has_committed(const char *id)
{
    struct subtx_error err;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    assert_ok(script_open_journal(0, &journal, &err));
    return subtx_history_find(journal, id, &report, &err) == SUBTX_OK &&
           report->outcome == SUBTX_OUTCOME_COMMITTED;
}

/* The other process starts as the program does, with a recovery, and then commits a file. */
static void run_beside(const struct scene *scene, size_t call, bool kills)
{
    static const char *const acts[] = {"recover; write other new; commit", NULL};
    struct script script = {acts, 's', .progress = scene->progress + 1};
    struct tracee *first = suite_stop_at(scene, call);
    if (first->ended)
        return;
    struct tracee *second = tracee_start(script_run, &script);
    tracee_release(second);
    if (kills)
        tracee_kill(first);
    else if (tracee_finish(first) != 0)
        fail_test("paused at call %zu, it failed: %s", call, scene->progress->err.message);
    if (tracee_finish(second) != 0)
        fail_test("beside one stopped at call %zu: %s", call, script.progress->err.message);

    if (!has_committed("s0"))
        fail_test("a commit was lost beside a process stopped at call %zu", call);
    assert_system(unlink("other") == 0);
    assert_recovers(scene, "%s at call %zu beside another process", kills ? "killed" : "paused",
                    call);
}

static void a_process_that_dies_costs_another_no_commit(void **state)
{
    static const char *const names[] = {"new store", "commit", "rollback"};
    struct suite *suite = *state;
    size_t trials = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(scene_release)
        struct scene scene = scene_open(suite->fixture, scenario_named(names[i]));
        size_t calls = suite_count_calls(&scene);
        for (size_t call = 1; call <= calls; call++)
            /* The first calls are inside the opening of the store, and are always tried. */
            for (int kills = 0; kills < 2; kills++)
                if ((i == 1 && call <= 4) || suite_takes(suite, 6)) {
                    run_beside(&scene, call, kills);
                    trials++;
                }
    }
    print_message("%zu meetings of two transactions\n", trials);
}

static void two_recoveries_at_once_do_the_work_once(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, scenario_named("recovery"));
    size_t calls = suite_count_calls(&scene);
    size_t trials = 0;
    for (size_t trial = 0; trial < 2 * calls; trial++) {
        struct tracee *first = suite_takes(suite, 4) ? suite_stop_at(&scene, 1 + trial / 2) : NULL;
        if (!first || first->ended)
            continue;
        struct tracee *second = scene_start_recovery(&scene);
        tracee_release(second);
        if (trial % 2)
            tracee_kill(first);
        else
            assert_int_equal(tracee_finish(first), 0);
        assert_int_equal(tracee_finish(second), 0);

        /* One that returns has left nothing for a third to do. */
        assert_tree(".", &scene.milestones[1].tree);
        assert_recovers(&scene, "with a second recovery at call %zu", 1 + trial / 2);
        trials++;
    }
    print_message("%zu meetings of two recoveries\n", trials);
}

/* Beside a process that stays stopped */

static bool defers_ctrl_z(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/status", pid);
    AUTO(buffer_release) struct buffer status = read_file(path);
    const char *mask = strstr(buffer_text(&status), "SigBlk:");
    assert_non_null(mask);
    return strtoull(mask + strlen("SigBlk:"), NULL, 16) >> (SIGTSTP - 1) & 1;
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static void assert_names(enum subtx_status status, const struct subtx_error *err, pid_t pid)
{
    assert_int_not_equal(status, SUBTX_OK);
    assert_string_equal(err->code, "store_busy");
    AUTO_FREE char *name = text_format("process %d", pid);
    assert_contains(err->message, name);
}

static void read_everything(struct subtx_journal *journal)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer patch = {0};
    struct list active = {0};
    struct sink sink = sink_to_buffer(&patch);
    assert_ok(journal_active(journal, &arena, &active, &err));
    assert_ok(history_diff(journal, "p0", NULL, &sink, &err));
    assert_contains(buffer_text(&patch), "+new");
}

/* The kinds of lock that the stopped process held, as bits. */
static unsigned work_beside(struct subtx_journal *journal, pid_t pid)
{
    unsigned held = 0;
    for (enum lock_kind kind = 0; kind <= LOCK_UPKEEP; kind++)
        held |= (unsigned)lock_is_taken(journal_store_fd(journal), kind) << kind;
    assert_true(held == 0 || defers_ctrl_z(pid));
    read_everything(journal);

    struct subtx_error err;
    AUTO_TRANSACTION transaction = NULL;
    struct subtx_transaction_options options = {.cancelled = held ? always : NULL};
    enum subtx_status status = project_try_begin(journal, "other", &options, &transaction, &err);
    if (held & 1U << LOCK_WRITING)
        assert_names(status, &err, pid);
    else
        assert_ok(status);

    struct subtx_recovery *recovery = NULL;
    struct subtx_recover_options recovering = {
        .size = sizeof recovering, .flags = SUBTX_RECOVER_DRY_RUN, .cancelled = always};
    status = subtx_recover(journal, &recovering, &recovery, &err);
    subtx_recovery_free(recovery);
    if (held & 1U << LOCK_UPKEEP)
        assert_names(status, &err, pid);
    else
        assert_ok(status);
    return held;
}

static void a_process_stopped_at_any_call_hangs_nobody(void **state)
{
    static const char *const names[] = {"undo", "recovery"};
    struct suite *suite = *state;
    unsigned met = 0;
    size_t stops = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(scene_release)
        struct scene scene = scene_open(suite->fixture, scenario_named(names[i]));
        scene.watch = WATCH_LOOKS_TOO;
        scene_reset(&scene);
        struct tracee *tracee = scene_start(&scene);
        AUTO_JOURNAL journal = project_open();
        for (; tracee_next(tracee); stops++)
            if (!(met & 1U << LOCK_UPKEEP) || suite_takes(suite, 8))
                met |= work_beside(journal, tracee->pid);
        if (tracee_finish(tracee) != 0)
            fail_test("the stopped process failed: %s", scene.progress->err.message);
        assert_tree(".", &scene.milestones[1].tree);
    }
    assert_int_equal(met, 1U << LOCK_OPENING | 1U << LOCK_WRITING | 1U << LOCK_UPKEEP);
    print_message("%zu stops\n", stops);
}

static void whoever_cannot_open_the_store_names_who_is_opening_it(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, scenario_named("undo"));
    scene.watch = WATCH_LOOKS_TOO;
    scene_reset(&scene);
    struct tracee *tracee = scene_start(&scene);
    struct subtx_error err;
    enum subtx_status status = SUBTX_OK;
    while (status == SUBTX_OK && tracee_next(tracee)) {
        AUTO_JOURNAL journal = NULL;
        status = script_open_journal(0, &journal, &err);
    }
    assert_names(status, &err, tracee->pid);
    assert_int_equal(tracee_finish(tracee), 0);
}

/* The commit is on the disk, and LMDB has not yet told its readers. */
static void a_commit_is_read_though_its_writer_died_at_once(void **state)
{
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, scenario_named("commit"));
    scene_reset(&scene);
    size_t syncs = 0;
    for (struct tracee *tracee = scene_start(&scene); tracee_next(tracee);)
        syncs += tracee->call.kind->effect == EFFECT_SYNC_DATA;

    scene_reset(&scene);
    struct tracee *tracee = scene_start(&scene);
    /* Whoever opened the store alone would find the commit anyway. */
    AUTO_JOURNAL bystander = project_open();
    assert_non_null(bystander);
    while (syncs > 0 && tracee_next(tracee))
        syncs -= tracee->call.kind->effect == EFFECT_SYNC_DATA;
    assert_true(tracee_next(tracee) && tracee_perform(tracee) > 0);
    assert_false(has_committed("t0"));
    tracee_kill(tracee);
    assert_true(has_committed("t0"));
}

/* Beside pruning */

enum reading {
    READING_DIFF,
    READING_UNDO,
    READING_REDO,
    READING_COUNT,
};

/* 0 if it worked, 1 if the transaction was gone. */
static int read_history(const void *context)
{
    enum reading reading = *(const enum reading *)context;
    struct subtx_error err;
    AUTO_JOURNAL journal = project_open();
    AUTO(buffer_release) struct buffer patch = {0};
    struct sink sink = sink_to_buffer(&patch);
    enum subtx_status status = reading == READING_DIFF
                                   ? history_diff(journal, "p1", NULL, &sink, &err)
                               : reading == READING_UNDO ? project_undo(journal, "p1", &err)
                                                         : project_redo(journal, "p2", &err);
    if (status != SUBTX_OK && strcmp(err.code, "unknown_transaction") != 0)
        fail_test("%s: %s", err.code, err.message);
    return status != SUBTX_OK;
}

static void pruning_at_any_call_of_a_reader_is_not_taken_for_damage(void **state)
{
    static const struct scenario scenario = {
        .name = "history",
        .prelude = {"large c one; commit", "write a new, delete c; commit", "write b new; rollback",
                    "append a theirs; append b theirs"},
        .acts = {"open"},
    };
    struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
    for (enum reading reading = 0; reading < READING_COUNT; reading++) {
        size_t endings[2] = {0};
        for (size_t call = 1;; call += 1 + random_below(&suite->random, suite_odds(4))) {
            scene_reset(&scene);
            struct tracee *reader = tracee_start_watching(WATCH_LOOKS_TOO, read_history, &reading);
            AUTO_JOURNAL journal = project_open();
            bool stopped = tracee_skip_to(reader, call);
            while (stopped && lock_is_taken(journal_store_fd(journal), LOCK_WRITING))
                stopped = tracee_next(reader);
            struct subtx_error err;
            assert_ok(history_prune(journal, &(struct pruning){.everything = true}, &err));
            int ending = tracee_finish(reader);
            assert_in_range(ending, 0, 1);
            /* Past the start of an undo or a redo, pruning spares its target. */
            if (++endings[ending] > 3 && ending == 0)
                break;
        }
        assert_true(endings[1] > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crash_test(a_process_that_dies_costs_another_no_commit),
        crash_test(two_recoveries_at_once_do_the_work_once),
        crash_test(a_process_stopped_at_any_call_hangs_nobody),
        crash_test(whoever_cannot_open_the_store_names_who_is_opening_it),
        crash_test(a_commit_is_read_though_its_writer_died_at_once),
        crash_test(pruning_at_any_call_of_a_reader_is_not_taken_for_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
