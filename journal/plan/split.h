/*
 * split.h: some work as two lists of steps, the chosen part and then the rest.
 *
 * The steps are made anew from the net effect (things.h). Those of the rest start from what the
 * part leaves, and the two in turn do what the work does, or what the selection's `within` does.
 */
#ifndef JOURNAL_PLAN_SPLIT_H
#define JOURNAL_PLAN_SPLIT_H

#include "journal/plan/choice.h"

struct split {
    struct list part; /* struct step */
    struct list rest;
    struct map contents; /* hash -> struct bytes: what the steps use and the work does not */
};

/* The split is the arena's, and borrows from `things` and the selection. */
MUST_CHECK enum subtx_status split_make(const struct things *things,
                                        const struct selection *selection, struct arena *arena,
                                        struct split *split, struct subtx_error *err);

#endif
