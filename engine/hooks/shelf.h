/*
 * shelf.h: small files that hooks keep beside the projects' stores.
 *
 * They hold what concerns no one project, and what must be noted while a store cannot be used.
 * Nothing here is synced: no project's contents depend on it.
 */
#ifndef ENGINE_HOOKS_SHELF_H
#define ENGINE_HOOKS_SHELF_H

#include "journal/base/arena.h"

/* The path of one of their folders. NULL if there is nowhere to keep stores. */
const char *shelf_path(struct arena *arena, const char *folder);
/* That folder, made at need; or a negative errno value. */
MUST_CHECK int shelf_open(const char *folder);
/* A file name that stands for any text. NULL without memory. */
const char *shelf_name(struct arena *arena, const char *text);

/* `flags` is O_TRUNC or O_APPEND. Gives 0 or a negative errno value. */
int shelf_write(int folder_fd, const char *name, int flags, struct bytes text);

#endif
