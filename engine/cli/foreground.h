/* foreground.h: running a command's request while the user watches, or in the background. */
#ifndef ENGINE_CLI_FOREGROUND_H
#define ENGINE_CLI_FOREGROUND_H

#include "engine/verbs/common/verb.h"

/*
 * Runs the call's request with live progress, and fills and prints the result. With --background it
 * hands the request to a worker, and prints its id once the transaction is open.
 */
MUST_CHECK enum subtx_status foreground_run(const struct call *call, struct result *result,
                                            struct subtx_error *err);

#endif
