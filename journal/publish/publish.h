/* publish.h: the one routine by which steps reach the project. */
#ifndef JOURNAL_PUBLISH_PUBLISH_H
#define JOURNAL_PUBLISH_PUBLISH_H

#include "journal/transaction/transaction.h"

enum publishing {
    PUBLISH_WORK,        /* claims the paths, and can be cancelled */
    PUBLISH_UNDO,        /* takes the same transaction's steps back */
    PUBLISH_UNDO_SINGLY, /* the same on a full disk: each step frees its space before the next */
};

/*
 * Publishes copies of `planned` (struct step), with the effect of doing them in order. Their new
 * contents are in the store or among the transaction's blobs.
 *
 * SUBTX_CONFLICT means that a path was not in its step's before state, and was left alone; its
 * `system_error` is ENOENT if the path's folder has gone. After any failure the steps that were
 * published stay so, for the caller to take back. Steps stay pending only if the transaction has
 * failed.
 */
MUST_CHECK enum subtx_status publish(struct subtx_transaction *transaction,
                                     const struct list *planned, enum publishing how,
                                     struct subtx_error *err);

struct temporary {
    char name[80];
};

/* The name that a transaction's step uses beside its target while it is pending. */
struct temporary temporary_of(const struct header *header, size_t step_index);

/* Finds out by looking what became of pending steps, and finishes them. */
MUST_CHECK enum subtx_status settle_pending(struct subtx_transaction *transaction,
                                            struct subtx_error *err);
/* Only looks, and marks them in memory. */
MUST_CHECK enum subtx_status settle_pending_in_mind(struct subtx_transaction *transaction,
                                                    struct subtx_error *err);

#endif
