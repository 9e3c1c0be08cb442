/*
 * index.h: which paths a repository tracks.
 *
 * This reads only the names from gitformat-index(5). libgit2 would hash the whole file and build
 * every entry, and it refuses split, sparse and SHA-256 indexes.
 */
#ifndef JOURNAL_GIT_INDEX_H
#define JOURNAL_GIT_INDEX_H

#include "journal/base/arena.h"

struct git_names {
    struct list paths; /* sorted, relative to the repository's top */
    bool unknown;      /* the index is unreadable, damaged or of a later version */
};

/* Without an index nothing is tracked. Check the arena for failure afterwards. */
struct git_names git_names_read(struct arena *arena, const char *git_folder);
/* The same for an index at `path` in place of the usual one. */
struct git_names git_names_read_index(struct arena *arena, const char *git_folder,
                                      const char *path);

/* Whether `path`, or anything under it, is tracked. In doubt it is, as in a sparse folder. */
bool git_names_include(const struct git_names *names, const char *path);

#endif
