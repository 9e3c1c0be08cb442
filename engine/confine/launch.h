/* launch.h: running one command on an overlay, behind the fence, until all of it has ended. */
#ifndef ENGINE_CONFINE_LAUNCH_H
#define ENGINE_CONFINE_LAUNCH_H

#include "engine/confine/namespace.h"
#include "engine/confine/relay.h"
#include "engine/confine/supervisor.h"

#include <subtx/engine.h>

struct launch {
    const struct room *room;
    int root_fd;
    int layers_fd; /* the folder in which the overlay's work folder is to be made */
    struct overlay project;
    struct fence_options fence;
    struct relay_options streams;
    int64_t deadline_ms; /* monotonic */
    const struct subtx_cancel *cancel;
    /* Called often while the command runs, and before its output is passed on. May be NULL. */
    void (*meanwhile)(void *context);
    void *context;
};

/* Zero is empty. */
struct ending {
    bool ran;        /* to its own end, or until it was stopped */
    bool typed_into; /* by a person at the terminal */
    int exit_code;   /* 128 plus the number of a signal that killed it */
    struct transcript transcript;
    struct buffer hints; /* see hints.h */
};

void ending_release(struct ending *ending);

/*
 * SUBTX_OK whatever the exit code; SUBTX_TIMEOUT or SUBTX_CANCELLED if the command was stopped,
 * and the ending is filled then too. SUBTX_UNSUPPORTED ("no_sandbox") if it could not start.
 */
MUST_CHECK enum subtx_status launch_run(const struct launch *launch, struct ending *ending,
                                        struct subtx_error *err);

#endif
