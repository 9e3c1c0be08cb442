/* The waits between attempts, on a clock that is only a number. */
#include "tests/support/test.h"

#include "engine/provider/retry.h"

/* Fails until told to stop, and gives the verdict. */
static enum retry_verdict keep_failing(struct retry *retry, int paid)
{
    for (;;) {
        retry->failures++;
        retry->paid_failures += paid;
        int64_t wait_ms = 0;
        enum retry_verdict verdict = retry_decide(retry, &wait_ms);
        if (verdict != RETRY_WAIT)
            return verdict;
        assert_in_range(wait_ms, 1, 8000);
        retry->left_ms -= wait_ms;
    }
}

static void an_outage_is_waited_out_until_the_deadline_without_flooding(void **state)
{
    (void)state;
    for (int64_t asked_ms = -1; asked_ms <= 0; asked_ms++) {
        struct retry retry = {.ever_responded = true, .asked_ms = asked_ms, .left_ms = 1800000};
        assert_int_equal(keep_failing(&retry, 0), RETRY_OUT_OF_TIME);
        assert_in_range(retry.left_ms, 1, asked_ms < 0 ? 1000 : 8000);
        assert_in_range(retry.failures, 200, 320);
    }
}

static void a_long_wait_that_is_asked_for_is_kept_whole(void **state)
{
    (void)state;
    struct retry retry = {
        .failures = 1, .ever_responded = true, .asked_ms = 61000, .left_ms = 62000};
    int64_t wait_ms = 0;
    assert_int_equal(retry_decide(&retry, &wait_ms), RETRY_WAIT);
    assert_int_equal(wait_ms, 61000);
}

static void a_server_that_never_responded_or_keeps_billing_is_left_soon(void **state)
{
    (void)state;
    struct retry retry = {.asked_ms = -1, .left_ms = 1800000};
    assert_int_equal(keep_failing(&retry, 0), RETRY_POINTLESS);
    assert_int_equal(retry.failures, 3);
    retry = (struct retry){.ever_responded = true, .asked_ms = -1, .left_ms = 1800000};
    assert_int_equal(keep_failing(&retry, 1), RETRY_POINTLESS);
    assert_int_equal(retry.failures, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outage_is_waited_out_until_the_deadline_without_flooding),
        cmocka_unit_test(a_long_wait_that_is_asked_for_is_kept_whole),
        cmocka_unit_test(a_server_that_never_responded_or_keeps_billing_is_left_soon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
