/* derived.h: transactions whose steps come from a plan: undo, redo, and answers to held paths. */
#ifndef JOURNAL_TRANSACTION_DERIVED_H
#define JOURNAL_TRANSACTION_DERIVED_H

#include "journal/transaction/oracle.h"

/* A handle, not yet in the store, that only the ceiling in `options` (may be NULL) binds. */
MUST_CHECK enum subtx_status derived_new(struct subtx_journal *journal,
                                         const struct subtx_transaction_options *options,
                                         enum purpose purpose, const struct header *target,
                                         struct subtx_transaction **transaction,
                                         struct subtx_error *err);

/*
 * Whether it has yet to start, and another transaction claims a path that the plan holds. What is
 * in the way may then be unfinished work, so admit the plan, which waits or refuses, and plan
 * again.
 */
bool derived_is_blocked(struct subtx_transaction *transaction, const struct plan *plan);

/* Checks steps against the scopes and the guard. */
MUST_CHECK enum subtx_status derived_check(const struct subtx_transaction *transaction,
                                           const struct list *steps, struct subtx_error *err);

/* Checks the plan's actions against the scopes and, the first time, starts with their claims. */
MUST_CHECK enum subtx_status derived_admit(struct subtx_transaction *transaction,
                                           const struct plan *plan, struct subtx_error *err);

/* Adds the actions of a plan that `project` helped to make, as one batch of the transaction's own
 * work. */
MUST_CHECK enum subtx_status derived_add(struct subtx_transaction *transaction,
                                         const struct project_oracle *project,
                                         const struct plan *plan, struct subtx_error *err);

#endif
