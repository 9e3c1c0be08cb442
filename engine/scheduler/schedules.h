/*
 * schedules.h: a project's schedules, which servers and shells share.
 *
 *     STORE/schedules/data.mdb, lock.mdb   the records
 *     STORE/schedules/turns                a number is owned for each schedule and each slot in use
 *     STORE/schedules/token                see access.h
 *
 * Every change is durable when it returns. Locks end with their process, so a run whose record
 * says "running" while its schedule is unlocked was interrupted, and reads that way.
 */
#ifndef ENGINE_SCHEDULER_SCHEDULES_H
#define ENGINE_SCHEDULER_SCHEDULES_H

#include "engine/scheduler/scheduled.h"
#include "journal/records/folder.h"

enum {
    SCHEDULES_LIMIT = 1000,
    SCHEDULES_SLOTS = 4, /* runs at once, in all processes together */
};

struct schedules;

/* With STORE_EXISTING a project that has none reads as empty. */
MUST_CHECK enum subtx_status schedules_open(const struct request *project, enum store_mode mode,
                                            struct schedules **schedules, struct subtx_error *err);
void schedules_close(struct schedules *schedules);
/* Its folder. The descriptor is borrowed. */
const char *schedules_path(const struct schedules *schedules);
int schedules_fd(const struct schedules *schedules);

/* SUBTX_CONFLICT ("project_moved") if the project is no longer at the path where it was opened. */
MUST_CHECK enum subtx_status schedules_check_project(const struct schedules *schedules,
                                                     struct subtx_error *err);

/* Gives the schedule its id and its number. */
MUST_CHECK enum subtx_status schedules_add(struct schedules *schedules, struct scheduled *schedule,
                                           struct arena *arena, struct subtx_error *err);
/* Adds a struct scheduled for each, oldest first. */
MUST_CHECK enum subtx_status schedules_list(struct schedules *schedules, struct arena *arena,
                                            struct list *all, struct subtx_error *err);
/* A number that rises with every change. */
MUST_CHECK enum subtx_status schedules_revision(struct schedules *schedules, uint64_t *revision,
                                                struct subtx_error *err);

/* These take a whole id, and fail with SUBTX_NOT_FOUND if no schedule has it. */

MUST_CHECK enum subtx_status schedules_get(struct schedules *schedules, const char *id,
                                           struct arena *arena, struct scheduled *schedule,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status schedules_remove(struct schedules *schedules, const char *id,
                                              struct subtx_error *err);

/* It may be called more than once, on a fresh copy each time. If it fails, nothing is stored. */
typedef enum subtx_status schedules_edit(struct scheduled *schedule, void *context,
                                         struct subtx_error *err);

/* Reads, edits and stores with no other writer in between. `schedule` gets what was stored. */
MUST_CHECK enum subtx_status schedules_update(struct schedules *schedules, const char *id,
                                              schedules_edit *edit, void *context,
                                              struct arena *arena, struct scheduled *schedule,
                                              struct subtx_error *err);

/* Each gives a descriptor that holds the lock until it is closed; -EAGAIN if it is taken. */

MUST_CHECK int schedules_lock(const struct schedules *schedules, const struct scheduled *schedule);
MUST_CHECK int schedules_lock_slot(const struct schedules *schedules);

DEFINE_CLEANUP(struct schedules, schedules_close)

#endif
