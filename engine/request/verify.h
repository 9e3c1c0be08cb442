/* verify.h: running a request's verify commands on its work as that would land, and committing. */
#ifndef ENGINE_REQUEST_VERIFY_H
#define ENGINE_REQUEST_VERIFY_H

#include "engine/request/shell.h"

/*
 * Runs them, if there are any, until their verdict counts. If one fails, the code is
 * "verify_failed"; SUBTX_CONFLICT if the work could not land. A dry run never joins the queue.
 */
MUST_CHECK enum subtx_status verify_work(struct shell *shell, enum check check,
                                         struct subtx_error *err);

/* Commits verified work with its account, verifying again if its files changed meanwhile. */
MUST_CHECK enum subtx_status verify_commit(struct shell *shell, struct subtx_error *err);

#endif
