/* batch.h: checked steps that wait to be published as one batch. */
#ifndef JOURNAL_TRANSACTION_BATCH_H
#define JOURNAL_TRANSACTION_BATCH_H

#include "journal/transaction/transaction.h"

/* Copies the step. SUBTX_LIMIT if the transaction would have too many paths. */
MUST_CHECK enum subtx_status queue_add(struct subtx_transaction *transaction,
                                       const struct step *step, struct subtx_error *err);

/* Queues the missing folders above `path`. */
MUST_CHECK enum subtx_status queue_add_parents(struct subtx_transaction *transaction,
                                               const char *path, struct subtx_error *err);

/*
 * Somebody else's change can be built on only by one who has seen it, and only if a rollback
 * would then still have a single version to go back to, or the caller accepts that it may not.
 */
MUST_CHECK enum subtx_status queue_check_known(struct subtx_transaction *transaction,
                                               const char *path, bool seen_by_caller,
                                               const struct state *now, struct subtx_error *err);

/* Publishes what is queued. The batch goes on. */
MUST_CHECK enum subtx_status queue_publish(struct subtx_transaction *transaction,
                                           struct subtx_error *err);
/* The same, if the queue holds much in memory. */
MUST_CHECK enum subtx_status queue_publish_if_large(struct subtx_transaction *transaction,
                                                    struct subtx_error *err);
/* The same, if a queued step affects what a look at the clean `path` would find. */
MUST_CHECK enum subtx_status queue_publish_around(struct subtx_transaction *transaction,
                                                  const char *path, struct subtx_error *err);

/* As tree_resolve(), with the queued steps that bear on the answer published first. */
MUST_CHECK enum subtx_status queue_resolve(struct subtx_transaction *transaction, const char *path,
                                           enum follow follow, char **resolved,
                                           struct subtx_error *err);

/* Takes the whole batch back after the failure in `err`, which it leaves as it is. */
void queue_abort_batch(struct subtx_transaction *transaction, const struct subtx_error *err);

#endif
