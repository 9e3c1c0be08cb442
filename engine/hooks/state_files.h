/*
 * state_files.h: small files that hooks keep beside the projects' stores.
 *
 * They hold what concerns no one project, and what must be noted while a store cannot be used.
 * Nothing here is synced: no project's contents depend on it.
 */
#ifndef ENGINE_HOOKS_STATE_FILES_H
#define ENGINE_HOOKS_STATE_FILES_H

#include "journal/base/arena.h"

/* The path of one of their folders. NULL if there is nowhere to keep stores. */
const char *state_files_path(struct arena *arena, const char *folder);
/* That folder, made at need; or a negative errno value. */
MUST_CHECK int state_files_open(const char *folder);
/* A file name that stands for any text. NULL without memory. */
const char *state_files_name(struct arena *arena, const char *text);

/* `flags` is O_TRUNC or O_APPEND. Gives 0 or a negative errno value. */
int state_files_write(int folder_fd, const char *name, int flags, struct bytes text);

#endif
