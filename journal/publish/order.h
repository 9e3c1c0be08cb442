/* order.h: finding the steps that can be published together. */
#ifndef JOURNAL_PUBLISH_ORDER_H
#define JOURNAL_PUBLISH_ORDER_H

#include "journal/model/step.h"

/*
 * Adds a struct list of steps for each round. A step comes in a later round than every earlier
 * step at, above or below one of its paths, and otherwise as soon as it can. Within a round,
 * deletions come first, since they free space. False when the arena fails.
 */
MUST_CHECK bool order_rounds(const struct list *steps, struct arena *arena, struct list *rounds);

#endif
