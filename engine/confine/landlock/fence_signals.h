/* fence_signals.h: the trapped calls that name a process, which must be one of the command's. */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_SIGNALS_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_SIGNALS_H

#include "engine/confine/landlock/fence.h"

int64_t fence_kill(const struct trap_call *call);
int64_t fence_kill_thread(const struct trap_call *call);
int64_t fence_kill_by_descriptor(const struct trap_call *call);

/* For a call that may name only its caller, in the argument of that index. */
int64_t fence_only_self(const struct trap_call *call, unsigned argument);

#endif
