/*
 * git.h: all that the engine asks about git: where the repository is, what it tracks and what its
 * rules ignore. No program is run, and nothing is written.
 *
 * After a function that takes an arena and gives no status, check the arena for failure.
 */
#ifndef JOURNAL_GIT_GIT_H
#define JOURNAL_GIT_GIT_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* The repository (repository.c) */

/* Paths are absolute, with "/" written "". Only `top` is set if there is no repository. */
struct repository {
    const char *top;           /* of the working tree; NULL without memory */
    const char *git_folder;    /* holds the index */
    const char *common_folder; /* holds what linked worktrees share */
};

/* Follows `top`/.git, which may be a folder or a file that names one. */
struct repository repository_find(struct arena *arena, const char *top);
/*
 * The nearest from the absolute `folder` upwards; without one, `top` is `folder`. An empty `.git`
 * is none, and one above `folder` is passed over if it is another user's than both the caller and
 * the owner of `folder`.
 */
struct repository repository_around(struct arena *arena, const char *folder);

/*
 * Tracked names (index.c). Only the names in gitformat-index(5) are read. libgit2 would hash the
 * whole file and build every entry, and it refuses split, sparse and SHA-256 indexes.
 */

struct git_names {
    struct list paths; /* sorted, relative to the repository's top */
    bool unknown;      /* the index is unreadable, damaged or of a later version */
};

/* Without an index, or if `git_folder` is NULL, nothing is tracked. */
struct git_names git_names_read(struct arena *arena, const char *git_folder);
/* The same for an index at `path` in place of the usual one. */
struct git_names git_names_read_index(struct arena *arena, const char *git_folder,
                                      const char *path);
/* Whether `path`, or anything under it, is tracked. In doubt it is, as in a sparse folder. */
bool git_names_include(const struct git_names *names, const char *path);
/* The same for one absolute `path`, but false if the index cannot be read, or the top is "/". */
bool git_surely_tracks(struct repository repository, const char *path);

/*
 * Ignore rules (ignore.c), with or without a repository.
 *
 * They are those of gitignore(5): the `.gitignore` files from the repository's top (or the
 * project's root) down to the path, then `info/exclude`, then the user's global excludes. A tracked
 * file, or a folder that holds one, is never ignored.
 *
 * Opening reads no more than a few settings. Each rule file is read when a path first needs it,
 * the index when a rule first matches, and neither again: open anew to see later changes. As in
 * git, a rule file that cannot be read counts as empty.
 */

struct ignore;

enum ignore_kind {
    IGNORE_FILE, /* a link too */
    IGNORE_FOLDER,
};

/* `root` is absolute. */
MUST_CHECK enum subtx_status ignore_open(const char *root, struct ignore **ignore,
                                         struct subtx_error *err);
/* The same, but `read` gives the `.gitignore` at a clean path of the project, as file_read() would.
 */
typedef struct bytes ignore_reader(const void *context, struct arena *arena, const char *path);
MUST_CHECK enum subtx_status ignore_open_through(const char *root, ignore_reader *read,
                                                 const void *context, struct ignore **ignore,
                                                 struct subtx_error *err);
void ignore_close(struct ignore *ignore);
DEFINE_CLEANUP(struct ignore, ignore_close)

/*
 * `path` is clean (base/path.h) and need not exist. Everything under an ignored folder is ignored,
 * so a walk can skip it. `.git` itself is the caller's business.
 */
MUST_CHECK enum subtx_status ignore_check(struct ignore *ignore, const char *path,
                                          enum ignore_kind kind, bool *ignored,
                                          struct subtx_error *err);
/*
 * The same, before something is discarded. It also spares what git tracks where GIT_DIR,
 * GIT_WORK_TREE or GIT_INDEX_FILE sends it, as for dotfiles in a bare repository, or in a hook.
 */
MUST_CHECK enum subtx_status ignore_check_discardable(struct ignore *ignore, const char *path,
                                                      enum ignore_kind kind, bool *ignored,
                                                      struct subtx_error *err);
/*
 * Whether the repository that holds `path` has it both in its index and in HEAD: `git add .` stages
 * what nobody meant to publish. Not if either cannot be read. If so, appends at most `limit` bytes
 * of HEAD's version.
 */
MUST_CHECK enum subtx_status ignore_read_committed(struct ignore *ignore, const char *path,
                                                   size_t limit, struct buffer *content,
                                                   bool *committed, struct subtx_error *err);
/* The repository that the project's root is in, and its folder of hooks, which may be NULL. */
const struct repository *ignore_repository(const struct ignore *ignore);
const char *ignore_hooks_folder(const struct ignore *ignore);
/* Whether a .gitignore with this text ignores everything beside it, and itself. */
bool ignore_covers_all(struct bytes text);

#endif
