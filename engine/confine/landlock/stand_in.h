/*
 * stand_in.h: private folders that stand in for a home folder or a cache, where none can be
 * mounted.
 *
 * One is made of links to what the command may read, and so opens nothing. Only its caches take
 * writes: elsewhere `mv notes ~` would lose the file. A link into a cache is replaced when the
 * command first writes through it, by a copy of the file or by a folder of links.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_STAND_IN_H
#define ENGINE_CONFINE_LANDLOCK_STAND_IN_H

#include "engine/confine/landlock/fence.h"

/*
 * Makes `name` in `folder_fd` stand in for `real`, and adds to what is writable. Returns 0 or a
 * negative errno value.
 */
MUST_CHECK int stand_in_make(struct fence *fence, const char *real, int folder_fd,
                             const char *name);

enum stand_in_write {
    REMOVES_NAME,
    MAKES_NAME, /* `mkdir -p` goes on from inside a folder that is there */
    WRITES_CONTENT,
};

/* Before a write at the absolute `path`. If this fails, Landlock refuses the write. */
void stand_in_unfold(const struct fence *fence, const char *path, enum stand_in_write write);

#endif
