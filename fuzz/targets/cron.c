/* Any text is refused with a reason, or fires in order at exactly the minutes that it names. */
#include "fuzz/support/fuzz.h"

#include "engine/cron/cron.h"
#include "journal/base/utf8.h"

#include <time.h>

enum {
    MINUTE_MS = 60000,
    FIRINGS = 3,
    CHECKED_MINUTES = 90,
};

/* 29 February can take forty years to fall on a given day of the week. */
#define LONGEST_WAIT_MS (INT64_C(41) * 366 * 24 * 60 * MINUTE_MS)

static struct tm local_time(int64_t at_ms)
{
    struct tm local;
    assert_non_null(localtime_r(&(time_t){at_ms / 1000}, &local));
    return local;
}

static bool names(const struct cron *cron, int64_t at_ms)
{
    struct tm local = local_time(at_ms);
    const uint64_t *values = cron->values;
    uint64_t day = values[CRON_DAY] >> local.tm_mday & 1;
    uint64_t weekday = values[CRON_WEEKDAY] >> local.tm_wday & 1;
    return (cron->either_day ? day | weekday : day & weekday) &
           values[CRON_MONTH] >> (local.tm_mon + 1) & values[CRON_HOUR] >> local.tm_hour &
           values[CRON_MINUTE] >> local.tm_min;
}

/* Whether the clock showed the same half an hour or an hour earlier. */
static bool is_second_pass(int64_t at_ms)
{
    long offset = local_time(at_ms).tm_gmtoff;
    long back = local_time(at_ms - INT64_C(60) * MINUTE_MS).tm_gmtoff - offset;
    return back > 0 && local_time(at_ms - back * 1000).tm_gmtoff != offset;
}

static int64_t check_next(const struct cron *cron, int64_t after_ms)
{
    int64_t next_ms = cron_next_ms(cron, after_ms);
    assert_true(next_ms > after_ms && next_ms - after_ms < LONGEST_WAIT_MS);
    assert_true(next_ms % MINUTE_MS == 0);
    assert_true(cron_next_ms(cron, next_ms - 1) == next_ms);
    assert_true(cron_next_ms(cron, after_ms + (next_ms - after_ms) / 2) == next_ms);
    bool follows_jump = local_time(next_ms).tm_gmtoff > local_time(next_ms - 1).tm_gmtoff;
    assert_true(names(cron, next_ms) || follows_jump);

    bool is_hourly = cron->values[CRON_HOUR] == (1 << 24) - 1;
    assert_true(is_hourly || !is_second_pass(next_ms));
    int64_t minute_ms = after_ms - after_ms % MINUTE_MS + MINUTE_MS;
    for (int i = 0; i < CHECKED_MINUTES && minute_ms < next_ms; i++, minute_ms += MINUTE_MS)
        assert_true(!names(cron, minute_ms) || (!is_hourly && is_second_pass(minute_ms)));
    return next_ms;
}

void fuzz_one(struct bytes input)
{
    /* Each starts two hours before its clocks change. */
    static const struct start {
        const char *zone;
        int64_t seconds;
    } starts[] = {
        {"UTC0", 1835395200},
        {"EST5EDT,M3.2.0,M11.1.0", 1805000400},
        {"EST5EDT,M3.2.0,M11.1.0", 1825560000},
        {"<+1030>-10:30<+11>-11,M10.1.0,M4.1.0", 1806757200},
        {"<+1030>-10:30<+11>-11,M10.1.0,M4.1.0", 1822483800},
        {"<-04>4<-03>,M9.1.6/24,M4.1.6/24", 1820109600},
    };
    AUTO(arena_release) struct arena arena = {0};
    const char *text = input_line(&input, &arena);
    struct cron cron;
    struct subtx_error err;
    if (cron_parse(text, &cron, &err) != SUBTX_OK) {
        assert_true(strcmp(err.code, "invalid_schedule") == 0);
        assert_true(!utf8_is_valid(bytes_of(text)) || utf8_is_valid(bytes_of(err.message)));
        return;
    }
    struct start start = input_pick(&input, starts);
    assert_system(setenv("TZ", start.zone, 1) == 0);
    int64_t at_ms = start.seconds * 1000 + (int64_t)input_below(&input, 256) * (MINUTE_MS - 7);
    for (int i = 0; i < FIRINGS; i++)
        at_ms = check_next(&cron, at_ms);
}
