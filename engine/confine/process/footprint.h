/*
 * footprint.h: the memory that a group of processes holds, and that the kernel cannot just drop.
 *
 * That is their anonymous pages, in memory or in swap, their page tables and kernel stacks, and
 * their shared memory. Address space that is only reserved, and cached files, are free.
 *
 * Shared memory shows as mappings, and as files: open memfds and private tmpfs mounts. A mapped
 * file shows as both, so only the larger of the two sums counts.
 */
#ifndef ENGINE_CONFINE_PROCESS_FOOTPRINT_H
#define ENGINE_CONFINE_PROCESS_FOOTPRINT_H

#include "engine/confine/process/descendants.h"
#include "journal/base/arena.h"
#include "journal/base/map.h"

/* Zero is empty. */
struct footprint {
    struct arena arena;
    struct map devices; /* of each tmpfs that has been met */
    struct buffer fds;  /* ints: one on each private tmpfs */
};

/* From now on, counts each tmpfs that this process has mounted and the caller has not. */
void footprint_add_mounts(struct footprint *footprint, pid_t process);

bool footprint_exceeds(const struct footprint *footprint, const struct descendants *group,
                       uint64_t limit_bytes);

void footprint_release(struct footprint *footprint);

#endif
