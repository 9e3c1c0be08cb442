/*
 * planner.h: how to take steps back. Rollback, recovery, undo and redo all ask here.
 *
 * The planner is a pure function of the steps and of what its oracle says about the tree: it plays
 * the undoing through on an imagined tree, newest step first, and changes nothing itself. A unit
 * (unit.h) that cannot go back whole is held, and the play starts over without it.
 */
#ifndef JOURNAL_PLAN_PLANNER_H
#define JOURNAL_PLAN_PLANNER_H

#include "journal/plan/unit.h"
#include "journal/tree/observe.h"

/* Each function describes the real tree, in which none of the plan has happened yet. */
struct oracle {
    enum subtx_status (*observe)(void *context, const char *path, struct observation *observation,
                                 struct subtx_error *err);
    /* Adds a struct os_entry for each thing in a folder. */
    enum subtx_status (*list)(void *context, const char *path, struct arena *arena,
                              struct list *entries, struct subtx_error *err);
    /*
     * Sets the size and content of `merged`: `current` with the edit from `base` to `target` made
     * in it; SUBTX_CONFLICT if that is not clean. `current` is at `path`, or else an earlier
     * result or a step's side. Needed only with POLICY_MERGE.
     */
    enum subtx_status (*merge)(void *context, const char *path, const struct state *base,
                               const struct state *target, const struct state *current,
                               struct state *merged, struct subtx_error *err);
    /* Why a unit has to stay whatever is at its paths, or NULL. The function may be NULL too. */
    const char *(*forbid)(void *context, const struct unit *unit, struct arena *arena);
    void *context;
};

enum policy {
    POLICY_OURS,  /* touch only the very files that the steps published */
    POLICY_MERGE, /* go by contents, and merge around later edits */
    POLICY_FORCE, /* put the snapshots back over whatever is there */
};

struct plan {
    struct list actions;  /* struct step, in order, each with the steps that it `undoes` */
    struct list needless; /* steps that are as good as undone already */
    struct list staying;  /* steps that made a folder which now holds other things */
    struct list held;     /* struct unit */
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
