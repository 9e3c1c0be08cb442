/* opening.c: a request's way from its refusals to an open transaction. */
#include "engine/agent/answer.h"
#include "engine/agent/scope_json.h"
#include "engine/request/events.h"
#include "engine/request/overview.h"
#include "engine/request/secrecy.h"
#include "engine/request/shell.h"
#include "engine/request/work.h"
#include "engine/text/space.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/os/clock.h"
#include "journal/records/lock.h"
#include "recover/recovery.h"

#include <string.h>

enum {
    DESCRIPTION_LIMIT_BYTES = 200,
};

static bool is_replay(const struct request *request)
{
    return request->kind == REQUEST_UNDO || request->kind == REQUEST_REDO;
}

static enum subtx_status check_run(const struct request *request, struct subtx_error *err)
{
    const char *instruction = request->instruction;
    if (!instruction || text_is_blank(instruction))
        return error_set(err, SUBTX_INVALID, "usage",
                         "the instruction is empty; say what the child is to do");
    if (!request->model || !*request->model)
        return error_set(
            err, SUBTX_INVALID, "no_model",
            "no model is chosen; give --model PROTOCOL/NAME, where PROTOCOL is openai, "
            "openai-responses, anthropic or script, or set SUBTX_MODEL");
    return SUBTX_OK;
}

enum subtx_status request_check(const struct request *request, struct subtx_error *err)
{
    if (request->kind == REQUEST_RUN)
        TRY(check_run(request, err));
    if (request->kind == REQUEST_APPLY)
        TRY(apply_check(request, err));
    if (request->kind == REQUEST_EXEC && request->arguments.count == 0)
        return error_set(err, SUBTX_INVALID, "usage", "no command is given; put it after `--`");
    if (request->invocation && !*request->invocation)
        return error_set(err, SUBTX_INVALID, "usage", "--invocation takes an id, and is empty");
    return shell_check(request, err);
}

enum subtx_status request_open_provider(const struct request *request,
                                        struct subtx_provider **provider, struct subtx_error *err)
{
    struct subtx_provider_options options = {
        .size = sizeof options,
        .model = request->model,
        .base_url = request->base_url,
        .key_env = request->key_env,
        .effort = request->effort,
        .max_output_tokens = request->max_output_tokens,
        .max_output_field = request->max_output_field,
        .idle_timeout_ms = request->idle_timeout_ms,
    };
    return subtx_provider_open(&options, provider, err);
}

enum subtx_status request_open_journal(const struct request *request, uint64_t flags,
                                       struct subtx_journal **journal, struct subtx_error *err)
{
    struct subtx_journal_options options = {
        .size = sizeof options,
        .root = request->root,
        .flags = flags,
        .history_days = request->history_days,
        .history_bytes = request->history_bytes,
    };
    return subtx_journal_open(&options, journal, err);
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

static enum subtx_status open_and_recover(struct runner *runner, struct subtx_error *err)
{
    const struct request *request = runner->request;
    if (!runner->journal)
        TRY(is_replay(request) ? overview_open_journal(request, &runner->journal, err)
                               : request_open_journal(request, 0, &runner->journal, err));
    if (!runner->journal)
        return refuse_without_history(request, err);

    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    struct subtx_recover_options options;
    TRY(options_copy(runner->hooks.recovery, &options, sizeof options, err));
    options.size = sizeof options;
    options.cancelled = runner_interrupted;
    options.cancel_context = runner;
    TRY(subtx_recover(runner->journal, &options, &recovery, err));
    if (runner->hooks.recovered)
        runner->hooks.recovered(runner->hooks.context, recovery);
    return SUBTX_OK;
}

static void describe_work(const struct request *request, struct buffer *text)
{
    if (request->description || request->kind == REQUEST_RUN) {
        buffer_append_text(text,
                           request->description ? request->description : request->instruction);
        return;
    }
    buffer_append_text(text, request_kind_name(request->kind));
    for (size_t i = 0; i < request->arguments.count; i++)
        buffer_printf(text, " %s", (const char *)request->arguments.items[i]);
    const cJSON *first = request->changes ? request->changes->child : NULL;
    if (first) {
        buffer_append_text(text, ": ");
        tool_describe(json_string(first, "tool"), first, text);
        if (first->next)
            buffer_printf(text, " and %d more", cJSON_GetArraySize(request->changes) - 1);
    }
}

void request_describe(const struct request *request, struct buffer *line)
{
    AUTO(buffer_release) struct buffer text = {0};
    describe_work(request, &text);
    const char *start = buffer_text(&text) + strspn(buffer_text(&text), " \t\r\n");
    size_t size = strcspn(start, "\r\n");
    bool more = start[size + strspn(start + size, " \t\r\n")] != '\0';
    if (append_model_text(line, (struct bytes){start, size}, DESCRIPTION_LIMIT_BYTES) || more)
        buffer_append_text(line, "...");
}

static void on_progress(void *context, size_t done, size_t total)
{
    const struct runner *runner = context;
    enum progress_stage stage = runner->rolling_back ? PROGRESS_ROLLING_BACK : PROGRESS_CHANGING;
    if (runner->hooks.progress)
        runner->hooks.progress(runner->hooks.context, stage, done, total);
}

static enum subtx_status begin(struct runner *runner, const char *description,
                               struct subtx_error *err)
{
    const struct request *request = runner->request;
    bool accepts = request->on_conflict && strcmp(request->on_conflict, "accept") == 0;
    struct subtx_transaction_options options = {
        .size = sizeof options,
        .id = request->invocation,
        .description = is_replay(request) ? request->description : description,
        .scope = request->scope,
        .ceiling = request->ceiling,
        .wait_claims_ms = request->wait_claims_ms,
        .on_conflict = accepts ? SUBTX_ON_CONFLICT_ACCEPT : SUBTX_ON_CONFLICT_REFUSE,
        .cancelled = runner_interrupted,
        .progress = on_progress,
        .context = runner,
    };
    secrecy_configure(request, &options);
    if (is_replay(request))
        return (request->kind == REQUEST_UNDO ? subtx_history_undo : subtx_history_redo)(
            runner->journal, request->target, &options, &runner->transaction, err);

    AUTO(subtx_scope_free_pointer) struct subtx_scope *implicit = NULL;
    if (request->kind == REQUEST_APPLY && !scope_grants_anything(request->scope)) {
        TRY(apply_implicit_scope(request, runner->journal, &implicit, err));
        options.scope = implicit;
    }
    return subtx_transaction_begin(runner->journal, &options, &runner->transaction, err);
}

/*
 * Whether to try again after `*status`. Until work has begun, the journal soon gives up on a store
 * that a stopped process keeps locked; a request with a time limit of its own waits that long.
 */
static bool waits_longer(struct runner *runner, enum subtx_status *status, struct subtx_error *err)
{
    bool busy = *status == SUBTX_TIMEOUT && lock_was_busy(err);
    if (busy && !runner_interrupted(runner))
        return runner->request->timeout_ms > 0;
    if (busy || *status == SUBTX_CANCELLED)
        *status = budget_explain(&runner->budget, runner->hooks.cancel, err);
    return false;
}

enum subtx_status runner_open(const struct request *request, const struct run_hooks *hooks,
                              struct runner **runner, struct subtx_error *err)
{
    TRY(request_check(request, err));
    AUTO(runner_close_pointer) struct runner *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->request = request;
    made->events_fd = -1;
    if (hooks)
        made->hooks = *hooks;
    if (request->kind == REQUEST_RUN && !made->hooks.child)
        TRY(request_open_provider(request, &made->provider, err));
    TRY(events_open(made, err));
    made->budget = budget_start(request->timeout_ms, request->max_tokens);
    enum subtx_status status = open_and_recover(made, err);
    while (waits_longer(made, &status, err))
        status = open_and_recover(made, err);
    TRY(status);

    /* The clock starts again, since recovery may have waited for a person's answers. */
    made->budget = budget_start(request->timeout_ms, request->max_tokens);
    made->account.started_ms = clock_monotonic_ms();
    TRY(budget_check(&made->budget, made->hooks.cancel, err));
    AUTO(buffer_release) struct buffer description = {0};
    request_describe(request, &description);
    do
        status = begin(made, buffer_text(&description), err);
    while (waits_longer(made, &status, err));
    TRY(status);
    TRY(secrecy_inherit(made, err));

    if (made->hooks.opened)
        made->hooks.opened(made->hooks.context, subtx_transaction_id(made->transaction));
    events_started(made, buffer_text(&description));
    *runner = take_pointer(&made);
    return SUBTX_OK;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    shell_close(runner);
    subtx_transaction_close(runner->transaction);
    subtx_journal_close(runner->journal);
    subtx_provider_close(runner->provider);
    account_release(&runner->account);
    cleanup_close(&runner->events_fd);
    free(runner);
}
