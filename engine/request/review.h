/* review.h: the drafts that wait for review, as requests find and open them. */
#ifndef ENGINE_REQUEST_REVIEW_H
#define ENGINE_REQUEST_REVIEW_H

#include "engine/request/work.h"

/*
 * The number of the transaction `id`, or with NULL of the one draft that waits. If there is none,
 * or there are several, which the message lists, it refuses. `journal` is NULL if there is no
 * store.
 */
MUST_CHECK enum subtx_status review_find(struct subtx_journal *journal, const char *id,
                                         uint64_t *number, struct subtx_error *err);

/* Refuses a model's resume or redo of a person's waiting draft, or of a failed attempt on it. */
MUST_CHECK enum subtx_status review_check_target(const struct work *work, struct subtx_error *err);

/* Opens the transaction of an accept: the draft itself, or a new one for a part of it. */
MUST_CHECK enum subtx_status review_begin(struct work *work,
                                          const struct subtx_transaction_options *options,
                                          struct subtx_error *err);

/*
 * For work whose transaction has come from a waiting draft: serves the draft's own request from
 * now on, bound by the caller's too, and goes on from its account.
 */
MUST_CHECK enum subtx_status review_adopt(struct work *work, struct subtx_error *err);

/* Before the commit of a part: puts what that drops from the draft in history, with a note. */
MUST_CHECK enum subtx_status review_set_aside(struct work *work, struct subtx_error *err);

/* Adds `waiting_draft` to the result of a failed attempt on a draft that still waits. */
void review_add_waiting_draft(struct subtx_journal *journal, cJSON *result);

/* Rejects the request's target, and fills an empty result. `work` has only its journal open. */
MUST_CHECK enum subtx_status review_reject(struct work *work, struct result *result,
                                           struct subtx_error *err);

#endif
