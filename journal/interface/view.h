/*
 * view.h: the project as a draft has it, by clean paths and with nothing hidden.
 *
 * No link is followed. Functions that give an int return 0 or a negative errno value.
 */
#ifndef JOURNAL_INTERFACE_VIEW_H
#define JOURNAL_INTERFACE_VIEW_H

#include "journal/base/error.h"
#include "journal/base/hash.h"
#include "journal/os/os.h"

struct draft_view;

struct view_entry {
    struct os_info info; /* of what is drafted: only the mode, owner, group, size and modified_ns */
    bool drafted;        /* the draft has its own version, which is nowhere in the tree */
    struct hash content; /* of a drafted file or link */
    /*
     * Where the tree has it, which after a move is another path. For a drafted folder, the tree's
     * folder whose entries show in it, if that exists. NULL for none. It lasts as long as the
     * arena.
     */
    const char *real;
};

MUST_CHECK int draft_view_stat(const struct draft_view *view, const char *path,
                               struct os_info *info);
MUST_CHECK int draft_view_entry(const struct draft_view *view, const char *path,
                                struct arena *arena, struct view_entry *entry);
/* As os_list(). */
MUST_CHECK int draft_view_list(const struct draft_view *view, const char *path, struct arena *arena,
                               struct list *entries);

/* A descriptor for reading a file, which never blocks on a FIFO. */
MUST_CHECK enum subtx_status draft_view_open(const struct draft_view *view, const char *path,
                                             int *fd, struct subtx_error *err);
MUST_CHECK enum subtx_status draft_view_read_link(const struct draft_view *view, const char *path,
                                                  struct buffer *text, struct subtx_error *err);

/*
 * Adds each path at which the draft has its own version, has moved something to, or has nothing
 * any more. Parents come first, and nothing under a path that is no folder. Check the arena.
 */
void draft_view_changes(const struct draft_view *view, struct arena *arena, struct list *paths);
/* Whether none of those is at or above `path`. */
bool draft_view_is_untouched(const struct draft_view *view, struct bytes path);

#endif
