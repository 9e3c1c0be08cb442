/* hard_links.h: the other names that a file has in the project. */
#ifndef JOURNAL_TREE_HARD_LINKS_H
#define JOURNAL_TREE_HARD_LINKS_H

#include "journal/base/map.h"
#include "journal/tree/tree.h"

/* What the last search found. Zero is empty. */
struct hard_links {
    struct arena arena;
    struct map files;
};

void hard_links_release(struct hard_links *links);

/*
 * Gives every path of the file at the clean `path`, outside `.git`, until the next call; none if it
 * has only the one name. Only a walk of the tree can tell, so that is done for a file with several
 * names, and again only for one that has changed since.
 */
MUST_CHECK enum subtx_status hard_links_of(struct hard_links *links, const struct tree *tree,
                                           const char *path, struct list *paths,
                                           struct subtx_error *err);

#endif
