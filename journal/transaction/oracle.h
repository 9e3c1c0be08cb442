/* oracle.h: answering the planner's questions from the real project and the store. */
#ifndef JOURNAL_TRANSACTION_ORACLE_H
#define JOURNAL_TRANSACTION_ORACLE_H

#include "journal/git/commits.h"
#include "journal/transaction/transaction.h"

/* Set `journal`, and `rolling_back` and `commits` if they apply; zero the rest. */
struct project_oracle {
    const struct subtx_journal *journal;
    const struct subtx_transaction *rolling_back; /* whose own steps the plan takes back */
    const struct commits *commits;                /* that git has got since those steps began */
    struct arena arena;
    struct map vacated; /* see siblings_vacated() */
    bool knows_vacated;
    struct map merged; /* hash -> struct bytes */
};

void project_oracle_release(struct project_oracle *project);
struct oracle project_oracle(struct project_oracle *project);

/* The bytes of a merge that it made, or NULL if `state` is of none. */
const struct bytes *project_oracle_merged(const struct project_oracle *project,
                                          const struct state *state);

#endif
