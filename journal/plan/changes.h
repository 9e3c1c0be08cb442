/* changes.h: the net effect of some steps, path by path. */
#ifndef JOURNAL_PLAN_CHANGES_H
#define JOURNAL_PLAN_CHANGES_H

#include "journal/model/step.h"
#include "journal/store/store.h"

/*
 * A file, link or folder that was made, changed, moved or removed. A path is NULL where that side
 * is absent. Something that was only carried along in a moved folder has just a kind in its states:
 * its contents are not in the store, and are the same on both sides.
 */
struct net_change {
    const char *old_path;
    const char *new_path;
    const struct state *before;
    const struct state *after;
    bool carried;
    /* Of a file or link: struct step. There are several only if somebody else wrote in between. */
    struct list writes;
};

/* Adds a struct net_change for each, given all of `steps` in order. It borrows from the steps. */
MUST_CHECK enum subtx_status changes_collect(const struct store *store, const struct list *steps,
                                             struct arena *arena, struct list *changes,
                                             struct subtx_error *err);

#endif
