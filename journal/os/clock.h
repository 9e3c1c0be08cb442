/* clock.h: time, in milliseconds. */
#ifndef JOURNAL_OS_CLOCK_H
#define JOURNAL_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

/* For deadlines. */
int64_t clock_monotonic_ms(void);
/* The timeout for a poll() that should return by such a deadline: 0 once it has passed. */
int clock_left_ms(int64_t deadline_ms);
/* For records: since the epoch. */
int64_t clock_wall_ms(void);
/* A signal may end the sleep early. */
void clock_sleep_ms(int64_t duration_ms);
/* Any clock of clock_gettime(2), in nanoseconds. */
int64_t clock_ns(clockid_t clock);

/* Since the epoch. No file that was written earlier has a later time. */
int64_t clock_file_ns(void);
/* A file's time may lag the true one by a tick. After this, no change gets one before `time_ns`. */
void clock_await_file_time(int64_t time_ns);

#endif
