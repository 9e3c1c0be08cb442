/*
 * planner.h: how to take steps back. Rollback, recovery, undo and redo all ask here.
 *
 * The planner is a pure function of the steps and of what its oracle says about the tree: it plays
 * the undoing through on an imagined tree, newest step first, and changes nothing itself. A unit
 * (unit.h) that cannot go back whole is held, and the play starts over without it.
 *
 * A folder that the work made goes only if it is empty, and if no other unfinished transaction may
 * need to put something back in it; its staying holds nothing. What others put in a moved folder
 * travels back with it. What somebody has already put back needs nothing.
 */
#ifndef JOURNAL_PLAN_PLANNER_H
#define JOURNAL_PLAN_PLANNER_H

#include "journal/plan/reversal.h"

struct plan {
    struct list actions;  /* struct step, in order, each with the steps that it `undoes` */
    struct list needless; /* steps that are as good as undone already */
    /*
     * Steps that made a folder which now holds other things. In a rollback, earlier removals of it
     * too: a later plan that can take the folder away must still know to bring the old one back.
     */
    struct list staying;
    struct list merged; /* paths at which somebody else's change stays beside the actions' */
    struct list held;   /* struct unit */
};

/* Plans for those of `steps` that are in force. The plan is the arena's, and borrows the steps. */
MUST_CHECK enum subtx_status plan_undo(const struct list *steps, enum policy policy,
                                       const struct oracle *oracle, struct arena *arena,
                                       struct plan *plan, struct subtx_error *err);

/* A plan that holds everything, for `reason`. */
MUST_CHECK enum subtx_status plan_hold_all(const struct list *steps, const char *reason,
                                           struct arena *arena, struct plan *plan,
                                           struct subtx_error *err);

#endif
