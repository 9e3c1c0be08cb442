/*
 * settle.h: finishing steps after their swap, or after a crash at any point around it.
 *
 * A temporary holds the new side before the swap and the old side after it, unless a writer got
 * in between: then it may hold that writer's only copy (invariant 3).
 *
 * What a crash leaves of a step that replaces a file:
 *
 *     cut off                    name   temporary         recovery
 *     while staging              old    partial           removes the temporary
 *     before the swap            old    the new file      removes it
 *     after the swap             new    the old file      removes it; the step can go back
 *     after a swap that raced    new    the writer's      swaps it back, and leaves it to them
 *     after the removal          new    none              knows the file by its identity
 *
 * If the step's folder shows no trace of it, as after `mv src lib`, the project is walked for the
 * temporaries, and they are settled where they are.
 */
#ifndef JOURNAL_PUBLISH_SETTLE_H
#define JOURNAL_PUBLISH_SETTLE_H

#include "journal/publish/wave.h"

/* Clears the temporaries, syncs, and marks each step. After a failure all stay pending. */
MUST_CHECK enum subtx_status wave_settle(struct wave *wave, struct subtx_error *err);

/* Finds out by looking what became of the pending ones among a log's `steps`, and finishes them. */
MUST_CHECK enum subtx_status settle_pending(const struct publisher *publisher,
                                            const struct list *steps, struct subtx_error *err);
/* Only looks, and marks them. */
MUST_CHECK enum subtx_status judge_pending(const struct publisher *publisher,
                                           const struct list *steps, struct subtx_error *err);

#endif
