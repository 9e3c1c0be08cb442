#include "engine/provider/retry.h"

#include <sodium.h>

enum {
    ATTEMPTS_WITHOUT_RESPONSE = 3,
    ATTEMPTS_PAID = 10,
    FIRST_BACKOFF_MS = 500,
    LONGEST_BACKOFF_MS = 8000,
};

static int64_t doubled_ms(int64_t first_ms, int failures)
{
    int64_t ms = first_ms;
    while (--failures > 0 && ms < LONGEST_BACKOFF_MS)
        ms *= 2;
    return ms < LONGEST_BACKOFF_MS ? ms : LONGEST_BACKOFF_MS;
}

static int64_t choose_wait_ms(const struct retry *retry)
{
    if (retry->asked_ms >= 0) {
        /* Otherwise a server that keeps saying "Retry-After: 0" would be flooded. */
        int64_t least_ms = doubled_ms(1, retry->failures);
        return retry->asked_ms > least_ms ? retry->asked_ms : least_ms;
    }
    int64_t wait_ms = doubled_ms(FIRST_BACKOFF_MS, retry->failures);
    /* The jitter keeps children that failed together from coming back together. */
    wait_ms -= randombytes_uniform((uint32_t)wait_ms / 4);
    /* Near the deadline, try sooner rather than not at all. */
    int64_t half_ms = retry->left_ms / 2;
    return wait_ms > half_ms && half_ms >= FIRST_BACKOFF_MS ? half_ms : wait_ms;
}

enum retry_verdict retry_decide(const struct retry *retry, int64_t *wait_ms)
{
    if ((!retry->ever_responded && retry->failures >= ATTEMPTS_WITHOUT_RESPONSE) ||
        retry->paid_failures >= ATTEMPTS_PAID)
        return RETRY_POINTLESS;
    *wait_ms = choose_wait_ms(retry);
    return *wait_ms < retry->left_ms ? RETRY_WAIT : RETRY_OUT_OF_TIME;
}
