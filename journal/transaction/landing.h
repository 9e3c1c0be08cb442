/*
 * landing.h: bringing drafted steps into the project.
 *
 * Live work lands at the end of each batch, as it was drafted. A draft lands in its commit, planned
 * as a redo is: on the project as it is by then, merging around what others have changed.
 *
 * What they added to a deleted folder stays, with the folder; what they added to a moved one goes
 * along. If a writer races the publishing, that is taken back and planned again. What was published
 * is the transaction's history, so an undo takes out only the draft's own lines.
 */
#ifndef JOURNAL_TRANSACTION_LANDING_H
#define JOURNAL_TRANSACTION_LANDING_H

#include "journal/transaction/transaction.h"

/*
 * Plans its draft on a view, and lays the actions over that. The plan is the arena's, which must
 * outlast the view's use. Merged contents join the transaction's new blobs. SUBTX_CONFLICT if it
 * cannot land there, or may not be merged.
 */
MUST_CHECK enum subtx_status landing_plan_own(struct subtx_transaction *transaction,
                                              struct draft_view *view, struct arena *arena,
                                              struct plan *plan, struct subtx_error *err);
/*
 * The same for the undoing of another transaction's `steps`, which for its draft are the mirror
 * image. A plan that holds something is no failure, and leaves the view as it was.
 */
MUST_CHECK enum subtx_status landing_plan_other(struct subtx_transaction *transaction,
                                                const struct list *steps, struct draft_view *view,
                                                struct arena *arena, struct plan *plan,
                                                struct subtx_error *err);

/*
 * Digests what `view`, on which its draft was planned, has at the draft's paths. For live work that
 * accepts other writers' versions, it is of the project's files, and of when they were last
 * written.
 */
MUST_CHECK enum subtx_status landing_fingerprint(struct subtx_transaction *transaction,
                                                 const struct draft_view *view,
                                                 struct hash *fingerprint, struct subtx_error *err);
/* Refuses, or notes, each declared or published path that somebody else has changed. */
MUST_CHECK enum subtx_status landing_check_known(struct subtx_transaction *transaction,
                                                 struct subtx_error *err);
/* SUBTX_CONFLICT, with the code "unverified". */
enum subtx_status landing_unverified(struct subtx_error *err);
/* That, unless it is the turn of `context`, a struct verifying (invariant 13). */
MUST_CHECK enum subtx_status landing_check_turn(struct records *records, void *context,
                                                struct subtx_error *err);

/* Publishes the batch of live work. After a failure, some of it may be in the project. */
MUST_CHECK enum subtx_status landing_publish_live(struct subtx_transaction *transaction,
                                                  struct subtx_error *err);
/* Publishes a draft, all or nothing. */
MUST_CHECK enum subtx_status landing_publish_draft(struct subtx_transaction *transaction,
                                                   struct subtx_error *err);
/* Takes that back again, with its claims. The draft is then as it was. */
void landing_withdraw(struct subtx_transaction *transaction);

#endif
