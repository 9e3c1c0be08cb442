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

/* Sends `sink` the stored bytes of a net change's side, verified at the end. */
MUST_CHECK enum subtx_status siblings_read(const struct subtx_transaction *transaction,
                                           const struct state *state, const char *path,
                                           const struct sink *sink, struct subtx_error *err);

/* SUBTX_CLAIMED, naming the holder, if another transaction holds the clean `path`. Never waits. */
MUST_CHECK enum subtx_status siblings_check_claim(struct subtx_transaction *transaction,
                                                  const char *path, struct subtx_error *err);

/* Adds the borrowed paths of the transaction's own steps from `*cursor` on, and advances that. */
void transaction_paths_since(const struct subtx_transaction *transaction, size_t *cursor,
                             struct arena *arena, struct list *paths);

/*
 * As subtx_transaction_commit(), unless anybody has committed since the mark that gave `commits`:
 * then SUBTX_CONFLICT with code "overtaken", and the transaction stays open and usable.
 */
MUST_CHECK enum subtx_status
transaction_commit_unless_overtaken(struct subtx_transaction *transaction, uint64_t commits,
                                    struct subtx_error *err);

/* The names under which the others stage their steps, which can be foretold. Its memory is an
 * arena's. */
struct temporaries {
    struct list paths;
    size_t steps_ahead;
};

/*
 * Lists the temporaries of the others' pending steps, and those that their next `steps_ahead` steps
 * would have in each folder where they have worked. That is fewer where there are many folders.
 */
MUST_CHECK enum subtx_status temporaries_foretell(const struct subtx_transaction *transaction,
                                                  struct arena *arena,
                                                  struct temporaries *temporaries,
                                                  struct subtx_error *err);

#endif
