/*
 * supervisor.h: the forked process that mounts a command's overlays and outlives all that it
 * starts.
 *
 *     subtx -> supervisor -> bubblewrap, first in a process namespace -> the command
 *                         -> the renamer (renamer.h)
 *
 * When bubblewrap ends, the kernel kills the rest of its namespace before the supervisor hears of
 * it. So once the supervisor has reported, nothing can write to the upper layer any more. It kills
 * bubblewrap at the deadline, or when its stop pipe is closed, which subtx's death does too.
 */
#ifndef ENGINE_CONFINE_OVERLAY_SUPERVISOR_H
#define ENGINE_CONFINE_OVERLAY_SUPERVISOR_H

#include "engine/confine/overlay/bubblewrap.h"

#include <sys/stat.h>

/* Its descriptors, after the command's own 0 and 1. */
enum {
    SUPERVISOR_STARTED_FD = STDERR_FILENO, /* bubblewrap's */
    SUPERVISOR_ERROR_FD = BUBBLEWRAP_ERROR_FD,
    SUPERVISOR_REPORT_FD,
    SUPERVISOR_STOP_FD,
    SUPERVISOR_USER_FD,
    SUPERVISOR_MOUNT_FD,
    SUPERVISOR_LAYERS_FD, /* only held, so that a lock on it lasts while anything can write there */
    SUPERVISOR_DOOR_FD,   /* the proxy's, if there is one */
    SUPERVISOR_FD_COUNT,
};

struct supervisor_orders {
    const char *memory;
    const char *root;
    struct stat root_identity; /* `root` must still be this folder */
    struct overlay project;
    const struct bubblewrap_call *call;
    bool has_proxy;            /* then we make the network namespace, and not bubblewrap */
    const struct fence *fence; /* instead of all the above, for fence_supervisor.h */
    int64_t deadline_ms;       /* monotonic */
};

enum supervisor_event {
    SUPERVISOR_EXITED, /* with the exit status; all that follow TIMED_OUT come with an errno value
                        */
    SUPERVISOR_TIMED_OUT,
    SUPERVISOR_NO_NAMESPACE,
    SUPERVISOR_NO_OVERLAY,
    SUPERVISOR_NO_PROC,
    SUPERVISOR_NO_BUBBLEWRAP,
    SUPERVISOR_NO_FENCE,
    SUPERVISOR_ROOT_MOVED,
    SUPERVISOR_NO_FOLDER,
    SUPERVISOR_RENAME_CUT_SHORT,
};

/* The first one that arrives counts. */
struct supervisor_report {
    enum supervisor_event event;
    int value;
};

/* These serve the mirror's supervisor too. A report ends the process. */
_Noreturn void supervisor_report(enum supervisor_event event, int value);
/* Reports `failure` with errno, unless it is `done`. */
void supervisor_require(bool done, enum supervisor_event failure);
/* A descriptor that is readable when a child has ended, or -1. */
int supervisor_watch_children(void);

/* For the new process of process_fork(). */
_Noreturn void supervisor_main(const struct supervisor_orders *orders);

#endif
