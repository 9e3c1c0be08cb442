/*
 * fence_files.h: the trapped calls that open files or change names.
 *
 * Landlock judges them all. The supervisor adds what no rule of Landlock's can say: the command's
 * own processes in /proc and its own terminals, a private /dev/shm, files that are replaced or
 * emptied, the listing of a folder in which something is closed, and writes to caches.
 */
#ifndef ENGINE_CONFINE_FENCE_FILES_H
#define ENGINE_CONFINE_FENCE_FILES_H

#include "engine/confine/fence.h"

/* `path_at` is the index of the path among the arguments, which is 1 after a descriptor. */
int64_t fence_open(const struct fence *fence, const struct trap_call *call, unsigned path_at);
int64_t fence_unlink(const struct fence *fence, const struct trap_call *call, unsigned path_at);
/* The new name's index is 1, or 3 where each name has a descriptor. */
int64_t fence_link(const struct fence *fence, const struct trap_call *call, unsigned path_at);
/* For any other call that makes a name. */
int64_t fence_make_name(const struct fence *fence, const struct trap_call *call, unsigned path_at);

#endif
