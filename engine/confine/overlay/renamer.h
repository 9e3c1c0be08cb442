/*
 * renamer.h: the process that renames folders for a command on the overlay. See rebuild.h.
 *
 * Every rename of the command comes here, and all but those of a folder in the project go back to
 * the kernel. The rest are made in the caller's mount namespace and root, with its capabilities.
 * The command cannot see this process, which outlives it to finish a rename that it has begun.
 *
 * So a command can have no seccomp listener of its own, and Landlock rules that it gives itself do
 * not stop such a rename.
 */
#ifndef ENGINE_CONFINE_OVERLAY_RENAMER_H
#define ENGINE_CONFINE_OVERLAY_RENAMER_H

#include "journal/base/cleanup.h"

#include <stdbool.h>
#include <sys/types.h>

struct renamer {
    pid_t process;
    int line_fd;
};

/*
 * For the supervisor, before it makes a process namespace. `overlay` is where the project's is
 * mounted. Of our descriptors the process has only the two `held_fds`. False with errno set.
 */
MUST_CHECK bool renamer_start(struct renamer *renamer, const char *overlay, const int held_fds[2]);

/* For the command's first process. Under another listener it does nothing, and EXDEV remains. */
void renamer_attach(const struct renamer *renamer);

/*
 * Once the command has ended. False if a folder may be half moved; the process has then ended by
 * itself, and the command must be stopped as soon as it does.
 */
MUST_CHECK bool renamer_finish(struct renamer *renamer);

#endif
