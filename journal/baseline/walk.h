/* walk.h: listing anew the folders that have changed. No file is read. */
#ifndef JOURNAL_BASELINE_WALK_H
#define JOURNAL_BASELINE_WALK_H

#include "journal/baseline/contents.h"

/*
 * Compares the tree with the stored `listings`. Fills the update, but for the files and links that
 * it adds to `files` for contents_settle(). SUBTX_LIMIT if there are more entries than `limit`,
 * unless leaving out a new folder is enough.
 */
MUST_CHECK enum subtx_status walk_tree(struct comparison *comparison, struct list *listings,
                                       size_t limit, struct list *files, struct subtx_error *err);

#endif
