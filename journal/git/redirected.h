/*
 * redirected.h: what git tracks where GIT_DIR, GIT_WORK_TREE or GIT_INDEX_FILE sends it, as for
 * dotfiles kept in a bare repository, or inside one of git's hooks.
 */
#ifndef JOURNAL_GIT_REDIRECTED_H
#define JOURNAL_GIT_REDIRECTED_H

#include "journal/base/error.h"
#include "journal/git/index.h"

/* Zero is unread. */
struct redirected {
    struct arena arena;
    bool read;
    const char *top; /* of the working tree; NULL if git is not redirected */
    struct git_names names;
};

void redirected_release(struct redirected *redirected);

/* As git_names_include(), for a clean `path` in the project at `root`. */
MUST_CHECK enum subtx_status redirected_tracks(struct redirected *redirected, const char *root,
                                               const char *path, bool *tracked,
                                               struct subtx_error *err);

#endif
