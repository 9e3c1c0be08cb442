/* begin.h: opening a transaction: its id, its chain of scopes, and the files that it declares. */
#ifndef JOURNAL_TRANSACTION_BEGIN_H
#define JOURNAL_TRANSACTION_BEGIN_H

#include "journal/transaction/transaction.h"

/* Takes the options and the ceiling. The caller adds its own scope. */
MUST_CHECK enum subtx_status transaction_configure(struct subtx_transaction *transaction,
                                                   const struct subtx_transaction_options *options,
                                                   struct subtx_error *err);
/* Takes the claims and makes the intent durable, both or neither. */
MUST_CHECK enum subtx_status transaction_start(struct subtx_transaction *transaction,
                                               const struct list *claims, struct subtx_error *err);

/* The two halves of subtx_transaction_begin(). Between them the handle is not in the store. */
MUST_CHECK enum subtx_status transaction_define(struct subtx_journal *journal,
                                                const struct subtx_transaction_options *options,
                                                struct subtx_transaction **transaction,
                                                struct subtx_error *err);
MUST_CHECK enum subtx_status transaction_open(struct subtx_transaction *transaction,
                                              struct subtx_error *err);

const char *transaction_random_id(struct arena *arena);
/* A copy that is short enough to be part of every record that a transaction writes. */
const char *description_shorten(struct arena *arena, const char *description);

#endif
