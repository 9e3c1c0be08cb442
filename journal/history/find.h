/* find.h: naming transactions, and walking those that have ended. */
#ifndef JOURNAL_HISTORY_FIND_H
#define JOURNAL_HISTORY_FIND_H

#include "journal/interface/project.h"
#include "journal/store/schema.h"

/* Its stored report, or else how it stands now. */
MUST_CHECK enum subtx_status history_report(struct subtx_journal *journal, uint64_t number,
                                            struct arena *arena, const struct subtx_report **report,
                                            struct subtx_error *err);

/*
 * Pruning spares no mere reader, who then finds contents missing. This gives back the `status` of
 * reading that transaction, unless it is SUBTX_DAMAGED and the transaction has been pruned: that
 * becomes SUBTX_NOT_FOUND ("unknown_transaction").
 */
MUST_CHECK enum subtx_status history_allow_for_pruning(struct subtx_journal *journal,
                                                       uint64_t number, enum subtx_status status,
                                                       struct subtx_error *err);

#endif
