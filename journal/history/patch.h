/* patch.h: writing changes as a patch that `git apply` takes. */
#ifndef JOURNAL_HISTORY_PATCH_H
#define JOURNAL_HISTORY_PATCH_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"
#include "journal/git/naming.h"

#include <stdint.h>

struct patch_side {
    const char *path;     /* NULL if there is no file on this side */
    uint32_t mode;        /* the st_mode of a file or link */
    struct bytes content; /* of a link, its text */
};

/*
 * Appends one file's part. Two different paths make a rename; if its content is unchanged, both
 * sides may leave it empty. Of a mode, the format carries only the kind and the owner's execute
 * bit. Sides that it cannot tell apart append nothing.
 */
MUST_CHECK enum subtx_status patch_append(struct buffer *patch, enum naming naming,
                                          const struct patch_side *before,
                                          const struct patch_side *after, struct subtx_error *err);

#endif
