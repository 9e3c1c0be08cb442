/*
 * uncollected.h: the file that tells, while a command runs, how its layer is to be read.
 *
 * It outlives a kill, and then keeps recovery from removing the layer.
 */
#ifndef ENGINE_WORKSPACE_CHANGES_UNCOLLECTED_H
#define ENGINE_WORKSPACE_CHANGES_UNCOLLECTED_H

#include "engine/workspace/common/scratch.h"

struct uncollected {
    int64_t since_ns;
    enum ignored_paths ignored;
    struct list scratch; /* patterns */
    struct list left;    /* these two as in leftovers.h */
    int64_t left_since_ns;
    uint64_t mirror; /* its number in the pool; 0 on the overlay */
};

/* These give 0 or a negative errno value. */
MUST_CHECK int uncollected_write(int work_fd, const struct uncollected *command);
MUST_CHECK int uncollected_read(int work_fd, struct arena *arena, struct uncollected *command);
/* Absence is success. */
MUST_CHECK int uncollected_remove(int work_fd);

#endif
