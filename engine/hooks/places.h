/* places.h: which project an agent's folder or file is in. Paths are absolute. */
#ifndef ENGINE_HOOKS_PLACES_H
#define ENGINE_HOOKS_PLACES_H

#include "journal/base/path.h"

/* `path`, which may be relative to `folder` and need not exist, without links. NULL on failure. */
const char *places_resolve(struct arena *arena, const char *folder, const char *path,
                           enum follow follow);

/*
 * The nearest repository around `folder`, else `fallback`, which may be NULL. Neither counts if it
 * is a folder for temporary files, or holds the home folder or the stores; the answer is then NULL.
 */
const char *places_project(struct arena *arena, const char *folder, const char *fallback);

/*
 * The project of a file, for an agent that works in `own`, which may be NULL. A repository inside
 * that is a part of it, unless it is a linked worktree. NULL for a file in none, or in `.git`.
 */
const char *places_project_of_file(struct arena *arena, const char *path, const char *own);

#endif
