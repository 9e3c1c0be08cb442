/* hidden.h: finding what a transaction's scopes hide. */
#ifndef ENGINE_WORKSPACE_HIDDEN_H
#define ENGINE_WORKSPACE_HIDDEN_H

#include "engine/workspace/source.h"
#include "journal/interface/transaction.h"

/* Adds each topmost hidden path. Only the folders that a rule can reach are read. */
MUST_CHECK enum subtx_status hidden_find(const struct subtx_transaction *transaction,
                                         struct source source, struct arena *arena,
                                         struct list *paths, struct subtx_error *err);

#endif
