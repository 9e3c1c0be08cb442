/* undo.h: beginning an undo, which may take a question about inferred changes. */
#ifndef ENGINE_REQUEST_UNDO_H
#define ENGINE_REQUEST_UNDO_H

#include "engine/request/work.h"

/* Sets the work's transaction. */
MUST_CHECK enum subtx_status
undo_begin(struct work *work, struct subtx_transaction_options *options, struct subtx_error *err);

#endif
