/*
 * caps.h: caps on the memory and the processes of a command and all its descendants.
 *
 * Only a cgroup could have the kernel enforce them, and few users have one to give. Resource limits
 * cannot: RLIMIT_AS is for one process and counts what node and Go merely reserve, and RLIMIT_NPROC
 * counts the user's other processes and does not bind root. So a process beside the supervisor
 * measures all that is below it, and has it end the command. It goes on while subtx is stopped or
 * busy. A command can pass a cap by what it takes between two looks.
 *
 * Zombies count as processes, and one with more than 64 threads counts once for every 64. Memory in
 * socket buffers or detached System V segments is not seen.
 */
#ifndef ENGINE_CONFINE_PROCESS_CAPS_H
#define ENGINE_CONFINE_PROCESS_CAPS_H

#include "journal/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Zero is no cap. */
struct caps {
    uint64_t memory_bytes;
    uint64_t processes;
};

struct capped {
    struct caps caps;
    pid_t supervisor; /* not to be reaped before caps_stop() */
    /* The sandbox's own processes below it. They start first, and if any, its children are such. */
    size_t helpers;
    int stop_fd; /* a byte written here has the supervisor end the command */
};

/* Zero watches nothing. */
struct caps_watch {
    struct caps caps;
    pid_t watcher;
    int verdict_fd;
    int stop_fd; /* borrowed */
    int verdict; /* not zero if it has stopped the command */
};

/* Does nothing if there is no cap. If it cannot watch, it stops the command. */
void caps_start(struct caps_watch *watch, const struct capped *capped);
/* To be called now and then. Stops the command if the watcher has been killed. */
void caps_check(struct caps_watch *watch);
/* Until this, the watcher holds a copy of `stop_fd`. */
void caps_stop(struct caps_watch *watch);

/* After caps_stop(): an error if the watch stopped the command, which for a cap is SUBTX_LIMIT. */
MUST_CHECK enum subtx_status caps_judge(const struct caps_watch *watch, struct subtx_error *err);
/* Whether the error is that for a cap. */
bool caps_were_passed(const struct subtx_error *err);

#endif
