/* bubblewrap.h: the call of bubblewrap that gives a command its reach, and what that needs mounted.
 */
#ifndef ENGINE_CONFINE_BUBBLEWRAP_H
#define ENGINE_CONFINE_BUBBLEWRAP_H

#include "engine/confine/mounts.h"
#include "engine/confine/policy.h"

/*
 * Bubblewrap's standard error is not the command's. It gets the reason why the fence could not be
 * put up, or else a NUL when the command is about to run.
 */
enum {
    FENCE_ERROR_FD = 3, /* becomes the command's standard error */
};

struct fence_options {
    struct policy policy;
    const char *folder; /* absolute: where the command starts */
    struct list arguments;
};

struct fence {
    struct list words;       /* the program and its arguments, followed by NULL */
    struct list environment; /* followed by NULL */
    struct list prepared;    /* struct prepared */
    const char *start;       /* the command's folder, under MOUNTS_PROJECT; NULL if it is outside */
};

/*
 * Fills an empty fence, in the memory of `reach`. `stage` is the room's; `terminal_fd` is one of
 * the command's, or -1.
 */
MUST_CHECK enum subtx_status fence_plan(const struct fence_options *options, struct reach *reach,
                                        const char *stage, int terminal_fd, struct fence *fence,
                                        struct subtx_error *err);

#endif
