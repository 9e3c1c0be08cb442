/* bubblewrap.h: the call of bubblewrap that gives a command its reach, and what that needs mounted.
 */
#ifndef ENGINE_CONFINE_OVERLAY_BUBBLEWRAP_H
#define ENGINE_CONFINE_OVERLAY_BUBBLEWRAP_H

#include "engine/confine/overlay/mounts.h"
#include "journal/base/error.h"

/*
 * Bubblewrap's standard error is not the command's. It gets the reason why it could not start the
 * command, or else a NUL when the command is about to run.
 */
enum {
    BUBBLEWRAP_ERROR_FD = 3, /* becomes the command's standard error */
};

struct bubblewrap_call {
    struct list words;       /* the program and its arguments, followed by NULL */
    struct list environment; /* followed by NULL */
    struct list prepared;    /* struct prepared */
    struct list mounts;      /* struct mount: those for assembly.h, in their order */
    const char *start;       /* the command's folder, under MOUNTS_PROJECT; NULL if it is outside */
    bool forbid_namespaces;  /* the supervisor must, since bubblewrap cannot */
};

/*
 * Fills an empty call, in the memory of `reach`. `memory` is the namespace's; `terminal_fd` is one
 * of the command's, or -1.
 */
MUST_CHECK enum subtx_status bubblewrap_plan(const struct confined_command *command,
                                             struct reach *reach, const char *memory,
                                             int terminal_fd, struct bubblewrap_call *call,
                                             struct subtx_error *err);

#endif
