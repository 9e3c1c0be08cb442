/* repository.h: where a working tree's git files are, and the settings that bear on ignoring. */
#ifndef JOURNAL_GIT_REPOSITORY_H
#define JOURNAL_GIT_REPOSITORY_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Paths are absolute and in an arena's memory. Those of a missing repository are NULL. */
struct repository {
    const char *git_folder;    /* holds the index */
    const char *common_folder; /* holds what linked worktrees share */
    const char *excludes_file; /* the user's global rules, or NULL */
    const char *hooks_folder;
    bool ignore_case;
    bool has_worktree_settings; /* config.worktree counts */
};

/* Follows `top`/.git, which may be a folder or a file that names one. */
struct repository repository_find(struct arena *arena, const char *top);
/* The same for a git folder that is known. */
struct repository repository_at(struct arena *arena, const char *folder);

/*
 * The nearest folder from the absolute `folder` upwards that has a repository, or else `folder`.
 * "/" is written "". An empty `.git` is none, and one above `folder` is passed over if it is
 * another user's than both the caller and the owner of `folder`. NULL without memory.
 */
const char *repository_find_top(struct arena *arena, const char *folder);

/* Fills in the settings. A file of settings that cannot be understood is passed over. */
MUST_CHECK enum subtx_status repository_read_settings(struct repository *repository,
                                                      struct arena *arena, const char *top,
                                                      struct subtx_error *err);

#endif
