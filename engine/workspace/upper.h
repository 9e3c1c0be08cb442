/* upper.h: the upper layer between two commands, when it holds only scratch and folders above. */
#ifndef ENGINE_WORKSPACE_UPPER_H
#define ENGINE_WORKSPACE_UPPER_H

#include "journal/interface/transaction.h"

/* Set the first two fields and zero the rest. */
struct upper {
    int fd;
    const struct subtx_transaction *transaction;
    struct arena arena;
    struct list carriers;  /* the folders above scratch, innermost first */
    struct list left;      /* the topmost paths of that scratch */
    int64_t left_since_ns; /* no command that made some of it began earlier */
    struct savepoint seen;
    struct arena lasting;
    struct list commands; /* when each began, and how far the work had come at its end */
};

void upper_release(struct upper *upper);

/* Removes the scratch that was written at `since_ns` or later, and from the list what is gone. */
MUST_CHECK enum subtx_status upper_drop_fresh(const struct upper *upper, int64_t since_ns,
                                              struct list *scratch, struct subtx_error *err);

/* After collecting from a command that began at `since_ns`: removes everything but the `scratch`
 * paths. */
MUST_CHECK enum subtx_status upper_sweep(struct upper *upper, int64_t since_ns,
                                         const struct list *scratch, struct subtx_error *err);

/* Before a command: removes what would mask the transaction's later changes, is hidden now, or may
 * have been built from work that has been retracted. */
MUST_CHECK enum subtx_status upper_refresh(struct upper *upper, struct subtx_error *err);

#endif
