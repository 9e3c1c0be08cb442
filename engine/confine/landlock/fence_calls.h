/*
 * fence_calls.h: the system calls that a command in a mirror may make, and who judges each.
 *
 * All that are not listed fail with ENOSYS, as do those of another ABI, so that a call which a
 * later kernel adds opens nothing. Programs take that for an older kernel, and use an older call.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_CALLS_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_CALLS_H

#include "engine/confine/landlock/fence_sockets.h"

enum {
    FENCE_CALLS_MAX = 64,
};

/* Zero but for the fence. It lasts as long as the supervisor. */
struct fence_calls {
    const struct fence *fence;
    int numbers[FENCE_CALLS_MAX]; /* of those that are trapped */
    size_t count;
    struct fence_sockets sockets;
};

/* Returns 0 or a negative errno value. */
MUST_CHECK int fence_calls_compile(struct fence_calls *calls, struct trap_filter *filter);
/* False if it cannot be answered yet, and is to be served again soon. */
MUST_CHECK bool fence_calls_serve(struct fence_calls *calls, const struct trap_call *call);

#endif
