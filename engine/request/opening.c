#include "engine/request/opening.h"
#include "engine/vendor/vendors.h"

#include "engine/agent/scope_json.h"
#include "engine/hooks/recorder.h"
#include "engine/request/apply.h"
#include "engine/request/events.h"
#include "engine/request/exec_in.h"
#include "engine/request/recovery.h"
#include "engine/request/resumption.h"
#include "engine/request/review.h"
#include "engine/request/scope_advice.h"
#include "engine/request/secrecy.h"
#include "engine/request/shell.h"
#include "engine/request/undo.h"
#include "engine/text/space.h"
#include "journal/interface/parts.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/os/clock.h"
#include "journal/records/lock.h"
#include "recover/recovery.h"

#include <string.h>

static bool is_replay(const struct request *request)
{
    return request->kind == REQUEST_UNDO || request->kind == REQUEST_REDO;
}

static bool needs_draft(const struct request *request)
{
    return request->kind == REQUEST_ACCEPT || request->in;
}

static enum subtx_status check_run(const struct request *request, struct subtx_error *err)
{
    const char *instruction = request->instruction;
    if (!instruction || text_is_blank(instruction))
        return error_set(err, SUBTX_INVALID, "usage",
                         "the instruction is empty; say what the child is to do");
    if (!request->model || !*request->model) {
        error_fill(err, SUBTX_INVALID, "no_model", NULL,
                   "no model is chosen; give --model PROTOCOL/NAME, where PROTOCOL is openai, "
                   "openai-responses, anthropic or script, or set SUBTX_MODEL");
        return vendors_suggest(request->root, err);
    }
    return SUBTX_OK;
}

static enum subtx_status check_live(const struct request *request, struct subtx_error *err)
{
    if (request->dry_run)
        return error_set(err, SUBTX_INVALID, "usage",
                         "a dry run never touches the tree, so it cannot be live; leave one out");
    if (request->in)
        return error_set(err, SUBTX_INVALID, "usage", "--in works on a draft; leave out --live");
    if (request->review)
        return error_set(err, SUBTX_INVALID, "usage",
                         "only a draft can wait for review; leave out --live or --review");
    if (request_on_conflict_is(request, "merge"))
        return error_set(err, SUBTX_INVALID, "usage",
                         "only a draft can merge; leave out --live or --on-conflict merge");
    return SUBTX_OK;
}

enum subtx_status request_check(const struct request *request, struct subtx_error *err)
{
    TRY(request_accepts_exit(request, 0, &(bool){false}, err));
    if (request->kind == REQUEST_ACCEPT && request->review &&
        (request->for_model || !request->configured_review))
        return error_set(
            err, SUBTX_DENIED, "needs_review",
            "this server leaves accepting to the person; ask them to run `subtx review`");
    if (request->live)
        TRY(check_live(request, err));
    if (request->kind == REQUEST_RUN)
        TRY(check_run(request, err));
    if (request->kind == REQUEST_APPLY)
        TRY(apply_check(request, err));
    if (request->kind == REQUEST_EXEC && request->arguments.count == 0)
        return error_set(err, SUBTX_INVALID, "usage", "no command is given; put it after `--`");
    if (request->invocation && !*request->invocation)
        return error_set(err, SUBTX_INVALID, "usage", "--invocation takes an id, and is empty");
    return shell_check(request, apply_has_command(request), err);
}

/* With the codes that an empty history would give. */
static enum subtx_status refuse_without_history(const struct request *request,
                                                struct subtx_error *err)
{
    const char *code = request->kind == REQUEST_UNDO ? "nothing_to_undo" : "nothing_to_redo";
    return error_set(err, SUBTX_NOT_FOUND, request->target ? "unknown_transaction" : code,
                     "there is nothing to %s: subtx has no history for %s",
                     request_kind_name(request->kind), request->root);
}

static enum subtx_status open_and_recover(struct work *work, struct subtx_error *err)
{
    const struct request *request = work->request;
    uint64_t flags = is_replay(request) || needs_draft(request) ? SUBTX_JOURNAL_EXISTING : 0;
    enum subtx_status status =
        work->journal ? SUBTX_OK : request_open_journal(request, flags, &work->journal, err);
    if (status == SUBTX_NOT_FOUND && is_replay(request) && strcmp(err->code, "no_store") == 0)
        return refuse_without_history(request, err);
    if (status == SUBTX_NOT_FOUND && needs_draft(request) && strcmp(err->code, "no_store") == 0)
        return review_find(NULL, request->in ? request->in : request->target, &(uint64_t){0}, err);
    TRY(status);

    /*
     * What another agent's pending call has done must be recorded before this work covers it. An
     * undo cannot go on without that, since it might take the turn before the one that was meant.
     */
    status = recorder_catch_up(work->journal, err);
    TRY(is_replay(request) ? status : SUBTX_OK);

    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    struct subtx_recover_options options;
    TRY(options_copy(work->hooks.recovery, &options, sizeof options, err));
    options.size = sizeof options;
    options.cancelled = work_interrupted;
    options.cancel_context = work;
    TRY(recovery_run(work->journal, &options, &recovery, err));
    if (work->hooks.recovered)
        work->hooks.recovered(work->hooks.context, recovery);
    return SUBTX_OK;
}

static void on_progress(void *context, size_t done, size_t total)
{
    const struct work *work = context;
    enum progress_stage stage = work->rolling_back ? PROGRESS_ROLLING_BACK : PROGRESS_CHANGING;
    if (work->hooks.progress)
        work->hooks.progress(work->hooks.context, stage, done, total);
}

static enum subtx_on_conflict on_conflict_of(const struct request *request)
{
    if (request->live)
        return request_on_conflict_is(request, "accept") ? SUBTX_ON_CONFLICT_ACCEPT
                                                         : SUBTX_ON_CONFLICT_REFUSE;
    return request_on_conflict_is(request, "rollback") ? SUBTX_ON_CONFLICT_REFUSE
                                                       : SUBTX_ON_CONFLICT_MERGE;
}

static enum subtx_status begin(struct work *work, const char *description, struct subtx_error *err)
{
    const struct request *request = work->request;
    struct subtx_transaction_options options = {
        .size = sizeof options,
        .id = request->invocation,
        .description = is_replay(request) ? request->description : description,
        .scope = request->scope,
        .ceiling = request->ceiling,
        .wait_claims_ms = request->wait_claims_ms,
        .on_conflict = on_conflict_of(request),
        .mode = request->live ? SUBTX_MODE_LIVE : SUBTX_MODE_DRAFT,
        .cancelled = work_interrupted,
        .progress = on_progress,
        .context = work,
    };
    if (request->in)
        return exec_in_begin(work, &options, err);
    if (needs_draft(request))
        return review_begin(work, &options, err);
    secrecy_configure(request, &options);
    if (request_resumes(request))
        return former_go_on(work->journal, &work->former, &options, &work->transaction, err);
    if (request->kind == REQUEST_UNDO)
        return undo_begin(work, &options, err);
    if (request->kind == REQUEST_REDO)
        return parts_redo(work->journal, request->target, list_view(&request->paths), &options,
                          &work->transaction, err);

    AUTO(subtx_scope_free_pointer) struct subtx_scope *implicit = NULL;
    if (request->kind == REQUEST_APPLY && !scope_grants_anything(request->scope)) {
        TRY(apply_implicit_scope(request, work->journal, &implicit, err));
        options.scope = implicit;
    }
    return subtx_transaction_begin(work->journal, &options, &work->transaction, err);
}

/*
 * Whether to try again after `*status`. Until work has begun, the journal soon gives up on a store
 * that a stopped process keeps locked; a request with a time limit of its own waits that long.
 */
static bool waits_longer(struct work *work, enum subtx_status *status, struct subtx_error *err)
{
    bool busy = *status == SUBTX_TIMEOUT && lock_was_busy(err);
    if (busy && !work_interrupted(work))
        return work->request->timeout_ms > 0;
    if (busy || *status == SUBTX_CANCELLED)
        *status = budget_explain(&work->budget, work->hooks.cancel, err);
    return false;
}

/* Only a child is slow and costly enough to be worth stopping; the rest get a note at the end. */
static void doubt_scope(struct work *work, const struct request *request)
{
    scope_find_doubts(work->transaction, request, &work->account.arena, &work->doubts);
    for (size_t i = 0; i < work->doubts.count && request->kind == REQUEST_RUN; i++)
        events_warning(work, ((const struct scope_doubt *)work->doubts.items[i])->message);
}

enum subtx_status opening_recover(struct work *work, struct subtx_error *err)
{
    work->budget = budget_start(work->request->timeout_ms, work->request->max_tokens);
    enum subtx_status status = open_and_recover(work, err);
    while (waits_longer(work, &status, err))
        status = open_and_recover(work, err);
    return status;
}

enum subtx_status opening_begin(struct work *work, struct subtx_error *err)
{
    const struct request *request = work->request;
    TRY(request_check(request, err));
    if (request->kind == REQUEST_RUN && !work->hooks.child)
        TRY(request_open_provider(request, &work->provider, err));
    TRY(events_open(work, err));
    TRY(opening_recover(work, err));

    /* The clock starts again, since recovery may have waited for a person's answers. */
    work->budget = budget_start(request->timeout_ms, request->max_tokens);
    work->account.started_ms = clock_monotonic_ms();
    TRY(budget_check(&work->budget, work->hooks.cancel, err));
    if (request_resumes(request) || request->kind == REQUEST_REDO)
        TRY(review_check_target(work, err));
    if (request_resumes(request)) {
        TRY(resumption_join(work, err));
        TRY(request_check(work->request, err));
    }
    AUTO(buffer_release) struct buffer description = {0};
    request_describe(work->request, &description);
    enum subtx_status status = SUBTX_OK;
    do
        status = begin(work, buffer_text(&description), err);
    while (waits_longer(work, &status, err));
    TRY(status);
    if (request->in) {
        TRY(exec_in_adopt(work, err));
    } else if (needs_draft(request)) {
        TRY(review_adopt(work, err));
    } else {
        TRY(secrecy_inherit(work, err));
        TRY(work_set_terms(work, err));
    }

    if (request_resumes(request) && request->live)
        transaction_note(work->transaction, "resumed work is always a draft, and never live");
    if (work->hooks.opened)
        work->hooks.opened(work->hooks.context, subtx_transaction_id(work->transaction));
    events_started(work, buffer_text(&description));
    if (request->kind != REQUEST_ACCEPT)
        doubt_scope(work,
                    request); /* not an inherited one, whose paths the work may have deleted */
    return SUBTX_OK;
}

enum subtx_status opening_resume(struct work *work, const char *id, struct subtx_error *err)
{
    uint64_t number = 0;
    struct subtx_transaction_options callbacks = {
        .cancelled = work_interrupted, .progress = on_progress, .context = work};
    work->budget = budget_start(work->request->timeout_ms, 0);
    work->account.started_ms = clock_monotonic_ms();
    TRY(request_open_journal(work->request, SUBTX_JOURNAL_EXISTING, &work->journal, err));
    TRY(history_number(work->journal, id, &number, err));
    bool required = false;
    TRY(journal_requires_check(work->journal, number, &required, err));
    if (!required)
        return SUBTX_OK;
    TRY(recovery_salvage(work->journal, number, err));
    TRY(transaction_resume(work->journal, number, &callbacks, &work->transaction, err));
    if (!work->transaction)
        return SUBTX_OK;
    transaction_drop_levels(work->transaction);
    enum subtx_status status = work_adopt_terms(work, err);
    if (status != SUBTX_OK)
        transaction_suspend(take_pointer(&work->transaction));
    return status;
}
