/*
 * fence_supervisor.h: the forked process that fences a command in a mirror, and outlives it.
 *
 *     subtx -> supervisor, a subreaper -> the command, in a session of its own
 *
 * It has the descriptors of supervisor.h, and reports in the same way, once it has reaped every
 * process. If it is killed itself, those that are left can open nothing more.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_SUPERVISOR_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_SUPERVISOR_H

#include "engine/confine/landlock/fence.h"

/* For the new process of process_fork(). The deadline is monotonic. */
_Noreturn void fence_supervisor_main(const struct fence *fence, int64_t deadline_ms);

#endif
