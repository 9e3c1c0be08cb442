/*
 * resumption.h: a run that goes on from earlier work, which its `target` names.
 *
 * It serves the caller's request joined with the terms of that work: the first instruction, the
 * messages since, the scope, the verify commands and the fence. A model's request gains nothing
 * that opens the fence.
 */
#ifndef ENGINE_REQUEST_RESUMPTION_H
#define ENGINE_REQUEST_RESUMPTION_H

#include "engine/request/work.h"

/* Fills `work->former`, and serves the joined request from now on. The journal is open. */
MUST_CHECK enum subtx_status resumption_join(struct work *work, struct subtx_error *err);

/* Appends what the new child is told in place of the instruction. The transaction is open. */
MUST_CHECK enum subtx_status resumption_hand_over(struct work *work, struct buffer *text,
                                                  struct subtx_error *err);

#endif
