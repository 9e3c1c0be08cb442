/* former.h: going on, in a new transaction, with work that waits or was rolled back or undone. */
#ifndef JOURNAL_INTERFACE_FORMER_H
#define JOURNAL_INTERFACE_FORMER_H

#include "journal/scope/scope.h"

/* What such work was allowed. Zero is empty. */
struct former {
    struct arena arena;
    uint64_t number;
    const char *id;
    const char *settings; /* see transaction_set_terms(); "" if there are none */
    /* NULL where history does not know it: in a store of format 1, and for an undo or a redo. */
    struct subtx_scope *scope;
    struct subtx_scope *ceiling; /* NULL for none */
    bool scope_from_model;
    enum subtx_guard guard;
    struct list hidden; /* the patterns that were hidden from a model */
    bool waits;
};

void former_release(struct former *former);

/*
 * `id` is as for subtx_history_find(). SUBTX_INVALID if it has not ended ("not_ended"), or its work
 * stands ("nothing_to_resume").
 */
MUST_CHECK enum subtx_status former_read(struct subtx_journal *journal, const char *id,
                                         struct former *former, struct subtx_error *err);

/*
 * As subtx_transaction_begin() of a draft, which starts with the former work, merged with the
 * project as it is now; its conflicts are set aside. SUBTX_DENIED if `options` do not allow that
 * work. The new draft succeeds one that waits (waiting.h); other work counts as redone once it
 * commits. Secret files in the draft stay hidden, even those that it makes itself.
 */
MUST_CHECK enum subtx_status former_go_on(struct subtx_journal *journal,
                                          const struct former *former,
                                          const struct subtx_transaction_options *options,
                                          struct subtx_transaction **transaction,
                                          struct subtx_error *err);

#endif
