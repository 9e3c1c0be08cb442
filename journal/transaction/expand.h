/* expand.h: what the kinds of change share while they are checked and turned into steps. */
#ifndef JOURNAL_TRANSACTION_EXPAND_H
#define JOURNAL_TRANSACTION_EXPAND_H

#include "journal/transaction/batch.h"

struct expansion {
    struct subtx_transaction *transaction;
    struct exact_change wanted;
    bool literal;
};

/* Claims and observes a path that will change. It must be as last known, or have `if_hash`. */
MUST_CHECK enum subtx_status expand_look(const struct expansion *expansion, const char *path,
                                         const char *if_hash, struct observation *seen,
                                         struct subtx_error *err);

#endif
