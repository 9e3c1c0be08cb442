/* end.h: the record of a transaction's outcome. */
#ifndef JOURNAL_TRANSACTION_END_H
#define JOURNAL_TRANSACTION_END_H

#include "journal/transaction/transaction.h"

/*
 * Stores the outcome with its report, and releases what need not stay claimed. `work`, unless NULL,
 * runs in the same write, and may refuse it. One that has waited for review ends as waiting
 * instead of as rolled back.
 */
MUST_CHECK enum subtx_status transaction_end(struct subtx_transaction *transaction,
                                             enum phase phase, database_work *work, void *context,
                                             struct subtx_error *err);

/* Writes the E record for its `end_order`. */
MUST_CHECK enum subtx_status ended_put_place(struct records *records, const struct header *header,
                                             struct subtx_error *err);

#endif
