/* repository.h: what this folder knows of a repository beyond git.h: settings and variables. */
#ifndef JOURNAL_GIT_REPOSITORY_H
#define JOURNAL_GIT_REPOSITORY_H

#include "journal/git/git.h"

/* For a git folder that is known. `top` may be NULL. */
struct repository repository_at(struct arena *arena, const char *folder, const char *top);

/* The user's, the system's and the repository's own together. Paths are absolute, or NULL. */
struct repository_settings {
    const char *excludes_file; /* the user's global rules */
    const char *attributes_file;
    const char *hooks_folder;
    bool ignore_case;
    bool converts_line_ends;
};

/* A file of settings that cannot be understood is passed over. */
MUST_CHECK enum subtx_status repository_read_settings(const struct repository *repository,
                                                      struct arena *arena,
                                                      struct repository_settings *settings,
                                                      struct subtx_error *err);
/* One of the repository's own settings, by its name in lower case. NULL if it has none. */
MUST_CHECK enum subtx_status repository_read_setting(const struct repository *repository,
                                                     struct arena *arena, const char *name,
                                                     const char **value, struct subtx_error *err);

/*
 * Where GIT_DIR, GIT_WORK_TREE or GIT_INDEX_FILE sends git from the project at `root`. `index` is
 * NULL for the usual one. With none of them set, there is no repository.
 */
MUST_CHECK enum subtx_status repository_redirected(struct arena *arena, const char *root,
                                                   struct repository *repository,
                                                   const char **index, struct subtx_error *err);

#endif
