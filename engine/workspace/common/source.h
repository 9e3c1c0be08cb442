/* source.h: reading the two things that a workspace compares. Paths are clean. */
#ifndef ENGINE_WORKSPACE_COMMON_SOURCE_H
#define ENGINE_WORKSPACE_COMMON_SOURCE_H

#include "engine/workspace/common/differences.h"
#include "journal/interface/view.h"

/* The project as the transaction has it; or, without a view, the layer at `fd`. */
struct source {
    const struct draft_view *view;
    int fd;
    const struct differences *differences; /* makes a layer of the mirror at `fd` */
};

/* These follow no link, and give a negative errno value on failure. */

MUST_CHECK int source_list(struct source source, const char *folder, struct arena *arena,
                           struct list *entries);
/* Of a layer's `path`, which is in the folder `parent_fd`. */
MUST_CHECK int source_stat(struct source source, int parent_fd, const char *path,
                           struct os_info *info);
bool source_is_opaque(struct source source, int folder_fd, const char *path);
/* A descriptor for reading a file, which never blocks on a FIFO. */
MUST_CHECK int source_open(struct source source, const char *path);
MUST_CHECK int source_read_link(struct source source, const char *path, struct buffer *text);
/* Of a file's bytes or a link's text, as `mode` says. */
MUST_CHECK int source_hash(struct source source, const char *path, uint32_t mode,
                           struct hash *hash);

#endif
