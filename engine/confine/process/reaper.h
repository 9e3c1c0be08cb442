/*
 * reaper.h: the processes under this one, which is their subreaper.
 *
 * They are in sessions that they made, so a process group holds only them, or none of them.
 */
#ifndef ENGINE_CONFINE_PROCESS_REAPER_H
#define ENGINE_CONFINE_PROCESS_REAPER_H

#include <stdbool.h>
#include <sys/types.h>

/* `id` may be a thread's. This process is not among them. */
bool reaper_has(pid_t id);
/* The process that a thread belongs to, or -1. */
pid_t reaper_process_of(pid_t thread);
/* Asks of each, until the answer is true. Returns whether it was. */
bool reaper_find(bool (*matches)(pid_t process, void *context), void *context);

/*
 * Kills and reaps them all, and gives the status of `first` as process_wait() does. They must be
 * unable to change their groups by now, or one that forks fast enough could stay ahead.
 */
int reaper_end_all(pid_t first);

#endif
