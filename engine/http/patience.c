#include "engine/http/patience.h"

#include "journal/os/clock.h"

#include <limits.h>
#include <poll.h>

enum subtx_status patience_check(struct patience patience, struct subtx_error *err)
{
    if (subtx_cancel_requested(patience.cancel))
        return error_set(err, SUBTX_CANCELLED, "cancelled", "cancelled while waiting for a reply");
    if (patience.deadline_ms > 0 && clock_monotonic_ms() >= patience.deadline_ms)
        return error_set(err, SUBTX_TIMEOUT, "timeout", "time ran out while waiting for a reply");
    return SUBTX_OK;
}

int patience_poll_ms(struct patience patience, int64_t until_ms)
{
    if (patience.deadline_ms > 0 && patience.deadline_ms < until_ms)
        until_ms = patience.deadline_ms;
    return clock_left_ms(until_ms);
}

enum subtx_status patience_sleep(struct patience patience, int64_t until_ms,
                                 struct subtx_error *err)
{
    struct pollfd cancelled = {.fd = subtx_cancel_fd(patience.cancel), .events = POLLIN};
    for (;;) {
        TRY(patience_check(patience, err));
        if (clock_monotonic_ms() >= until_ms)
            return SUBTX_OK;
        poll(&cancelled, 1, patience_poll_ms(patience, until_ms));
    }
}
