/*
 * exec_in.h: an exec on a waiting draft.
 *
 * It runs in a successor (journal/interface/waiting.h) that holds a copy of the draft's work. So if
 * it fails or is killed, the draft is untouched, and history has the work with its changes.
 */
#ifndef ENGINE_REQUEST_EXEC_IN_H
#define ENGINE_REQUEST_EXEC_IN_H

#include "engine/request/work.h"

MUST_CHECK enum subtx_status exec_in_begin(struct work *work,
                                           const struct subtx_transaction_options *options,
                                           struct subtx_error *err);
/* Gives it the work, and serves the request under the draft's fence, widened by its own flags. */
MUST_CHECK enum subtx_status exec_in_adopt(struct work *work, struct subtx_error *err);
/* Ends it, with its changes now part of the draft. On failure, roll back. */
MUST_CHECK enum subtx_status exec_in_join(struct work *work, struct subtx_error *err);
/* Once it has ended well, makes its result that of the draft, with the command's output. */
void exec_in_tell_draft(const struct work *work, struct result *result);

#endif
