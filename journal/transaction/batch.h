/*
 * batch.h: changes that stand or fail together, on their way into the draft.
 *
 * Live work lands when its batch ends, or earlier if it is large.
 */
#ifndef JOURNAL_TRANSACTION_BATCH_H
#define JOURNAL_TRANSACTION_BATCH_H

#include "journal/transaction/transaction.h"

/* As draft_add(). SUBTX_LIMIT if the transaction would have too many paths. */
MUST_CHECK enum subtx_status batch_add(struct subtx_transaction *transaction,
                                       const struct step *step, struct subtx_error *err);
/* Adds the missing folders above `path`. */
MUST_CHECK enum subtx_status batch_add_parents(struct subtx_transaction *transaction,
                                               const char *path, struct subtx_error *err);

/*
 * Somebody else's change can be built on only by one who has seen it, and only if a rollback
 * would then still have a single version to go back to, or the caller accepts that it may not.
 */
MUST_CHECK enum subtx_status batch_check_known(struct subtx_transaction *transaction,
                                               const char *path, bool seen_by_caller,
                                               const struct state *now, struct subtx_error *err);

/* Publishes or stores what waits, if that is much. The batch goes on. */
MUST_CHECK enum subtx_status batch_make_room(struct subtx_transaction *transaction,
                                             struct subtx_error *err);
/* Takes the whole batch back after the failure in `err`, which it leaves as it is. */
void batch_abort(struct subtx_transaction *transaction, const struct subtx_error *err);

#endif
