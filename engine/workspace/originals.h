/*
 * originals.h: what the project had at a path when a running command first changed it.
 *
 * Afterwards, a file that the command replaced and somebody else then deleted looks just like a new
 * one. Listing the project beforehand would tell, at a cost in proportion to its size. So the upper
 * layer is looked at now and then instead.
 *
 * Likewise a folder that was put in another's place can look like one in which somebody saved a
 * file. To tell them apart, a bounded number of folders are noted early, from the top down.
 */
#ifndef ENGINE_WORKSPACE_ORIGINALS_H
#define ENGINE_WORKSPACE_ORIGINALS_H

#include "journal/base/map.h"
#include "journal/os/os.h"

#include <stdint.h>

/* Set the descriptors and zero the rest. The arena is the caller's to release. */
struct originals {
    int root_fd;
    int upper_fd;
    struct arena arena;
    struct map by_path;
    struct map folders;
    struct list to_survey; /* paths */
    size_t surveyed;
    int64_t started_ns;
    int64_t spent_ns;
};

/* Looks at the upper layer, unless that has taken more than its small share of the time. */
void originals_update(struct originals *originals);
/* The inode that the project had at the clean `path`; 0 if none, or if nobody looked. */
uint64_t originals_inode(const struct originals *originals, const char *path);
/* Whether the folder at `path`, as `now` describes it, is known to be there since `since_ns`. */
bool originals_folder_stayed(const struct originals *originals, const char *path,
                             const struct os_info *now, int64_t since_ns);

#endif
