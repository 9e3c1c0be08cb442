/* siblings.h: the other open transactions, for work that must be tested as if it were alone. */
#ifndef JOURNAL_TRANSACTION_SIBLINGS_H
#define JOURNAL_TRANSACTION_SIBLINGS_H

#include "journal/base/map.h"
#include "journal/plan/changes.h"
#include "journal/tree/observe.h"

/* How far everybody had come at one instant. Its memory is an arena's. */
struct sibling_mark {
    uint64_t commits; /* by anybody, that changed something */
    uint64_t ended;
    struct map step_counts; /* by transaction number */
};

/*
 * Adds a struct net_change for all that other transactions have changed and not yet committed or
 * taken back, pending steps included, as of `mark`. Paths that wait for an answer are left out.
 */
MUST_CHECK enum subtx_status siblings_changes(const struct subtx_transaction *transaction,
                                              struct arena *arena, struct list *changes,
                                              struct sibling_mark *mark, struct subtx_error *err);

/* Puts in `folders` each one that another transaction's rollback would put something back into. */
MUST_CHECK enum subtx_status siblings_vacated(const struct subtx_transaction *transaction,
                                              struct arena *arena, struct map *folders,
                                              struct subtx_error *err);

/* What others have done since a mark. Zero is nothing. */
struct sibling_news {
    bool committed;
    bool incomplete;   /* some of it has been pruned from history already */
    struct list paths; /* of every step that they recorded, whatever became of it */
};

MUST_CHECK enum subtx_status siblings_news(const struct subtx_transaction *transaction,
                                           const struct sibling_mark *mark, struct arena *arena,
                                           struct sibling_news *news, struct subtx_error *err);

/* SUBTX_CLAIMED, naming the holder, if another transaction holds the clean `path`. Never waits. */
MUST_CHECK enum subtx_status siblings_check_claim(struct subtx_transaction *transaction,
                                                  const char *path, struct subtx_error *err);

#endif
