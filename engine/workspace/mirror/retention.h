/*
 * retention.h: choosing the differences that a mirror keeps as scratch. The next refresh puts the
 * rest right.
 *
 * Both functions replace `kept`, and remove from `left`, the topmost paths, what is no longer
 * there.
 */
#ifndef ENGINE_WORKSPACE_MIRROR_RETENTION_H
#define ENGINE_WORKSPACE_MIRROR_RETENTION_H

#include "engine/workspace/common/differences.h"
#include "engine/workspace/common/leftovers.h"

/* After a command. Unless `drop_since_ns` is 0, only what is older is kept. */
MUST_CHECK enum subtx_status retention_after_command(const struct differences *found,
                                                     int64_t drop_since_ns,
                                                     struct differences *kept, struct list *left,
                                                     struct subtx_error *err);
/* Before one, in the mirror at `fd`: drops what has expired or is hidden now. */
MUST_CHECK enum subtx_status retention_before_command(const struct subtx_transaction *transaction,
                                                      int fd, const struct expiry *expiry,
                                                      struct differences *kept, struct list *left,
                                                      struct subtx_error *err);

#endif
