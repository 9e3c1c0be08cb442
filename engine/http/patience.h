/* patience.h: the two things that end any wait for a server, a cancellation and a deadline. */
#ifndef ENGINE_HTTP_PATIENCE_H
#define ENGINE_HTTP_PATIENCE_H

#include "engine/http/cancel.h"
#include "journal/base/error.h"

/* Zero waits for ever. */
struct patience {
    const struct subtx_cancel *cancel;
    int64_t deadline_ms; /* as clock_monotonic_ms() counts */
};

/* SUBTX_CANCELLED or SUBTX_TIMEOUT once it has run out. */
MUST_CHECK enum subtx_status patience_check(struct patience patience, struct subtx_error *err);
/* The timeout for a poll() that should return at `until_ms`, or at the deadline if sooner. */
int patience_poll_ms(struct patience patience, int64_t until_ms);
/* Sleeps until `until_ms`, or fails as patience_check does. */
MUST_CHECK enum subtx_status patience_sleep(struct patience patience, int64_t until_ms,
                                            struct subtx_error *err);

#endif
