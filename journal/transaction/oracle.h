/* oracle.h: answering the planner's questions from the real project and the store. */
#ifndef JOURNAL_TRANSACTION_ORACLE_H
#define JOURNAL_TRANSACTION_ORACLE_H

#include "journal/git/commits.h"
#include "journal/transaction/transaction.h"

/* Set `journal`, and whichever of the next three apply; zero the rest. */
struct project_oracle {
    const struct subtx_journal *journal;
    const struct draft_view *view;                /* to be seen in place of the project */
    const struct subtx_transaction *rolling_back; /* whose own steps the plan takes back */
    const struct commits *commits;                /* that git has got since those steps began */
    struct new_blobs no_blobs;
    struct draft_view plain;
    struct arena arena;
    struct map vacated; /* see siblings_vacated() */
    bool knows_vacated;
    struct map merged; /* hash -> struct bytes; it may start with a split's contents */
};

void project_oracle_release(struct project_oracle *project);
struct oracle project_oracle(struct project_oracle *project);

/* Adds to `blobs` the merged contents that the plan's actions need. */
MUST_CHECK enum subtx_status project_oracle_hand_over(const struct project_oracle *project,
                                                      const struct plan *plan,
                                                      struct new_blobs *blobs,
                                                      struct subtx_error *err);

#endif
