#include "engine/tools/call.h"

#include "engine/text/name.h"
#include "journal/os/clock.h"

enum {
    POLL_INTERVAL_MS = 10,
};

enum subtx_status call_poll(struct tool_call *call, struct subtx_error *err)
{
    if (!call->options->cancelled)
        return SUBTX_OK;
    /* A search comes here for every line, and this clock is the cheap one. */
    int64_t now_ms = clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
    if (now_ms < call->next_poll_ms)
        return SUBTX_OK;
    call->next_poll_ms = now_ms + POLL_INTERVAL_MS;
    if (call->options->cancelled(call->options->context))
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the call was cancelled");
    return SUBTX_OK;
}

const char *call_show(struct tool_call *call, const char *path)
{
    const char *shown = name_show(&call->arena, *path ? path : ".", NAME_IN_LINE);
    return shown ? shown : "?";
}

enum subtx_status call_resolve(struct tool_call *call, const char *path, enum follow follow,
                               const char **resolved, struct subtx_error *err)
{
    AUTO_FREE char *owned = NULL;
    TRY(transaction_resolve(call->transaction, path, follow, &owned, err));
    *resolved = arena_text(&call->arena, owned);
    return *resolved ? SUBTX_OK : error_memory(err);
}

enum subtx_status call_change(struct tool_call *call, struct subtx_change change,
                              struct subtx_error *err)
{
    /* Nothing may fail once the change is made, so the result is written first. */
    if (call->result.failed || call->arena.failed || call->seen->arena.failed)
        return error_memory(err);
    change.size = sizeof change;
    if (call->options->mode == TOOLBOX_BATCH)
        return subtx_transaction_queue(call->transaction, &change, err);
    return subtx_transaction_change(call->transaction, &change, err);
}

enum subtx_status call_blame(struct tool_call *call, const char *path, enum subtx_status status,
                             struct subtx_error *err)
{
    if (status != SUBTX_INVALID && status != SUBTX_LIMIT)
        return status;
    return error_path(err, status, err->code, path, "%.400s: %s", call_show(call, path),
                      err->message);
}
