#include "tests/support/test.h"

#include "engine/cron/cron.h"

#include <time.h>

#define NEW_YORK "EST5EDT,M3.2.0,M11.1.0"
#define LORD_HOWE "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0" /* changes by half an hour */
#define SANTIAGO "<-04>4<-03>,M9.1.6/24,M4.1.6/24"       /* skips midnight */
#define FORM "%Y-%m-%d %H:%M %z"

static struct cron parse(const char *text)
{
    struct cron cron;
    struct subtx_error err;
    assert_ok(cron_parse(text, &cron, &err));
    return cron;
}

/* `times` is the start, then the occurrences that follow it. */
static void check_occurrences(const char *zone, const char *text, const char *const *times)
{
    assert_system(setenv("TZ", zone, 1) == 0);
    struct cron cron = parse(text);
    struct tm parts = {0};
    assert_non_null(strptime(times[0], FORM, &parts));
    long offset = parts.tm_gmtoff;
    int64_t at_ms = (timegm(&parts) - offset) * 1000;
    for (times++; *times; times++) {
        at_ms = cron_next_ms(&cron, at_ms);
        char shown[40];
        assert_true(
            strftime(shown, sizeof shown, FORM, localtime_r(&(time_t){at_ms / 1000}, &parts)));
        assert_string_equal(shown, *times);
    }
}

#define assert_occurrences(zone, text, ...) \
    check_occurrences(zone, text, (const char *const[]){__VA_ARGS__, NULL})

static void spellings_of_one_schedule_agree(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"@daily", "0 0 * * *"},
        {" @HOURLY\r\n", "0 * * * *"},
        {"@weekly", "0 0 * * 7"},
        {"@monthly", "0 0 1 * *"},
        {"@annually", "0 0 1 jan *"},
        {"\t05  09 * * *\n", "5 9 * * *"},
        {"*/20 10-16/3 * * *", "0,20,40 10,13,16 * * *"},
        {"45/5 * */10 * *", "45,50,55 * 1,11,21,31 * *"},
        {"0 0 * JAN-Mar,december Mon-FRIDAY", "0 0 * 1-3,12 1-5"},
        {"0 0 * * fri-sun", "0 0 * * 0,5,6"},
        {"0 0 * * 7-2", "0 0 * * sun-tue"},
        {"0 0 * * 0-7", "0 0 * * *"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct cron first = parse(pairs[i][0]);
        struct cron second = parse(pairs[i][1]);
        assert_memory_equal(first.values, second.values, sizeof first.values);
        assert_int_equal(first.either_day, second.either_day);
    }
}

static void a_mistake_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not 0"},
        {"0 0 9 * * *", "not 6"},
        {"60 * * * *", "minute must be a number from 0 to 59"},
        {"* 24 * * *", "hour"},
        {"* * 0 * *", "day of the month"},
        {"* * * 13 *", "month"},
        {"* * * * 8", "day of the week"},
        {"* * * * mondays", "\"mondays\""},
        {"* * * ju *", "\"ju\""},
        {"1,,2 * * * *", "minute"},
        {"-1 * * * *", "minute"},
        {"99999999999999999999 * * * *", "minute"},
        {"*/0 * * * *", "step"},
        {"*/90 * * * *", "from 1 to 60"},
        {"0 22-2 * * *", "write 22-23,0-2"},
        {"@reboot", "@daily"},
        {"0 0 30 2 *", "never fire"},
        {"0 0 31 apr,jun */2", "never fire"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cron cron;
        struct subtx_error err;
        assert_error(cron_parse(cases[i][0], &cron, &err), SUBTX_INVALID, "invalid_schedule");
        assert_contains(err.message, cases[i][1]);
    }
}

static void either_day_field_matches_unless_one_starts_with_a_star(void **state)
{
    (void)state;
    assert_occurrences("UTC0", "0 0 13 * fri", "2027-01-07 00:00 +0000", "2027-01-08 00:00 +0000",
                       "2027-01-13 00:00 +0000", "2027-01-15 00:00 +0000");
    assert_occurrences("UTC0", "0 0 30 2 mon", "2027-01-01 00:00 +0000", "2027-02-01 00:00 +0000");
    assert_occurrences("UTC0", "0 0 */2 * fri", "2027-01-01 00:00 +0000", "2027-01-15 00:00 +0000");
}

static void a_leap_day_is_found_across_a_century(void **state)
{
    (void)state;
    assert_occurrences("UTC0", "0 0 29 2 *", "2096-03-01 00:00 +0000", "2104-02-29 00:00 +0000");
    assert_occurrences("UTC0", "0 0 29 2 */7", "2088-03-01 00:00 +0000", "2128-02-29 00:00 +0000");
}

static void a_skipped_time_fires_once_at_the_jump(void **state)
{
    (void)state;
    assert_occurrences(NEW_YORK, "15,45 2 * * *", "2027-03-13 12:00 -0500",
                       "2027-03-14 03:00 -0400", "2027-03-15 02:15 -0400");
    assert_occurrences(NEW_YORK, "0 2,3 * * *", "2027-03-13 12:00 -0500", "2027-03-14 03:00 -0400",
                       "2027-03-15 02:00 -0400");
    assert_occurrences(LORD_HOWE, "10 2 * * *", "2027-10-02 12:00 +1030", "2027-10-03 02:30 +1100",
                       "2027-10-04 02:10 +1100");
    assert_occurrences(SANTIAGO, "@daily", "2027-09-04 12:00 -0400", "2027-09-05 01:00 -0300",
                       "2027-09-06 00:00 -0300");
}

static void a_repeated_time_fires_once(void **state)
{
    (void)state;
    assert_occurrences(NEW_YORK, "30 1 * * *", "2027-11-06 12:00 -0400", "2027-11-07 01:30 -0400",
                       "2027-11-08 01:30 -0500");
    assert_occurrences(NEW_YORK, "30 1 * * *", "2027-11-07 01:10 -0500", "2027-11-08 01:30 -0500");
    assert_occurrences(LORD_HOWE, "45 1 * * *", "2027-04-03 12:00 +1100", "2027-04-04 01:45 +1100",
                       "2027-04-05 01:45 +1030");
}

static void an_hourly_schedule_keeps_even_intervals(void **state)
{
    (void)state;
    assert_occurrences(NEW_YORK, "10,40 * * * *", "2027-11-07 01:00 -0400",
                       "2027-11-07 01:10 -0400", "2027-11-07 01:40 -0400", "2027-11-07 01:10 -0500",
                       "2027-11-07 01:40 -0500", "2027-11-07 02:10 -0500");
    assert_occurrences(NEW_YORK, "30 * * * *", "2027-03-14 01:00 -0500", "2027-03-14 01:30 -0500",
                       "2027-03-14 03:30 -0400");
}

static void any_daily_time_fires_on_each_day_of_a_year(void **state)
{
    (void)state;
    static const char *const zones[] = {NEW_YORK, LORD_HOWE, SANTIAGO};
    for (size_t zone = 0; zone < COUNT_OF(zones); zone++) {
        assert_system(setenv("TZ", zones[zone], 1) == 0);
        for (int minutes = 0; minutes < 24 * 60; minutes += 15) {
            AUTO_FREE char *text = text_format("%d %d * * *", minutes % 60, minutes / 60);
            struct cron cron = parse(text);
            struct tm local = {.tm_year = 2027 - 1900, .tm_mday = 1, .tm_isdst = -1};
            int64_t at_ms = (int64_t)mktime(&local) * 1000 - 1;
            for (int day = 0; day < 365; day++) {
                at_ms = cron_next_ms(&cron, at_ms);
                assert_non_null(localtime_r(&(time_t){at_ms / 1000}, &local));
                assert_int_equal(local.tm_yday, day);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_schedule_agree),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(either_day_field_matches_unless_one_starts_with_a_star),
        cmocka_unit_test(a_leap_day_is_found_across_a_century),
        cmocka_unit_test(a_skipped_time_fires_once_at_the_jump),
        cmocka_unit_test(a_repeated_time_fires_once),
        cmocka_unit_test(an_hourly_schedule_keeps_even_intervals),
        cmocka_unit_test(any_daily_time_fires_on_each_day_of_a_year),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
