/*
 * claims.h: taking claims for a transaction, and waiting for them.
 *
 * Files that the scope names exactly are claimed at opening. A draft claims the rest as it lands;
 * live work, and work that waits for claims, at first touch. An unrecovered transaction keeps only
 * those of its held paths. A waiter records whom it waits for, and whoever would close a circle is
 * refused at once.
 */
#ifndef JOURNAL_TRANSACTION_CLAIMS_H
#define JOURNAL_TRANSACTION_CLAIMS_H

#include "journal/store/claim.h"
#include "journal/transaction/transaction.h"

/* SUBTX_CLAIMED, naming the holder, if another transaction is in the way. Never waits. */
MUST_CHECK enum subtx_status claims_probe(struct subtx_transaction *transaction,
                                          const struct list *claims, struct subtx_error *err);

/*
 * Takes `claims` in one write with transaction_save(). While they are refused it
 * tries again, for as long as the transaction may wait. A wait that could never end is refused at
 * once, and the work of a holder that dies meanwhile is taken back.
 */
MUST_CHECK enum subtx_status claims_save(struct subtx_transaction *transaction,
                                         const struct list *claims, database_work *work,
                                         void *context, struct subtx_error *err);

/* Waits in the same way until they are free, and takes nothing. */
MUST_CHECK enum subtx_status claims_await(struct subtx_transaction *transaction,
                                          const struct list *claims, struct subtx_error *err);

/* As claims_save(), for a landing. It never waits, since its plan would be outdated afterwards. */
MUST_CHECK enum subtx_status claims_save_landing(struct subtx_transaction *transaction,
                                                 const struct list *claims, database_work *work,
                                                 void *context, struct subtx_error *err);
/* The database_work that gives those up again. It takes the transaction. */
MUST_CHECK enum subtx_status claims_drop_landing(struct records *records, void *context,
                                                 struct subtx_error *err);

/*
 * Before looking at a path that will be changed. A transaction that may wait takes the claim now,
 * so that what it sees stays true; any other only checks, and takes it with the pending record.
 */
MUST_CHECK enum subtx_status claims_prepare(struct subtx_transaction *transaction, const char *path,
                                            bool shared, struct subtx_error *err);

#endif
