#include "engine/request/child_work.h"

#include "engine/agent/answer.h"
#include "engine/agent/family.h"
#include "engine/agent/prompt.h"
#include "engine/confine/policy/environment.h"
#include "engine/request/events.h"
#include "engine/request/futility.h"
#include "engine/request/handover.h"
#include "engine/request/resumption.h"
#include "engine/request/scope_advice.h"
#include "engine/request/trail.h"
#include "engine/request/verify.h"
#include "engine/secrets/redactor.h"
#include "journal/interface/transaction.h"

#include <string.h>

enum {
    CONFLICTS_LIMIT_BYTES = ANSWER_LIMIT_BYTES - 2000,
};

struct child_work {
    struct shell *shell;
    struct subtx_error verify_error; /* the latest */
    struct futility futility;
};

static void on_activity(void *context, const struct subtx_event *event)
{
    const struct child_work *child = context;
    trail_activity(child->shell->work, event);
    events_activity(child->shell->work, event);
}

static const char *on_inbox(void *context, bool finishing)
{
    struct work *work = ((const struct child_work *)context)->shell->work;
    const struct run_hooks *hooks = &work->hooks;
    const char *message = hooks->inbox ? hooks->inbox(hooks->context, finishing) : NULL;
    if (message && finishing) /* it goes on, so nobody should wait for it */
        transaction_abandon_check(work->transaction);
    return message;
}

/*
 * Shows both sides of the conflicts that were set aside. A child that could not see all of that
 * would mend some files and drop its changes of the others, so then the work does not land.
 */
static enum subtx_verdict show_conflicts(struct work *work, struct subtx_answer *answer)
{
    AUTO(buffer_release) struct buffer own = {0};
    AUTO(buffer_release) struct buffer other = {0};
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(redactor_release) struct redactor redactor = {0};
    struct subtx_error ignored;
    if (transaction_diff_conflicts(work->transaction, &own, &other, &ignored) != SUBTX_OK ||
        own.size + other.size > CONFLICTS_LIMIT_BYTES)
        return SUBTX_CALL_DENIED;
    redactor_learn(&redactor, transaction_guard(work->transaction));
    buffer_append_text(&text, PROMPT_CONFLICT "\nYour changes, which were set aside:\n");
    redactor_blank(&redactor, buffer_bytes(&own), &text);
    buffer_append_text(&text, "\nTheir changes:\n");
    redactor_blank(&redactor, buffer_bytes(&other), &text);
    subtx_answer_add(answer, buffer_text(&text), text.size);
    return own.failed || other.failed || text.failed ? SUBTX_CALL_DENIED : SUBTX_CALL_REFUSED;
}

static enum subtx_verdict on_verify(void *context, struct subtx_answer *answer)
{
    struct child_work *child = context;
    struct work *work = child->shell->work;
    struct subtx_error *err = &child->verify_error;
    enum subtx_status status = verify_work(child->shell, CHECK_TO_LAND, err);
    bool may_conflict = status == SUBTX_CONFLICT || work->request->verify.count == 0;
    if (may_conflict && transaction_is_draft(work->transaction)) {
        bool any = false;
        if (transaction_set_conflicts_aside(work->transaction, &any, err) != SUBTX_OK)
            return SUBTX_CALL_DENIED;
        if (any)
            return show_conflicts(work, answer);
        if (status != SUBTX_OK) /* whoever was in the way has gone */
            status = verify_work(child->shell, CHECK_TO_LAND, err);
    }
    if (status == SUBTX_OK)
        return SUBTX_CALL_DONE;
    if (strcmp(err->code, "verify_failed") != 0)
        return SUBTX_CALL_DENIED;
    if (verify_is_futile(&child->futility, child->shell, err))
        return SUBTX_CALL_DENIED;
    const char *output = work->account.verify.output;
    answer_add_text(answer, PROMPT_VERIFY_FAILED);
    answer_add_text(answer, err->message);
    answer_add_text(answer, "\n");
    answer_add_text(answer, output ? output : "");
    return SUBTX_CALL_REFUSED;
}

static enum subtx_status on_restart(void *context, const struct remains *remains,
                                    struct buffer *text, struct subtx_error *err)
{
    const struct child_work *child = context;
    struct work *work = child->shell->work;
    struct handover handover = {
        .instruction = remains->task->instruction,
        .earlier_tasks = remains->earlier_tasks,
        .messages = remains->messages,
        .reply = remains->last_words,
        .cause = "the conversation grew too long for the model's context. Read less at a time, "
                 "with `offset` and `limit`",
        .room = remains->size / 4,
    };
    bool is_first = remains->task->verify != NULL; /* and not a nested child */
    AUTO(arena_release) struct arena arena = {0};
    if (is_first) { /* whose task is a hand-over itself, if it resumes */
        handover.instruction = work->request->instruction;
        handover.messages = (struct list){0};
        const struct list *lists[] = {&work->request->messages, &remains->messages};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            for (size_t j = 0; j < lists[i]->count; j++)
                if (!list_add(&handover.messages, &arena, lists[i]->items[j]))
                    return error_memory(err);
    }
    if (is_first && child->futility.failed) {
        handover.verify_failure = child->verify_error.message;
        handover.output = work->account.verify.output;
    }
    return handover_write(&handover, work, text, err);
}

static void describe_verify(const struct request *request, struct buffer *text)
{
    AUTO(redactor_release) struct redactor redactor = {0};
    environment_add_secrets(&request->env, &redactor);
    for (size_t i = 0; i < request->verify.count; i++) {
        buffer_append_text(text, i == 0 ? PROMPT_VERIFY "\n$ " : "\n$ ");
        redactor_blank(&redactor, bytes_of(request->verify.items[i]), text);
    }
}

static void record(struct account *account, const struct subtx_result *result)
{
    struct arena *arena = &account->arena;
    account->reply = arena_text(arena, result->reply);
    account->reply_truncated = result->reply_truncated;
    account->provider_requests = result->provider_requests;
    account->input_tokens = result->input_tokens;
    account->output_tokens = result->output_tokens;
    for (size_t i = 0; i < result->tool_names.count; i++)
        list_add(&account->tool_names, arena, arena_text(arena, result->tool_names.items[i]));
}

/* The loop knows only that it was denied or that verifying failed; the cause is known here. */
static enum subtx_status explain(const struct child_work *child, const struct subtx_result *result,
                                 struct subtx_error *err)
{
    struct account *account = &child->shell->work->account;
    const struct subtx_error *failure = transaction_failure(child->shell->work->transaction);
    if (result->reason == SUBTX_REASON_DENIED && failure)
        account_fail(account, NULL, failure);
    else if (result->reason == SUBTX_REASON_VERIFY_FAILED)
        account_fail(account, NULL, &child->verify_error);
    else
        account_fail(account, subtx_reason_name(result->reason), result->error);
    *err = account->error;
    return err->status;
}

enum subtx_status child_work(struct shell *shell, struct subtx_error *err)
{
    struct work *work = shell->work;
    const struct request *request = work->request;
    AUTO(subtx_child_free_pointer) struct subtx_child *own = NULL;
    if (!work->hooks.child) {
        struct subtx_child_options options = {sizeof options, work->provider, request->system};
        TRY(subtx_child_new(&options, &own, err));
    }
    AUTO(buffer_release) struct buffer guidance = {0};
    describe_verify(request, &guidance);
    if (guidance.failed)
        return error_memory(err);
    AUTO(buffer_release) struct buffer handover = {0};
    if (request_resumes(request))
        TRY(resumption_hand_over(work, &handover, err));
    struct child_work child = {.shell = shell};
    struct family family = {
        .transaction = work->transaction,
        .budget = &work->budget,
        .max_depth = request->max_depth,
        .toolbox = {.cancelled = work_interrupted, .context = work},
        .command = shell_tool(shell),
        .guidance = buffer_text(&guidance),
        .scope_note = scope_missing_note(request),
        .restart = {on_restart, &child},
    };
    struct subtx_task task = {
        .instruction = handover.size > 0 ? buffer_text(&handover) : request->instruction,
        .invocation = subtx_transaction_id(work->transaction),
        .max_steps = request->max_steps,
        .cancel = work->hooks.cancel,
        .activity = on_activity,
        .inbox = on_inbox,
        .verify = on_verify,
        .context = &child,
    };
    const struct subtx_result *result = NULL;
    TRY(family_run(&family, own ? own : work->hooks.child, &task, &result, err));
    record(&work->account, result);
    return result->reason == SUBTX_REASON_COMPLETED ? SUBTX_OK : explain(&child, result, err);
}
