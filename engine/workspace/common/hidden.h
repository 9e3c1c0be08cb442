/* hidden.h: finding what a transaction's scopes hide. */
#ifndef ENGINE_WORKSPACE_COMMON_HIDDEN_H
#define ENGINE_WORKSPACE_COMMON_HIDDEN_H

#include "engine/workspace/common/source.h"
#include "journal/interface/transaction.h"

/* Adds each topmost hidden path. Only the folders that a rule can reach are read. */
MUST_CHECK enum subtx_status hidden_find(const struct subtx_transaction *transaction,
                                         struct source source, struct arena *arena,
                                         struct list *paths, struct subtx_error *err);

/* Clean paths, each once. */
struct hidden {
    struct list absent;
    struct list
        cleaned; /* secret files of settings, which may be shown without their credentials */
};

/* Those paths of the project, its secret files, and the other names of both. */
MUST_CHECK enum subtx_status hidden_find_all(const struct subtx_transaction *transaction,
                                             struct arena *arena, struct hidden *hidden,
                                             struct subtx_error *err);

#endif
