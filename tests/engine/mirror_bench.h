/* mirror_bench.h: a draft with a mirror, whose commands are shell lines run with no fence. */
#ifndef TESTS_ENGINE_MIRROR_BENCH_H
#define TESTS_ENGINE_MIRROR_BENCH_H

#include "engine/workspace/workspace.h"
#include "tests/support/project.h"
#include "tests/support/test.h"

struct bench {
    struct subtx_journal *journal;
    struct subtx_transaction *transaction;
    struct workspace *workspace;
    struct project_view view;
    struct workspace_report report;
    struct copy_hooks hooks;
};

#define AUTO_BENCH AUTO(bench_release) struct bench

static inline void bench_release(struct bench *bench)
{
    workspace_report_release(&bench->report);
    workspace_close(bench->workspace);
    subtx_transaction_close(bench->transaction);
    subtx_journal_close(bench->journal);
    *bench = (struct bench){0};
}

static inline struct bench begin_guarded(enum subtx_guard guard)
{
    struct subtx_error err;
    struct bench bench = {.journal = project_open()};
    struct subtx_transaction_options options = {
        .mode = SUBTX_MODE_DRAFT, .on_conflict = SUBTX_ON_CONFLICT_MERGE, .guard = guard};
    assert_ok(project_try_begin(bench.journal, "**", &options, &bench.transaction, &err));
    assert_ok(workspace_open(bench.transaction, VIEW_MIRROR, (struct folder_handle){-1, NULL},
                             &bench.workspace, &err));
    return bench;
}

static inline struct bench begin(void)
{
    return begin_guarded(SUBTX_GUARD_NONE);
}

static inline enum subtx_status prepare(struct bench *bench, enum workspace_use use,
                                        struct subtx_error *err)
{
    struct list scratch = {(void *[]){"out"}, 1, 1};
    return workspace_prepare(bench->workspace, use, IGNORED_WORK_IF_NAMED, &scratch, bench->hooks,
                             &bench->view, err);
}

static inline void start(struct bench *bench, enum workspace_use use, const char *line)
{
    struct subtx_error err;
    assert_ok(prepare(bench, use, &err));
    if (run_shell("cd '%s' && %s", bench->view.mirror, line) != 0)
        fail_test("failed in the mirror: %s", line);
    workspace_confirm_end(bench->workspace);
}

static inline enum subtx_status finish(struct bench *bench, struct subtx_error *err)
{
    workspace_report_release(&bench->report);
    bench->report = (struct workspace_report){0};
    enum subtx_status status = workspace_collect(bench->workspace, &bench->report, err);
    if (status == SUBTX_OK)
        status = workspace_add(bench->workspace, &bench->report, err);
    workspace_reset(bench->workspace, status == SUBTX_OK ? SCRATCH_KEEP_ALL : SCRATCH_DROP_NEW);
    return status;
}

static inline void run(struct bench *bench, const char *line)
{
    struct subtx_error err;
    start(bench, WORKSPACE_WORK, line);
    assert_ok(finish(bench, &err));
}

static inline void commit(struct bench *bench)
{
    struct subtx_error err;
    workspace_close(take_pointer(&bench->workspace));
    assert_ok(subtx_transaction_commit(bench->transaction, &err));
    bench_release(bench);
}

static inline void run_alone(const char *line)
{
    struct bench bench = begin();
    run(&bench, line);
    commit(&bench);
}

static inline bool store_holds(const struct fixture *fixture, const char *text)
{
    return run_shell("grep -rqs %s '%s'/*/mirrors '%s'/*/*/mirrors", text, fixture->home,
                     fixture->home) == 0;
}

#endif
