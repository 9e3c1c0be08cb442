/*
 * checkout.h: what git has checked out in a project, and whether that is still the same branch.
 *
 * This reads git's files and runs no program. Check the arena for failure afterwards.
 */
#ifndef JOURNAL_GIT_CHECKOUT_H
#define JOURNAL_GIT_CHECKOUT_H

#include "journal/git/repository.h"

/* Zero means that nobody looked. Otherwise no string is NULL. */
struct checkout {
    bool known;
    const char *branch; /* "refs/heads/main", also while that is being rebased; else "" */
    const char *commit; /* in hex; "" on an unborn branch, and without a repository */
    bool detached;      /* as it is during a rebase */
    /* Where GIT_DIR named the repository, so that a process without it finds the same; else "". */
    const char *git_folder;
    const char *prefix; /* from the top of the working tree to the project: "" or "sub/" */

    struct repository repository; /* not stored */
};

/* `root` is absolute and without links. `earlier` is NULL, or a checkout of the same project. */
struct checkout checkout_read(struct arena *arena, const char *root,
                              const struct checkout *earlier);

/*
 * Whether `now`, which was just read, is on another branch than `then`. New commits, a new name for
 * the branch and the end of a rebase are no other branch; nor is anything, if either side has no
 * repository. A rebase that has begun since is one, and so is any other commit that was checked out
 * with a detached HEAD.
 */
bool checkout_is_elsewhere(struct arena *arena, const struct checkout *then,
                           const struct checkout *now);

/* For a message: "branch main", "commit 1a2b3c4" or "a rebase of main". */
const char *checkout_describe(struct arena *arena, const struct checkout *checkout);

#endif
