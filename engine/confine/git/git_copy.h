/*
 * git_copy.h: filling the private folder that stands in for one of git's own.
 *
 * Git replaces its index, and tools keep files beside it, so that folder takes writes. What must
 * not change is a link there to something read-only: git follows the link to take its lock, and
 * fails. HEAD cannot be a link, so its lock is taken beforehand.
 *
 *     HEAD, ORIG_HEAD and the like   copies
 *     config, info, hooks, logs      links to cleaned copies in a second, read-only folder
 *     refs, packed-refs              links to the real ones
 *     objects                        new ones, with the real ones or a stand-in as an alternate
 */
#ifndef ENGINE_CONFINE_GIT_GIT_COPY_H
#define ENGINE_CONFINE_GIT_GIT_COPY_H

#include "engine/confine/policy/reach.h"

struct git_copy {
    struct reach *reach; /* only for its arena */
    const struct policy *policy;
    struct private_git *folder; /* whose `shown` and `config` are filled in */
    int fd;
    int fixed_fd;       /* the read-only folder */
    const char *fixed;  /* as the command sees it */
    const char *common; /* the same for a linked worktree's common folder, or NULL */
    const char *tree;   /* the working tree, if that is not at its real path */
};

/* All but the index, and `objects` only if that is missing. Gives 0 or a negative errno value. */
MUST_CHECK int git_copy_fill(const struct git_copy *copy);
/* The name of something that stood for a ref or a setting, and has been replaced; or NULL. */
const char *git_copy_find_change(int fd, struct bytes head);
/* Whether the absolute path `real` is one of the project's that are hidden, or is in one. */
bool git_copy_is_hidden(const struct policy *policy, const char *real);

#endif
