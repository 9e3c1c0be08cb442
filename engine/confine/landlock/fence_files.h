/*
 * fence_files.h: the trapped calls that open files or change names.
 *
 * Landlock judges them all. The supervisor adds what no rule of Landlock's can say: the command's
 * own processes in /proc and its own terminals, a private /dev/shm, files that are replaced or
 * emptied, the listing of a folder in which something is closed, and writes to caches.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_FILES_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_FILES_H

#include "engine/confine/landlock/fence.h"

/* Which of a call's arguments is the path; the last, if there are two. */
struct path_argument {
    unsigned index;
    bool has_folder; /* the argument before it is a descriptor */
};

int64_t fence_open(const struct fence *fence, const struct trap_call *call,
                   struct path_argument at);
int64_t fence_unlink(const struct fence *fence, const struct trap_call *call,
                     struct path_argument at);
int64_t fence_link(const struct fence *fence, const struct trap_call *call,
                   struct path_argument at);
/* For any other call that makes a name. */
int64_t fence_make_name(const struct fence *fence, const struct trap_call *call,
                        struct path_argument at);

#endif
