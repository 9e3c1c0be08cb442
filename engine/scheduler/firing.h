/*
 * firing.h: one run of a scheduled task, from its turn to its delivery. Nothing here blocks.
 *
 *     waiting for a slot -> running in a worker -> delivering -> ended
 *
 * It holds the task's lock throughout, and a slot while the worker lives. The start is recorded
 * before the worker exists, so a crash can lose a run but never repeat one. The outcome is recorded
 * before delivery begins, and nothing that follows changes it.
 */
#ifndef ENGINE_SCHEDULER_FIRING_H
#define ENGINE_SCHEDULER_FIRING_H

#include "engine/request/result.h"
#include "engine/scheduler/timetable.h"

/* What all the firings of one process share. It must outlive them. */
struct firing_context {
    struct timetable *timetable;
    const struct request *defaults;
    struct scheduled_rules rules;
};

enum firing_cause {
    FIRING_DUE,    /* it is dropped if, by its turn, the task is no longer due */
    FIRING_MANUAL, /* the schedule is neither consulted nor moved */
};

struct firing_report {
    const struct scheduled *task;
    bool started;         /* otherwise nothing ran and nothing was recorded */
    bool was_dropped;     /* it did not start, because the task was removed or is no longer due */
    struct result result; /* a result, or else a refusal */
    const char *reply;
    struct last_run last;
    const char *delivery_error;
};

struct firing;

/* SUBTX_CLAIMED, code "running", if the task has a firing already, in any process. */
MUST_CHECK enum subtx_status firing_open(const struct firing_context *context,
                                         const struct scheduled *task, enum firing_cause cause,
                                         struct firing **firing, struct subtx_error *err);
/* Waits for the rollback if it is running. */
void firing_close(struct firing *firing);

/* Goes as far as it can without waiting. Returns the report once it has ended, else NULL. */
const struct firing_report *firing_advance(struct firing *firing, int64_t now_ms);
/* What to poll before advancing again; -1 while it waits for a slot. */
int firing_fd(const struct firing *firing);
/* Asks it to end soon: the work rolls back, and nothing more is sent. */
void firing_cancel(struct firing *firing);

/* {"ok", "reply", "result", "lastError"} */
cJSON *firing_report_json(const struct firing_report *report);

DEFINE_CLEANUP(struct firing, firing_close)

#endif
