/* hidden.h: finding what a transaction's scopes hide. */
#ifndef ENGINE_WORKSPACE_HIDDEN_H
#define ENGINE_WORKSPACE_HIDDEN_H

#include "journal/interface/transaction.h"

/*
 * Adds each topmost hidden path in the tree at `tree_fd`. Only the folders that a rule can reach
 * are read.
 */
MUST_CHECK enum subtx_status hidden_find(const struct subtx_transaction *transaction, int tree_fd,
                                         struct arena *arena, struct list *paths,
                                         struct subtx_error *err);

#endif
