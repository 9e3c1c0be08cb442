/*
 * terms.h: the record of what a transaction may do, so that another process can go on with it.
 *
 * It holds the levels with their scopes, the options that bind it, and its caller's settings.
 */
#ifndef JOURNAL_TRANSACTION_TERMS_H
#define JOURNAL_TRANSACTION_TERMS_H

#include "journal/transaction/transaction.h"

/* Both are database_work, and take the transaction. Getting fills one that has no levels yet. */
MUST_CHECK enum subtx_status terms_put(struct records *records, void *context,
                                       struct subtx_error *err);
MUST_CHECK enum subtx_status terms_get(struct records *records, void *context,
                                       struct subtx_error *err);
/* The same with the terms of the transaction of that number. */
MUST_CHECK enum subtx_status terms_get_of(struct records *records, uint64_t number,
                                          struct subtx_transaction *transaction,
                                          struct subtx_error *err);
/* Whether the transaction of that number can commit only after a check. */
MUST_CHECK enum subtx_status terms_need_check(struct records *records, uint64_t number, bool *needs,
                                              struct subtx_error *err);

#endif
