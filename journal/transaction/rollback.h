/* rollback.h: taking a transaction's own steps back: to a savepoint, or all of them. */
#ifndef JOURNAL_TRANSACTION_ROLLBACK_H
#define JOURNAL_TRANSACTION_ROLLBACK_H

#include "journal/transaction/transaction.h"

/* Takes back the steps from `first` on, within an open transaction, or else fails it. */
MUST_CHECK enum subtx_status transaction_unpublish(struct subtx_transaction *transaction,
                                                   size_t first, struct subtx_error *err);
/* The same for all since a savepoint, its draft's steps too. That begins a new batch. */
MUST_CHECK enum subtx_status transaction_retract_to(struct subtx_transaction *transaction,
                                                    struct savepoint savepoint,
                                                    struct subtx_error *err);
/* Plans taking back the steps from `first` on, into `transaction->plan`. */
MUST_CHECK enum subtx_status transaction_plan(struct subtx_transaction *transaction, size_t first,
                                              struct subtx_error *err);
/* A rollback without its ending: `transaction->plan` tells what is held and which folders stay. */
MUST_CHECK enum subtx_status transaction_take_back(struct subtx_transaction *transaction,
                                                   const char *reason, struct subtx_error *err);
/* Call it once pending steps have been judged. It does nothing if the transaction is at home. */
void transaction_presume_published(struct subtx_transaction *transaction);

#endif
