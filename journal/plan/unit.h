/*
 * unit.h: sorting steps into what is taken back whole or held whole.
 *
 * Moves whose ends are equal or contain one another form one unit, with the steps at or inside
 * those ends. Every other path's steps are a unit of their own.
 */
#ifndef JOURNAL_PLAN_UNIT_H
#define JOURNAL_PLAN_UNIT_H

#include "journal/model/step.h"

struct unit {
    struct list steps; /* those still in force, oldest first */
    bool has_moves;
    bool resumes;     /* some of its steps were undone already */
    const char *hold; /* why the planner leaves it alone, or NULL */

    /* For the planner's and the sorter's own use. */
    bool departs;   /* some path is not as the steps found it */
    bool disturbed; /* some path is not as they left it */
    bool present;   /* some path is not absent */
    bool changed;   /* it has to be played */
    bool acted;
    struct unit *merged_into;
};

/*
 * Sets `unit_of[i]` for each of `steps` that is in force, and adds each unit that has such a step
 * to `units`, oldest first. False when the arena fails.
 */
MUST_CHECK bool units_sort(const struct list *steps, struct arena *arena, struct unit **unit_of,
                           struct list *units);

/* The path that names the unit: its first move's source, or its only path. */
const char *unit_path(const struct unit *unit);

#endif
