/* target.h: which work an undo or a redo takes, and its steps. */
#ifndef JOURNAL_HISTORY_TARGET_H
#define JOURNAL_HISTORY_TARGET_H

#include "journal/plan/split.h"
#include "journal/transaction/transaction.h"

struct target {
    enum purpose purpose; /* which becomes the other one where that is what brings work back */
    uint64_t number;
    uint64_t undone_by; /* of a bare redo: the undo that led to `number`, if any */
    enum subtx_inferred
        inferred; /* of an undo that is tried again: as it was told the first time */
};

/* Set the purpose first. Without an `id`, it is the newest work that is left at any of `paths`. */
MUST_CHECK enum subtx_status target_find(struct subtx_journal *journal, const char *id,
                                         struct subtx_list paths, struct target *target,
                                         struct subtx_error *err);

/* Whether it is as that purpose would leave it, apart from any partial undos and redos since. */
bool target_is_reached(const struct header *header, enum purpose purpose);

/* Puts both ends of each of its inferred steps in `paths`. False when its arena fails. */
MUST_CHECK bool target_inferred_paths(struct subtx_transaction *transaction, struct map *paths);

/*
 * Gives steps in force whose taking back does what is asked at `paths`, and those for the rest of
 * the work. With no paths it is all of it. They are the transaction's. If its header, as it is in
 * memory, `leaves_inferred`, those steps count as somebody else's.
 */
MUST_CHECK enum subtx_status target_steps(struct subtx_transaction *transaction,
                                          enum purpose purpose, struct subtx_list paths,
                                          struct split *steps, struct subtx_error *err);

#endif
