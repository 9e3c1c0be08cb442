/* successor.h: giving steps to a successor and to its predecessor; see interface/waiting.h. */
#ifndef JOURNAL_TRANSACTION_SUCCESSOR_H
#define JOURNAL_TRANSACTION_SUCCESSOR_H

#include "journal/transaction/waiting.h"

/* Makes a handle that has not started the successor of the waiting draft of that number. */
MUST_CHECK enum subtx_status successor_hold(struct subtx_transaction *successor, uint64_t number,
                                            const char *reason, struct subtx_error *err);

/* As successor_begin(), without the draft's lock. So it may only be rolled back. */
MUST_CHECK enum subtx_status successor_begin_unlocked(struct subtx_journal *journal,
                                                      uint64_t number,
                                                      struct subtx_transaction **successor,
                                                      struct subtx_error *err);

/*
 * Both take steps whose contents, on both sides, are in the store or among the new blobs of the
 * handle that gets them: `successor->blobs` and `successor->predecessor->blobs`.
 */

/* Adds them to its draft, durably. */
MUST_CHECK enum subtx_status successor_add(struct subtx_transaction *successor,
                                           const struct list *steps, struct subtx_error *err);
/* They replace the predecessor's work when the successor commits or waits. None ends it. */
MUST_CHECK enum subtx_status successor_leave_rest(struct subtx_transaction *successor,
                                                  const struct list *steps,
                                                  struct subtx_error *err);
/* After that: the same write ends the predecessor, with that rest to be redone. `reason` must last.
 */
void successor_reject_rest(struct subtx_transaction *successor, const char *reason);

#endif
