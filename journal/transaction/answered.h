/*
 * answered.h: an answer that was cut short, and cannot go back.
 *
 * An answer's transaction merges a task's line out of `a`, and is killed. A person appends to `a`.
 * To hold `a` for the answer as well would be wrong: merging the answer out brings the task's line
 * back. So such a transaction commits with the steps that could not go back, and the task's own
 * steps are told what was done for them (`answers` in step.h).
 */
#ifndef JOURNAL_TRANSACTION_ANSWERED_H
#define JOURNAL_TRANSACTION_ANSWERED_H

#include "journal/transaction/transaction.h"

/* Whether `fix` is an answer that has to commit, since its last plan holds paths. */
bool answered_must_stand(const struct subtx_transaction *fix);
/* Makes the held steps its whole work, in memory. */
void answered_reduce_to_held(struct subtx_transaction *fix);

/* Tells the answered steps in the store. This is part of the write that commits `fix`. */
MUST_CHECK enum subtx_status answered_record(struct records *records,
                                             const struct subtx_transaction *fix,
                                             struct subtx_error *err);
/* Tells them in a handle that was loaded before `fix` committed. */
void answered_update(const struct subtx_transaction *fix, struct subtx_transaction *orphan);

#endif
