/*
 * waiting.h: drafts that wait for a person's decision.
 *
 * A waiting draft has no owner, no claim and no place in the queue, so recovery never sees it. It
 * is in history, with the outcome "waiting", and is not pruned. Whoever decides on it holds its
 * owner's lock meanwhile. A crash at any point leaves it as it was, or wholly decided.
 *
 * The functions that take a number refuse with SUBTX_INVALID, and change nothing, if it does not
 * wait ("not_waiting") or somebody else has it ("draft_busy").
 */
#ifndef JOURNAL_INTERFACE_WAITING_H
#define JOURNAL_INTERFACE_WAITING_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Whether it has changes that count, landed or not. True if that cannot be told. */
bool transaction_has_work(const struct subtx_transaction *transaction);

/* Ends an open draft as waiting, durably, with its terms and attachment. On failure, roll back. */
MUST_CHECK enum subtx_status transaction_wait(struct subtx_transaction *transaction,
                                              struct subtx_error *err);
/* Whether that is how it ended, by the call above or by a rollback after waiting_take(). */
bool transaction_is_waiting(const struct subtx_transaction *transaction);

/* Adds the struct subtx_report of each, oldest first, even if somebody has it now. */
MUST_CHECK enum subtx_status waiting_list(struct subtx_journal *journal, struct arena *arena,
                                          struct list *reports, struct subtx_error *err);

/*
 * Sets `draft` to the waiting draft whose work the transaction `number` holds, or to 0. That is
 * itself, or the one that it went on from before it rolled back, however many attempts lie between.
 */
MUST_CHECK enum subtx_status waiting_behind(struct subtx_journal *journal, uint64_t number,
                                            uint64_t *draft, struct subtx_error *err);

/*
 * Opens it again under its own id, with its terms, guard and attachment, to be checked and
 * committed but not changed. A rollback, by this handle or by recovery, leaves it waiting. Of
 * `callbacks`, which may be NULL, only the callbacks and the ceiling count: SUBTX_DENIED if the
 * work goes past that. Terms that this handle is given are never stored.
 */
MUST_CHECK enum subtx_status waiting_take(struct subtx_journal *journal, uint64_t number,
                                          const struct subtx_transaction_options *callbacks,
                                          struct subtx_transaction **transaction,
                                          struct subtx_error *err);

/* Ends it as rolled back, for `reason`. Its work can still be redone. The caller frees the report.
 */
MUST_CHECK enum subtx_status waiting_reject(struct subtx_journal *journal, uint64_t number,
                                            const char *reason, struct subtx_report **report,
                                            struct subtx_error *err);

/*
 * Successors
 *
 * A successor is a new draft with the terms, the guard, the branch and the attachment of a waiting
 * one, its predecessor, whose lock it holds until it is closed. If it commits or waits, the same
 * write ends the predecessor as rolled back, for `reason`; or leaves that waiting, if it was given
 * a rest (transaction/successor.h). If it rolls back or dies, the predecessor is as it was.
 */

/* It starts empty. Of `options`, the id, the description and the callbacks count. */
MUST_CHECK enum subtx_status successor_begin(struct subtx_journal *journal, uint64_t number,
                                             const struct subtx_transaction_options *options,
                                             const char *reason,
                                             struct subtx_transaction **successor,
                                             struct subtx_error *err);
/* Gives an empty successor all of the predecessor's work, durably. */
MUST_CHECK enum subtx_status successor_copy_work(struct subtx_transaction *successor,
                                                 struct subtx_error *err);
/*
 * The other way round: its work replaces the predecessor's, which goes on waiting with this
 * `attachment`, and it ends as rolled back for `reason`. On failure, roll back.
 */
MUST_CHECK enum subtx_status successor_hand_back(struct subtx_transaction *successor,
                                                 const char *attachment, const char *reason,
                                                 struct subtx_error *err);
/* Forgets its changes, so that a rollback leaves no second copy of the work to be redone. */
void successor_drop_work(struct subtx_transaction *successor);
/* Borrowed, and good for its id and its report. NULL if the transaction is no successor. */
const struct subtx_transaction *successor_predecessor(const struct subtx_transaction *successor);

#endif
