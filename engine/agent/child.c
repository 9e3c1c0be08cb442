#include "engine/agent/child.h"

#include "journal/os/clock.h"
#include "journal/records/lock.h"

const char *subtx_reason_name(enum subtx_reason reason)
{
    static const char *const names[] = {
        [SUBTX_REASON_COMPLETED] = "completed", [SUBTX_REASON_STEP_CAP] = "step_cap",
        [SUBTX_REASON_CANCELLED] = "cancelled", [SUBTX_REASON_FAILED] = "failed",
        [SUBTX_REASON_TIMEOUT] = "timeout",     [SUBTX_REASON_TOKEN_CAP] = "token_cap",
        [SUBTX_REASON_DENIED] = "denied",       [SUBTX_REASON_VERIFY_FAILED] = "verify_failed",
        [SUBTX_REASON_GAVE_UP] = "gave_up",
    };
    return names[(size_t)reason < COUNT_OF(names) ? reason : SUBTX_REASON_FAILED];
}

struct budget budget_start(uint64_t timeout_ms, uint64_t max_tokens)
{
    if (timeout_ms == 0)
        timeout_ms = CHILD_DEFAULT_TIMEOUT_MS;
    if (timeout_ms > INT64_MAX / 2)
        timeout_ms = INT64_MAX / 2;
    return (struct budget){.deadline_ms = clock_monotonic_ms() + (int64_t)timeout_ms,
                           .max_tokens = max_tokens};
}

enum subtx_status budget_check(const struct budget *budget, const struct subtx_cancel *cancel,
                               struct subtx_error *err)
{
    if (subtx_cancel_requested(cancel))
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the work was cancelled");
    if (clock_monotonic_ms() >= budget->deadline_ms)
        return error_set(err, SUBTX_TIMEOUT, "timeout",
                         "the time limit passed; allow more with --timeout");
    return SUBTX_OK;
}

enum subtx_status budget_explain(const struct budget *budget, const struct subtx_cancel *cancel,
                                 struct subtx_error *err)
{
    struct subtx_error cause;
    if (budget_check(budget, cancel, &cause) == SUBTX_OK)
        return err->status;
    /* Who was in the way is worth more than advice on the time limit. */
    if (lock_was_busy(err))
        error_fill(err, cause.status, cause.code, NULL, "%s", err->message);
    else
        *err = cause;
    return cause.status;
}

enum subtx_status subtx_child_new(const struct subtx_child_options *options,
                                  struct subtx_child **child, struct subtx_error *err)
{
    struct subtx_child_options given;
    TRY(options_copy(options, &given, sizeof given, err));
    AUTO(subtx_child_free_pointer) struct subtx_child *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    TRY(options_copy(given.provider, &made->provider, sizeof made->provider, err));
    if (!made->provider.complete)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a child needs a provider with a `complete` callback");
    if (given.system)
        made->system = arena_text(&made->conversation.arena, given.system);
    if (made->conversation.arena.failed)
        return error_memory(err);
    *child = take_pointer(&made);
    return SUBTX_OK;
}

void subtx_child_free(struct subtx_child *child)
{
    if (!child)
        return;
    conversation_release(&child->conversation);
    buffer_release(&child->reply);
    free(child);
}
