/*
 * shell.h: everything in a request that runs a command, and so needs the sandbox.
 *
 * Settings come from `work->request`, which changes from call to call in an open transaction.
 * What commands did goes into `work->account`: `command`, `verify` and `discarded`.
 */
#ifndef ENGINE_REQUEST_SHELL_H
#define ENGINE_REQUEST_SHELL_H

#include "engine/agent/dispatcher.h"
#include "engine/request/sandbox.h"
#include "engine/request/work.h"

/* Zero but for `work` and the sandbox's transaction. Release the sandbox before the work. */
struct shell {
    struct work *work;
    struct sandbox sandbox;
    size_t verifying; /* the index of the verify command that ran last */
};

/* Refuses, before anything has changed, a request whose commands could not run. `has_command`:
 * among its changes. */
MUST_CHECK enum subtx_status shell_check(const struct request *request, bool has_command,
                                         struct subtx_error *err);

/* The work of an `exec`. It fails unless the command exits 0 and its changes can stand. */
MUST_CHECK enum subtx_status shell_exec(struct shell *shell, struct subtx_error *err);

/* The `command` tool, for `apply` and for children. A child without --commands is refused. */
struct extra_tool shell_tool(struct shell *shell);

/*
 * Runs the request's verify command of that index. Only those after it see what it writes. If it
 * fails, the code is "verify_failed".
 */
MUST_CHECK enum subtx_status shell_try(struct shell *shell, size_t index, struct subtx_error *err);

/* The path of the shell that runs every command that is given as text. */
const char *shell_program(void);

#endif
