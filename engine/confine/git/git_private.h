/*
 * git_private.h: the private folders that a command gets in place of git's own.
 *
 *     prepare -> the command runs (serve) -> finish -> perhaps take back
 *
 * There is one for the repository, for its common folder, and for each submodule and clone in the
 * project; git_copy.h says what they hold. An overlay has each mounted at the real one's path, and
 * in a mirror a link named `.git` leads to it. They are made anew for each command. The index and
 * the new objects are handed on from one command of a transaction to the next, until the user
 * commits or checks something out, or more is hidden. A trial neither gets them nor leaves any.
 */
#ifndef ENGINE_CONFINE_GIT_GIT_PRIVATE_H
#define ENGINE_CONFINE_GIT_GIT_PRIVATE_H

#include "engine/confine/process/command.h"
#include "journal/base/map.h"
#include "journal/interface/transaction.h"

/* Zero is empty. */
struct git_private {
    struct arena arena;
    struct list known; /* each real folder so far; its place here names its private one */
    struct arena hidden_arena;
    struct map hidden; /* paths and patterns, from the latest command that was no trial */
    bool has_staged;   /* the latest command that was no trial wrote an index */

    /* The latest command's. */
    struct arena command_arena;
    struct folder_handle parent; /* borrowed */
    struct list folders;
    struct list links; /* in a mirror */
};

void git_private_release(struct git_private *git);

/* Makes them in `parent`, and fills in `command->policy.git`. Finish afterwards, come what may. */
MUST_CHECK enum subtx_status git_private_prepare(struct git_private *git,
                                                 const struct subtx_transaction *transaction,
                                                 struct folder_handle parent,
                                                 struct confined_command *command,
                                                 struct subtx_error *err);
/* Call it often while the command runs. */
void git_private_serve(struct git_private *git);
/* After subtx itself has had git write the index, which is then not the command's doing. */
void git_private_look_again(struct git_private *git);
/* Takes the links out of a mirror. Fails if the command got past the locks on refs and settings. */
MUST_CHECK enum subtx_status git_private_finish(struct git_private *git,
                                                const struct confined_command *command,
                                                struct subtx_error *err);
/* Puts back the indexes from before the latest command, whose changes have been dropped. */
void git_private_take_back(struct git_private *git);

#endif
