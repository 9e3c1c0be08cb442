/* child_work.h: a child agent at work in a request's transaction. */
#ifndef ENGINE_REQUEST_CHILD_WORK_H
#define ENGINE_REQUEST_CHILD_WORK_H

#include "engine/request/shell.h"

/* Includes verifying, since a child may mend a failure. It records its reason in the account. */
MUST_CHECK enum subtx_status child_work(struct shell *shell, struct subtx_error *err);

#endif
