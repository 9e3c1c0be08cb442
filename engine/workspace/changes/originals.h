/*
 * originals.h: what the project had at a path when a running command first changed it.
 *
 * A command reads the live tree. If somebody else then saves or deletes a file that it has changed,
 * the version that it started from is gone. Copying the project beforehand would cost in proportion
 * to its size. So the upper layer is looked at now and then, and each file's original is saved when
 * the file first appears there. It counts only if its ctime is older than the command, and no
 * folder above it may have moved since: otherwise the command may have read something else.
 *
 * A folder that was put in another's place can look like one in which somebody saved a file. To
 * tell them apart, a bounded number of folders are noted early, from the top down.
 */
#ifndef ENGINE_WORKSPACE_CHANGES_ORIGINALS_H
#define ENGINE_WORKSPACE_CHANGES_ORIGINALS_H

#include "engine/workspace/common/scratch.h"
#include "engine/workspace/common/source.h"
#include "journal/base/map.h"

/* Set the first group and zero the rest. The arena is the caller's to release. */
struct originals {
    struct scratch_rules *rules; /* with the transaction */
    struct source upper;
    int saved_fd;     /* a folder for the copies, all of which count, after a crash too */
    int64_t since_ns; /* what has this ctime or a later one changed while the command ran */
    struct list left; /* these two as in leftovers.h */
    int64_t left_since_ns;
    const struct manifest *copied; /* of a mirror, which tells exactly what the command saw */

    struct arena arena;
    struct map by_path;
    struct map left_paths;
    struct map folders;
    struct list to_survey; /* paths */
    size_t surveyed;
    int64_t started_ns;
    int64_t spent_ns;
};

/*
 * Looks at the upper layer, unless that has taken more than its small share of the time. If the
 * layer must first be found, `find` does so, at about the cost of `find_ns`.
 */
void originals_update(struct originals *originals, int (*find)(void *context, bool is_running),
                      void *context, int64_t find_ns);
/* The manifest_stamp() of what was copied from the clean `path`; 0 if nothing was. */
uint64_t originals_stamp(const struct originals *originals, const char *path);
/* The inode that the project had at the clean `path`; 0 if none, or if nobody looked. */
uint64_t originals_inode(const struct originals *originals, const char *path);
/*
 * From when on the command may have missed a change of the project at `path`. Scratch that earlier
 * commands left there has masked the project for longer, and can yet become work.
 */
int64_t originals_since(struct originals *originals, const char *path);
/* Whether the tree's `folder`, or one above it, may have been another at `since_ns`. */
bool originals_may_have_moved(const struct originals *originals, struct bytes folder,
                              int64_t since_ns);

/* Of the copy of `path` in `saved_fd`, which has the original's mode. It need not exist. */
struct hash_text originals_name(const char *path);

#endif
