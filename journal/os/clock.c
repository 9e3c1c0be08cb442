#include "journal/os/clock.h"

#include <limits.h>
#include <time.h>

int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t clock_monotonic_ms(void)
{
    return clock_ns(CLOCK_MONOTONIC) / 1000000;
}

int clock_left_ms(int64_t deadline_ms)
{
    int64_t now_ms = clock_monotonic_ms();
    if (deadline_ms <= now_ms)
        return 0;
    return deadline_ms - now_ms < INT_MAX ? (int)(deadline_ms - now_ms) : INT_MAX;
}

int64_t clock_wall_ms(void)
{
    return clock_ns(CLOCK_REALTIME) / 1000000;
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec duration = {duration_ms / 1000, duration_ms % 1000 * 1000000};
    nanosleep(&duration, NULL);
}

int64_t clock_file_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

void clock_await_file_time(int64_t time_ns)
{
    enum {
        LONGEST_WAIT_MS = 50 /* in case the clock is set back */
    };
    for (int i = 0; i < LONGEST_WAIT_MS && clock_ns(CLOCK_REALTIME_COARSE) < time_ns; i++)
        clock_sleep_ms(1);
}
