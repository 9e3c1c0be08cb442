/* apply.h: publishing the steps of a landing, as the file system allows and with their times. */
#ifndef JOURNAL_TRANSACTION_APPLY_H
#define JOURNAL_TRANSACTION_APPLY_H

#include "journal/transaction/log.h"

/* As log_publish(). It may change the steps. */
MUST_CHECK enum subtx_status apply_steps(struct subtx_transaction *transaction,
                                         const struct list *steps, log_save *save,
                                         struct subtx_error *err);

#endif
