/*
 * timetable.h: a project's scheduled tasks, which servers and shells share.
 *
 *     STORE/schedules/data.mdb, lock.mdb   the records
 *     STORE/schedules/owners               a number is owned for each task and each slot in use
 *     STORE/schedules/token                see access.h
 *
 * Every change is durable when it returns. Locks end with their process, so a run whose record
 * says "running" while its task is unlocked was interrupted, and reads that way.
 */
#ifndef ENGINE_SCHEDULER_TIMETABLE_H
#define ENGINE_SCHEDULER_TIMETABLE_H

#include "engine/scheduler/scheduled.h"
#include "journal/records/folder.h"

enum {
    TIMETABLE_TASK_LIMIT = 1000,
    TIMETABLE_SLOTS = 4, /* runs at once, in all processes together */
};

struct timetable;

/* With STORE_EXISTING a project that has none reads as empty. */
MUST_CHECK enum subtx_status timetable_open(const struct request *project, enum store_mode mode,
                                            struct timetable **timetable, struct subtx_error *err);
void timetable_close(struct timetable *timetable);
/* Its folder. The descriptor is borrowed. */
const char *timetable_path(const struct timetable *timetable);
int timetable_fd(const struct timetable *timetable);

/* SUBTX_CONFLICT ("project_moved") if the project is no longer at the path where it was opened. */
MUST_CHECK enum subtx_status timetable_check_project(const struct timetable *timetable,
                                                     struct subtx_error *err);

/* Gives the task its id and its number. */
MUST_CHECK enum subtx_status timetable_add(struct timetable *timetable, struct scheduled *task,
                                           struct arena *arena, struct subtx_error *err);
/* Adds a struct scheduled for each, oldest first. */
MUST_CHECK enum subtx_status timetable_list(struct timetable *timetable, struct arena *arena,
                                            struct list *tasks, struct subtx_error *err);
/* A number that rises with every change. */
MUST_CHECK enum subtx_status timetable_revision(struct timetable *timetable, uint64_t *revision,
                                                struct subtx_error *err);

/* These take a whole id, and fail with SUBTX_NOT_FOUND if no task has it. */

MUST_CHECK enum subtx_status timetable_get(struct timetable *timetable, const char *id,
                                           struct arena *arena, struct scheduled *task,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status timetable_remove(struct timetable *timetable, const char *id,
                                              struct subtx_error *err);

/* It may be called more than once, on a fresh copy each time. If it fails, nothing is stored. */
typedef enum subtx_status timetable_edit(struct scheduled *task, void *context,
                                         struct subtx_error *err);

/* Reads, edits and stores with no other writer in between. `task` gets what was stored. */
MUST_CHECK enum subtx_status timetable_update(struct timetable *timetable, const char *id,
                                              timetable_edit *edit, void *context,
                                              struct arena *arena, struct scheduled *task,
                                              struct subtx_error *err);

/* Each gives a descriptor that holds the lock until it is closed; -EAGAIN if it is taken. */

MUST_CHECK int timetable_lock_task(const struct timetable *timetable, const struct scheduled *task);
MUST_CHECK int timetable_lock_slot(const struct timetable *timetable);

DEFINE_CLEANUP(struct timetable, timetable_close)

#endif
