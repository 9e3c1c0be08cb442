/*
 * prune.h: dropping old history, oldest first, while it is past the journal's age or size.
 *
 * Open and unrecovered transactions are never pruned, nor is one that is being undone or redone.
 */
#ifndef JOURNAL_HISTORY_PRUNE_H
#define JOURNAL_HISTORY_PRUNE_H

#include "journal/base/error.h"

/*
 * After each transaction: a few at a time, never the one that ended last, and without complaint.
 * Unless the journal was given a limit, it spares those that deleted a file or never landed.
 */
void history_trim(struct subtx_journal *journal);

struct pruning {
    bool everything; /* set by the caller, to drop all that has ended whatever its age */
    uint64_t removed;
    uint64_t freed_bytes; /* of contents */
    uint64_t kept;
    uint64_t kept_bytes;
};

/* All that is due, and whatever a crash left behind in the store. Gives the space back. */
MUST_CHECK enum subtx_status history_prune(struct subtx_journal *journal, struct pruning *pruning,
                                           struct subtx_error *err);

#endif
