/*
 * occurrence.h: one run of a schedule, from its turn to its delivery. Nothing here blocks.
 *
 *     waiting for a slot -> running in a worker -> delivering -> ended
 *
 * It holds the schedule's lock throughout, and a slot while the worker lives. The start is recorded
 * before the worker exists, so a crash can lose a run but never repeat one. The outcome is recorded
 * before delivery begins, and nothing that follows changes it.
 */
#ifndef ENGINE_SCHEDULER_OCCURRENCE_H
#define ENGINE_SCHEDULER_OCCURRENCE_H

#include "engine/request/result.h"
#include "engine/scheduler/schedules.h"

/* What all the occurrences of one process share. It must outlive them. */
struct occurrence_context {
    struct schedules *schedules;
    const struct request *defaults;
    struct scheduled_rules rules;
};

enum occurrence_cause {
    OCCURRENCE_DUE,    /* it is dropped if, by its turn, the schedule is no longer due */
    OCCURRENCE_MANUAL, /* the schedule is neither consulted nor moved */
};

struct occurrence_report {
    const struct scheduled *schedule;
    bool started;     /* otherwise nothing ran and nothing was recorded */
    bool was_dropped; /* it did not start, because the schedule was removed or is no longer due */
    struct result result; /* a result, or else a refusal */
    const char *reply;
    struct last_run last;
    const char *delivery_error;
};

struct occurrence;

/* SUBTX_CLAIMED, code "running", if the schedule has an occurrence already, in any process. */
MUST_CHECK enum subtx_status occurrence_open(const struct occurrence_context *context,
                                             const struct scheduled *schedule,
                                             enum occurrence_cause cause,
                                             struct occurrence **occurrence,
                                             struct subtx_error *err);
/* Waits for the rollback if it is running. */
void occurrence_close(struct occurrence *occurrence);

/* Goes as far as it can without waiting. Returns the report once it has ended, else NULL. */
const struct occurrence_report *occurrence_advance(struct occurrence *occurrence, int64_t now_ms);
/* What to poll before advancing again; -1 while it waits for a slot. */
int occurrence_fd(const struct occurrence *occurrence);
/* Asks it to end soon: the work rolls back, and nothing more is sent. */
void occurrence_cancel(struct occurrence *occurrence);

/* {"ok", "reply", "result", "lastError"} */
cJSON *occurrence_report_json(const struct occurrence_report *report);

DEFINE_CLEANUP(struct occurrence, occurrence_close)

#endif
