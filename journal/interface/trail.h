/*
 * trail.h: what a transaction's caller says that it did, in texts of its own of at most 64 KiB.
 *
 * The first 128 KiB and the last 256 KiB are kept until the transaction is pruned. Other processes
 * see an entry, and it outlives a kill, from the next transaction_share_trail() on. Nothing is
 * synced for it before the outcome is stored, and no failure to keep it fails the work.
 */
#ifndef JOURNAL_INTERFACE_TRAIL_H
#define JOURNAL_INTERFACE_TRAIL_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

void transaction_add_to_trail(struct subtx_transaction *transaction, struct bytes text);
void transaction_share_trail(struct subtx_transaction *transaction);

/*
 * Visits the entries in order, outside any read of the store. `left_out` counts those that were
 * dropped just before this one. `id` is as for subtx_history_find().
 */
MUST_CHECK enum subtx_status history_trail(struct subtx_journal *journal, const char *id,
                                           void (*visit)(void *context, uint64_t left_out,
                                                         struct bytes text),
                                           void *context, struct subtx_error *err);

#endif
