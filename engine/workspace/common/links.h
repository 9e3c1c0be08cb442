/*
 * links.h: the text of a link in a mirror, which is not where the project is.
 *
 * With the project at /p and its mirror at /m/p:
 *
 *     /p/src           /m/p/src            it leads into the mirror
 *     ../lib           /p/./././../lib     it leaves the project, and leads where it did
 */
#ifndef ENGINE_WORKSPACE_COMMON_LINKS_H
#define ENGINE_WORKSPACE_COMMON_LINKS_H

#include "journal/base/buffer.h"

/* Both are absolute. */
struct link_ends {
    const char *project;
    const char *mirror;
};

/* These rewrite `text` in place; check the buffer. `path` is the link's own, and clean. */
void links_to_mirror(struct link_ends ends, const char *path, struct buffer *text);
void links_to_project(struct link_ends ends, struct buffer *text);

#endif
