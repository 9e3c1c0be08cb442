/*
 * queue.h: the order in which verified work lands, first come first served.
 *
 * Each member has a ticket. A digest of the tickets that have landed lets a member tell, in one
 * comparison, that exactly those landed which it was verified with.
 *
 * A member waits before its check if a draft ahead has moves or conflicts with it. One that is dead
 * or stopped is passed over at once, and a slow one after a grace (transaction/verify.c); it then
 * joins the end. A commit without a check does not queue.
 */
#ifndef JOURNAL_STORE_QUEUE_H
#define JOURNAL_STORE_QUEUE_H

#include "journal/base/arena.h"
#include "journal/store/store.h"

struct member {
    uint64_t number; /* of its transaction */
    uint64_t ticket;
    int pid;
    uint64_t patience_ms; /* how long it asks to be waited for, after it was once passed over */
};

/* What a ticket adds to COUNTER_LANDED. */
int64_t queue_weight(uint64_t ticket);

/* Adds a struct member for each, in order. */
MUST_CHECK enum subtx_status queue_members(struct records *records, struct arena *arena,
                                           struct list *members, struct subtx_error *err);
/* Keeps `member->ticket` if it is still in the queue, and otherwise sets a new one at the end. */
MUST_CHECK enum subtx_status queue_join(struct records *records, struct member *member,
                                        struct subtx_error *err);
/* Unless it has another ticket by now. With a ticket of 0, whichever it has. */
MUST_CHECK enum subtx_status queue_leave(struct records *records, const struct member *member,
                                         struct subtx_error *err);

#endif
