/* runner.c: a request's way from its open transaction to its result. */
#include "engine/request/runner.h"

#include "engine/agent/prompt.h"
#include "engine/agent/scope_json.h"
#include "engine/hooks/recorder.h"
#include "engine/request/apply.h"
#include "engine/request/child_work.h"
#include "engine/request/events.h"
#include "engine/request/exec_in.h"
#include "engine/request/review.h"
#include "engine/request/verify.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"
#include "journal/os/clock.h"

struct runner {
    struct work work;
    struct shell shell;
};

/* Begins the request, unless there is an `id` to go on with. */
static enum subtx_status open_or_resume(const struct request *request, const char *id,
                                        const struct run_hooks *hooks, struct runner **runner,
                                        struct subtx_error *err)
{
    AUTO(runner_close_pointer) struct runner *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->work =
        (struct work){request, .hooks = hooks ? *hooks : (struct run_hooks){0}, .events_fd = -1};
    TRY(id ? opening_resume(&made->work, id, err) : opening_begin(&made->work, err));
    made->shell = (struct shell){&made->work, .sandbox = {.transaction = made->work.transaction}};
    *runner = !id || made->work.transaction ? take_pointer(&made) : NULL;
    return SUBTX_OK;
}

enum subtx_status runner_open(const struct request *request, const struct run_hooks *hooks,
                              struct runner **runner, struct subtx_error *err)
{
    return open_or_resume(request, NULL, hooks, runner, err);
}

enum subtx_status runner_resume(const struct request *project, const char *id,
                                const struct run_hooks *hooks, struct runner **runner,
                                struct subtx_error *err)
{
    return open_or_resume(project, id, hooks, runner, err);
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    sandbox_release(&runner->shell.sandbox);
    if (runner->work.transaction)
        recorder_note_landing(runner->work.journal);
    work_release(&runner->work);
    free(runner);
}

/* Records a failure, and returns whether all is still well. */
static bool succeeded(struct runner *runner, enum subtx_status status, struct subtx_error *err)
{
    if (status == SUBTX_CANCELLED)
        budget_explain(&runner->work.budget, runner->work.hooks.cancel, err);
    if (status != SUBTX_OK)
        account_fail(&runner->work.account, NULL, err);
    return status == SUBTX_OK;
}

static enum subtx_status work_and_verify(struct runner *runner, enum check check,
                                         struct subtx_error *err)
{
    switch (runner->work.request->kind) {
    case REQUEST_RUN:
        return child_work(&runner->shell, err);
    case REQUEST_APPLY:
        TRY(apply_work(&runner->work, shell_tool(&runner->shell), err));
        break;
    case REQUEST_EXEC:
        TRY(shell_exec(&runner->shell, err));
        break;
    default: /* an undo or a redo did its work as it began */
        TRY(transaction_end_batch(runner->work.transaction, err));
    }
    TRY(verify_work(&runner->shell, check, err));
    return budget_check(&runner->work.budget, runner->work.hooks.cancel, err);
}

enum account_source {
    ACCOUNT_AS_STORED,
    ACCOUNT_AS_IT_STANDS,
};

/* `outcome` and `reason` are what the runner saw; they serve alone if there can be no report. */
static void fill_result(struct runner *runner, enum subtx_outcome outcome, const char *reason,
                        enum account_source source, struct result *result)
{
    struct subtx_report shown = {
        .id = subtx_transaction_id(runner->work.transaction),
        .description = "",
        .attachment = "",
    };
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    struct subtx_error err;
    if (subtx_transaction_report(runner->work.transaction, &report, &err) == SUBTX_OK)
        shown = *report;
    if (transaction_is_waiting(runner->work.transaction))
        outcome = SUBTX_OUTCOME_WAITING;
    if (outcome == SUBTX_OUTCOME_WAITING && runner->work.hooks.child)
        conversation_add_user(
            &runner->work.hooks.child->conversation,
            "[Your changes for that task wait for review, so the project may not have them.]");
    shown.outcome = outcome;
    shown.reason = reason;

    const char *store = subtx_journal_store(runner->work.journal);
    AUTO_JSON cJSON *account =
        source == ACCOUNT_AS_IT_STANDS ? account_json(&runner->work.account) : NULL;
    result->value = source == ACCOUNT_AS_STORED ? result_from_history(&shown, store)
                                                : result_json(&shown, account, store);
    if (!report || (source == ACCOUNT_AS_IT_STANDS && !account))
        json_fail(result->value);
    result->exit_status = result_exit_status(outcome, reason);
    if (outcome != SUBTX_OUTCOME_OPEN)
        events_ended(&runner->work, &shown);
}

void runner_rollback(struct runner *runner, const char *reason, struct result *result)
{
    struct subtx_error err;
    bool stored = work_attach(&runner->work, &err) == SUBTX_OK;
    runner->work.rolling_back = true;
    if (runner->work.accepts_part && !transaction_failure(runner->work.transaction))
        successor_drop_work(runner->work.transaction);
    enum subtx_status status = subtx_transaction_rollback(runner->work.transaction, reason, &err);
    if (status != SUBTX_OK) {
        account_fail(&runner->work.account, reason, &err);
        stored = false;
    }
    if (runner->work.hooks.child)
        conversation_add_user(&runner->work.hooks.child->conversation, PROMPT_ROLLED_BACK);
    fill_result(runner, status == SUBTX_OK ? SUBTX_OUTCOME_ROLLED_BACK : SUBTX_OUTCOME_UNRECOVERED,
                reason, stored ? ACCOUNT_AS_STORED : ACCOUNT_AS_IT_STANDS, result);
    review_add_waiting_draft(runner->work.journal, result->value);
}

static enum subtx_status commit_or_wait(struct runner *runner, struct subtx_error *err)
{
    TRY(review_set_aside(&runner->work, err));
    if (!work_is_to_wait(&runner->work))
        return verify_commit(&runner->shell, err);
    TRY(work_attach(&runner->work, err));
    return transaction_wait(runner->work.transaction, err);
}

static void run_to_end(struct runner *runner, struct result *result)
{
    struct subtx_error err;
    bool done = succeeded(runner, work_and_verify(runner, CHECK_TO_LAND, &err), &err);
    if (done && runner->work.request->dry_run)
        runner_rollback(runner, "dry_run", result);
    else if (done && succeeded(runner, commit_or_wait(runner, &err), &err))
        fill_result(runner, SUBTX_OUTCOME_COMMITTED, "completed", ACCOUNT_AS_STORED, result);
    else
        runner_rollback(runner, runner->work.account.reason, result);
}

static void run_in_draft(struct runner *runner, struct result *result)
{
    struct work *work = &runner->work;
    struct subtx_error err;
    struct savepoint start = transaction_savepoint(work->transaction);
    bool done = succeeded(runner, work_and_verify(runner, CHECK_ONLY, &err), &err);
    bool changed = transaction_savepoint(work->transaction).drafted > start.drafted;
    if (!changed)
        successor_drop_work(work->transaction);
    bool joins = done && changed && !work->request->dry_run;
    if (joins && succeeded(runner, exec_in_join(work, &err), &err)) {
        fill_result(runner, SUBTX_OUTCOME_ROLLED_BACK, "joined", ACCOUNT_AS_STORED, result);
    } else {
        const char *reason = work->account.reason;
        transaction_note(work->transaction, "the draft %s waits as it was",
                         subtx_transaction_id(successor_predecessor(work->transaction)));
        runner_rollback(runner, reason ? reason : changed ? "dry_run" : "unchanged", result);
    }
    if (!work->account.reason && (joins || !changed))
        exec_in_tell_draft(work, result);
}

enum subtx_status request_run(const struct request *request, const struct run_hooks *hooks,
                              struct result *result, struct subtx_error *err)
{
    AUTO(runner_close_pointer) struct runner *runner = NULL;
    TRY(runner_open(request, hooks, &runner, err));
    (request->in ? run_in_draft : run_to_end)(runner, result);
    return SUBTX_OK;
}

enum subtx_status request_accept(const struct request *project, const char *id,
                                 const struct selection *selection, const struct run_hooks *hooks,
                                 struct result *result, struct subtx_error *err)
{
    struct request request = *project; /* borrows all that it points to */
    request.kind = REQUEST_ACCEPT;
    request.target = id;
    request.selection = selection;
    return request_run(&request, hooks, result, err);
}

enum subtx_status request_reject(const struct request *project, const char *id,
                                 const struct selection *seen, struct result *result,
                                 struct subtx_error *err)
{
    struct request request = *project;
    request.kind = REQUEST_ACCEPT; /* which finds the draft in the same way */
    request.target = id;
    request.selection = seen;
    AUTO(work_release) struct work work = {&request, .events_fd = -1};
    TRY(opening_recover(&work, err));
    return review_reject(&work, result, err);
}

/* A transaction that stays open */

void runner_report(struct runner *runner, struct result *result)
{
    const char *reason = runner->work.account.reason;
    fill_result(runner, SUBTX_OUTCOME_OPEN, reason ? reason : "completed", ACCOUNT_AS_IT_STANDS,
                result);
}

void runner_commit(struct runner *runner, const struct request *last, struct result *result)
{
    const struct request *opening = runner->work.request;
    struct request settings = last ? *last : *opening; /* borrows all that it points to */
    settings.kind = REQUEST_BEGIN;
    settings.review |= opening->review;
    runner->work.request = &settings;
    runner->work.budget = budget_start(settings.timeout_ms, 0);
    struct subtx_error err;
    if (succeeded(runner, work_set_terms(&runner->work, &err), &err))
        run_to_end(runner, result);
    else
        runner_rollback(runner, runner->work.account.reason, result);
    runner->work.request = opening;
}

static void run_level(struct runner *runner)
{
    struct subtx_error err;
    bool done = succeeded(runner, work_and_verify(runner, CHECK_ONLY, &err), &err);
    if (done && !runner->work.request->dry_run) {
        succeeded(runner, subtx_transaction_absorb(runner->work.transaction, &err), &err);
    } else if (succeeded(runner, subtx_transaction_retract(runner->work.transaction, &err), &err) &&
               done) {
        runner->work.account.reason = "dry_run";
    }
    transaction_checkpoint(runner->work.transaction); /* the next call may be long in coming */
}

static void copy_texts(const struct list *texts, struct arena *arena, struct list *copies)
{
    for (size_t i = 0; i < texts->count; i++)
        list_add(copies, arena, arena_text(arena, texts->items[i]));
}

enum subtx_status runner_call(struct runner *runner, const struct request *call,
                              struct result *result, struct subtx_error *err)
{
    if (call->kind != REQUEST_APPLY && call->kind != REQUEST_EXEC)
        return error_set(err, SUBTX_INVALID, "usage",
                         "only apply and exec can run inside an open transaction");
    TRY(request_check(call, err));
    if (call->dry_run && runner->work.request->live)
        return error_set(err, SUBTX_INVALID, "usage",
                         "a dry run never touches the tree, so it cannot join a live transaction");
    runner->work.budget = budget_start(call->timeout_ms, 0);
    AUTO(subtx_scope_free_pointer) struct subtx_scope *implicit = NULL;
    if (call->kind == REQUEST_APPLY && call->scope && !scope_grants_anything(call->scope))
        TRY(apply_implicit_scope(call, runner->work.journal, &implicit, err));
    TRY(subtx_transaction_nest(runner->work.transaction, implicit ? implicit : call->scope, err));

    const struct request *opening = runner->work.request;
    struct account whole = runner->work.account;
    runner->work.request = call;
    runner->work.account = (struct account){.started_ms = clock_monotonic_ms()};
    run_level(runner);
    runner_report(runner, result);

    copy_texts(&runner->work.account.tool_names, &whole.arena, &whole.tool_names);
    copy_texts(&runner->work.account.discarded, &whole.arena, &whole.discarded);
    list_sort_unique(&whole.discarded);
    account_release(&runner->work.account);
    runner->work.account = whole;
    runner->work.request = opening;
    return SUBTX_OK;
}
