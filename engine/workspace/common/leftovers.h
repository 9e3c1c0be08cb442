/* leftovers.h: which scratch a transaction's commands have left, and when it is out of date. */
#ifndef ENGINE_WORKSPACE_COMMON_LEFTOVERS_H
#define ENGINE_WORKSPACE_COMMON_LEFTOVERS_H

#include "journal/interface/transaction.h"

/* Zero is none. */
struct leftovers {
    struct arena arena;
    struct list paths; /* the topmost ones */
    int64_t since_ns;  /* no command that made some of it began earlier */
    struct savepoint seen;
    struct arena lasting;
    struct list commands; /* when each began, and how far the work had come at its end */
};

void leftovers_release(struct leftovers *leftovers);

/* After collecting from a command that began at `since_ns`. */
MUST_CHECK enum subtx_status leftovers_note(struct leftovers *leftovers,
                                            const struct subtx_transaction *transaction,
                                            int64_t since_ns, const struct list *scratch,
                                            struct subtx_error *err);

/* The scratch that the next command must not see, besides what is hidden now. */
struct expiry {
    struct list changed; /* what would mask these paths, which the transaction has since changed */
    /*
     * Unless 0, what was made then or later. It may have been built from work that has been
     * retracted, and a retracted file has its old time again.
     */
    int64_t since_ns;
};

/* Check the arena. */
struct expiry leftovers_expire(struct leftovers *leftovers,
                               const struct subtx_transaction *transaction, struct arena *arena);

#endif
