/* retry.h: how long to wait before asking a server again, and when to stop. It reads no clock. */
#ifndef ENGINE_PROVIDER_RETRY_H
#define ENGINE_PROVIDER_RETRY_H

#include <stdbool.h>
#include <stdint.h>

/* The failures of one turn so far, each of a kind that passes. */
struct retry {
    int failures;
    int paid_failures;   /* those that came after the model had begun to write */
    bool ever_responded; /* the server has sent some response, in this turn or an earlier one */
    int64_t asked_ms;    /* the wait that the latest asked for; negative for none */
    int64_t left_ms;     /* until the deadline */
};

enum retry_verdict {
    RETRY_WAIT,
    RETRY_POINTLESS,   /* the address is probably wrong, or each attempt costs money */
    RETRY_OUT_OF_TIME, /* the wait would pass the deadline */
};

/* Sets `wait_ms` unless it is pointless. */
enum retry_verdict retry_decide(const struct retry *retry, int64_t *wait_ms);

#endif
