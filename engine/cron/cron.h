/*
 * cron.h: five-field cron expressions, and when they fire in the process's time zone.
 *
 * When the clocks change, a schedule that names its hours fires once for each time that it names:
 * a skipped time at the moment of the jump, a repeated one on its first pass. A schedule for every
 * hour follows the clock as it goes, so its intervals stay even.
 */
#ifndef ENGINE_CRON_CRON_H
#define ENGINE_CRON_CRON_H

#include "journal/base/error.h"

enum cron_field {
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_FIELDS,
};

struct cron {
    uint64_t values[CRON_FIELDS]; /* bit N is set if N matches; Sunday is 0 */
    bool either_day;              /* neither day field starts with `*`, so one match is enough */
};

/* SUBTX_INVALID, code "invalid_schedule", if `text` is malformed or could never fire. */
MUST_CHECK enum subtx_status cron_parse(const char *text, struct cron *cron,
                                        struct subtx_error *err);

/* The first firing later than `after_ms`. Both count from the epoch. `cron` is a parsed one. */
int64_t cron_next_ms(const struct cron *cron, int64_t after_ms);

#endif
