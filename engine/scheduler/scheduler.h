/*
 * scheduler.h: the occurrences of one process, and starting those that are due.
 *
 *     for (;;) {
 *         scheduler_step(scheduler);
 *         scheduler_wait(scheduler, ...);
 *     }
 */
#ifndef ENGINE_SCHEDULER_SCHEDULER_H
#define ENGINE_SCHEDULER_SCHEDULER_H

#include "engine/scheduler/occurrence.h"

#include <subtx/engine.h>

enum scheduler_role {
    /* It fires what is due. Its scope is the ceiling; without one, schedules are read-only. */
    SCHEDULER_SERVER,
    /* It runs only what it is told to. Its scope is a ceiling if it allows anything. */
    SCHEDULER_SHELL,
};

/* The report lasts for the call. */
typedef void scheduler_listener(void *context, const struct occurrence_report *report);

struct scheduler_options {
    enum scheduler_role role;
    const struct request *defaults; /* the project and the settings of every run; borrowed */
    /* The rest is optional. */
    const struct subtx_cancel *cancel; /* once requested, all occurrences end and none starts */
    int64_t (*clock)(void *context);   /* milliseconds since the epoch */
    scheduler_listener *ended;         /* told of every run that started */
    void (*trouble)(void *context, const char *message);
    void *context;
};

struct scheduler;

MUST_CHECK enum subtx_status scheduler_open(const struct scheduler_options *options,
                                            struct scheduler **scheduler, struct subtx_error *err);
/* Cancels every occurrence, and waits until each has ended and been reported. */
void scheduler_close(struct scheduler *scheduler);

struct schedules *scheduler_schedules(const struct scheduler *scheduler);

/* These check `fields` as scheduled_change() does. `schedule` gets the record, in `arena`. */
MUST_CHECK enum subtx_status scheduler_add(struct scheduler *scheduler, const cJSON *fields,
                                           struct arena *arena, struct scheduled *schedule,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status scheduler_change(struct scheduler *scheduler, const char *id,
                                              const cJSON *fields, struct subtx_error *err);

/*
 * Runs a schedule, enabled or not, as soon as a slot is free. On success `ended` is called exactly
 * once, from a later step. SUBTX_CLAIMED if the schedule is running already.
 */
MUST_CHECK enum subtx_status scheduler_run(struct scheduler *scheduler, const char *id,
                                           scheduler_listener *ended, void *context,
                                           struct subtx_error *err);

/* Does all that can be done without waiting. */
void scheduler_step(struct scheduler *scheduler);
/* Sleeps until a step may have work, `fd` (-1 for none) is readable, or `limit_ms` has passed. */
void scheduler_wait(const struct scheduler *scheduler, int fd, int64_t limit_ms);
/* Whether any occurrence has not ended. */
bool scheduler_is_busy(const struct scheduler *scheduler);
/* Steps and waits until none is left. */
void scheduler_finish(struct scheduler *scheduler);

DEFINE_CLEANUP(struct scheduler, scheduler_close)

#endif
