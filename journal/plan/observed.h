/* observed.h: steps for changes that were only seen, and joining them to earlier ones. No I/O. */
#ifndef JOURNAL_PLAN_OBSERVED_H
#define JOURNAL_PLAN_OBSERVED_H

#include "journal/interface/recorded.h"
#include "journal/model/step.h"

/*
 * Adds steps that make the `changes` (struct recorded_change, none opaque), in an order in which
 * they could have happened. A file that is gone from one path and at another, with the same state,
 * has moved. Check the arena afterwards, here and below.
 */
void observed_steps(const struct list *changes, enum evidence evidence, struct arena *arena,
                    struct list *steps);

/*
 * Appends `later` to `steps`, and numbers them anew. Two of one path and one evidence become one,
 * or none, unless somebody else came in between. Each whose record would differ is `unsaved`.
 */
void observed_join(struct list *steps, const struct list *later, struct arena *arena);

#endif
