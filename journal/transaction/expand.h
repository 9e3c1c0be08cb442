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

enum subtx_status expand_too_large(const char *path, struct subtx_error *err);
/* Adds an open file's bytes to the new blobs, and sets the size and content of `state`. */
MUST_CHECK enum subtx_status expand_copy(struct subtx_transaction *transaction, int fd,
                                         const char *path, struct state *state,
                                         struct subtx_error *err);

#endif
