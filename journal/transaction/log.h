/* log.h: publishing steps as a transaction's own, with its records as their log. */
#ifndef JOURNAL_TRANSACTION_LOG_H
#define JOURNAL_TRANSACTION_LOG_H

#include "journal/publish/publish.h"
#include "journal/transaction/transaction.h"

/* Stores a wave's record, as transaction_save() does. It may take claims in the same write. */
typedef enum subtx_status log_save(struct subtx_transaction *transaction, const struct list *claims,
                                   database_work *work, void *context, struct subtx_error *err);

/* As publish(), for new work. `save` takes the claims of all the steps with the first record. */
MUST_CHECK enum subtx_status log_publish(struct subtx_transaction *transaction,
                                         const struct list *planned, log_save *save,
                                         struct subtx_error *err);
/* As publish(), for steps that take the transaction's own back. It cannot be cancelled. */
MUST_CHECK enum subtx_status log_publish_undo(struct subtx_transaction *transaction,
                                              const struct list *planned, enum publishing how,
                                              struct subtx_error *err);

/* As settle_pending() and judge_pending(). */
MUST_CHECK enum subtx_status log_settle(struct subtx_transaction *transaction,
                                        struct subtx_error *err);
MUST_CHECK enum subtx_status log_judge(struct subtx_transaction *transaction,
                                       struct subtx_error *err);

#endif
