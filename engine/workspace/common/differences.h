/*
 * differences.h: where a mirror is no longer what its manifest says.
 *
 * They are what an overlay's upper layer would hold: each path that was made, touched or removed,
 * and the folders above those. Through source.h they are read as such a layer.
 */
#ifndef ENGINE_WORKSPACE_COMMON_DIFFERENCES_H
#define ENGINE_WORKSPACE_COMMON_DIFFERENCES_H

#include "engine/workspace/common/links.h"
#include "engine/workspace/common/manifest.h"
#include "journal/base/map.h"

struct difference {
    const char *path;
    struct os_info info; /* a whiteout's (layer.h) if it is gone */
    /*
     * No earlier than the start of the command that made it so. A ctime cannot tell: the files in a
     * folder that is moved keep theirs.
     */
    int64_t made_ns;
    bool is_own;        /* and not only a folder above others */
    bool is_replaced;   /* a folder in the place of another */
    bool is_unlisted;   /* a folder that could not be entered; all in it counts as different */
    struct list inside; /* struct os_entry */
};

/* Set the first field and zero the rest. */
struct differences {
    struct link_ends ends;
    struct arena arena;
    struct map by_path;
    struct list all; /* struct difference, innermost first */
};

/* Leaves it empty. */
void differences_release(struct differences *differences);

struct baseline {
    int tree_fd;
    const struct manifest *manifest;
    const struct differences *earlier; /* what was there before the command began */
    int64_t since_ns;                  /* when it did */
    bool is_running;                   /* so no folder may be opened up in order to enter it */
};

/* Gives 0 or a negative errno value. It follows no link, and opens nothing but folders. */
MUST_CHECK int differences_find(struct differences *differences, struct baseline baseline);

/* Replaces `kept` with those of `all` that are their own and wanted, and the folders above them. */
MUST_CHECK int differences_select(const struct differences *all,
                                  bool (*is_wanted)(const void *context, const struct difference *),
                                  const void *context, struct differences *kept);

#endif
