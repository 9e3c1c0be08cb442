/* waiting.h: getting hold of a waiting draft. The rest is in interface/waiting.h. */
#ifndef JOURNAL_TRANSACTION_WAITING_H
#define JOURNAL_TRANSACTION_WAITING_H

#include "journal/interface/waiting.h"
#include "journal/transaction/transaction.h"

/* Takes its lock and reads it, with its terms. Nothing is stored, so freeing leaves it waiting. */
MUST_CHECK enum subtx_status waiting_hold(struct subtx_journal *journal, uint64_t number,
                                          struct subtx_transaction **held, struct subtx_error *err);

/* waiting_reject() for one that is held. */
MUST_CHECK enum subtx_status waiting_reject_held(struct subtx_transaction *held, const char *reason,
                                                 struct subtx_report **report,
                                                 struct subtx_error *err);

/* SUBTX_DENIED if one of the steps goes past the scope of whoever would accept them. */
MUST_CHECK enum subtx_status waiting_check_ceiling(const struct list *work,
                                                   const struct subtx_scope *ceiling,
                                                   struct subtx_error *err);

#endif
