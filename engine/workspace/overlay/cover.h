/*
 * cover.h: the layer between the project and a command, which makes the project look as the
 * transaction has it, and blanks out what is hidden.
 *
 * An overlay cannot move anything, so what a draft has moved is copied. A hard link would change
 * the ctime of the project's file. The layer lasts from one command to the next, and only what
 * differs is made again.
 */
#ifndef ENGINE_WORKSPACE_OVERLAY_COVER_H
#define ENGINE_WORKSPACE_OVERLAY_COVER_H

#include "journal/base/map.h"
#include "journal/interface/transaction.h"

/* What the layer holds. Zero is an empty one. */
struct cover {
    struct arena arena;
    struct map by_path;
    struct list entries; /* parents first */
    struct list hidden;  /* the paths that are absent for that reason */
};

void cover_release(struct cover *cover);

/*
 * Brings the layer at `layer_fd` up to date. What changes from now on has a ctime of `since_ns` or
 * later. After a failure the cover is empty, and the layer must be emptied too.
 */
MUST_CHECK enum subtx_status cover_refresh(struct cover *cover,
                                           const struct subtx_transaction *transaction,
                                           int layer_fd, int64_t since_ns, struct subtx_error *err);

#endif
