/* commit.h: the last check of the work, and the commit. */
#ifndef JOURNAL_TRANSACTION_COMMIT_H
#define JOURNAL_TRANSACTION_COMMIT_H

#include "journal/transaction/transaction.h"

/* As subtx_transaction_commit(), with `work` as for transaction_end(). */
MUST_CHECK enum subtx_status transaction_commit(struct subtx_transaction *transaction,
                                                database_work *work, void *context,
                                                struct subtx_error *err);

#endif
