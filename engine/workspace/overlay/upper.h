/* upper.h: the upper layer between two commands, when it holds only scratch and folders above. */
#ifndef ENGINE_WORKSPACE_OVERLAY_UPPER_H
#define ENGINE_WORKSPACE_OVERLAY_UPPER_H

#include "engine/workspace/common/leftovers.h"

/* Set the first two fields and zero the rest. */
struct upper {
    int fd;
    const struct subtx_transaction *transaction;
    struct arena arena;
    struct list carriers; /* the folders above scratch, innermost first */
};

void upper_release(struct upper *upper);

/* Removes the scratch that was written at `since_ns` or later, and from the list what is gone. */
MUST_CHECK enum subtx_status upper_drop_fresh(const struct upper *upper, int64_t since_ns,
                                              struct list *scratch, struct subtx_error *err);

/* After collecting: removes everything but the `scratch` paths. */
MUST_CHECK enum subtx_status upper_sweep(struct upper *upper, const struct list *scratch,
                                         struct subtx_error *err);

/* Before a command: removes what has expired or is hidden now, and from `left` what is gone. */
MUST_CHECK enum subtx_status upper_refresh(struct upper *upper, const struct expiry *expiry,
                                           struct list *left, struct subtx_error *err);

#endif
