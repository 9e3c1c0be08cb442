/*
 * supervisor.h: the forked process that mounts a command's overlays and outlives all that it
 * starts.
 *
 *     subtx -> keeper -> bubblewrap, first in a process namespace -> the command
 *
 * When bubblewrap ends, the kernel kills the rest of its namespace before the keeper hears of it.
 * So once the keeper has reported, nothing can write to the upper layer any more. It kills
 * bubblewrap at the deadline, or when its leash is closed, which subtx's death does too.
 */
#ifndef ENGINE_CONFINE_SUPERVISOR_H
#define ENGINE_CONFINE_SUPERVISOR_H

#include "engine/confine/bubblewrap.h"

#include <sys/stat.h>

/* Its descriptors, after the command's own 0 and 1. */
enum {
    KEEPER_STARTED_FD = STDERR_FILENO, /* bubblewrap's */
    KEEPER_ERROR_FD = FENCE_ERROR_FD,
    KEEPER_REPORT_FD,
    KEEPER_LEASH_FD,
    KEEPER_USER_FD,
    KEEPER_MOUNT_FD,
    KEEPER_FD_COUNT,
};

enum {
    OVERLAY_LOWERS_MAX = 3,
};

/* Paths of folders, as the room sees them. */
struct overlay {
    const char *lowers[OVERLAY_LOWERS_MAX]; /* topmost first; NULL ones are skipped */
    const char *upper;                      /* NULL makes it read-only */
    const char *work;                       /* empty, and on the same file system */
};

struct keeper_orders {
    const char *stage;
    const char *root;
    struct stat root_identity; /* `root` must still be this folder */
    struct overlay project;
    const struct fence *fence;
    int64_t deadline_ms; /* monotonic */
};

enum keeper_event {
    KEEPER_EXITED, /* with the exit status; all that follow TIMED_OUT come with an errno value */
    KEEPER_TIMED_OUT,
    KEEPER_NO_NAMESPACE,
    KEEPER_NO_OVERLAY,
    KEEPER_NO_PROC,
    KEEPER_NO_BUBBLEWRAP,
    KEEPER_ROOT_MOVED,
    KEEPER_NO_FOLDER,
};

/* The first one that arrives counts. */
struct keeper_report {
    enum keeper_event event;
    int value;
};

/* For the new process of process_fork(). */
_Noreturn void keeper_main(const struct keeper_orders *orders);

#endif
