/*
 * runner.h: running a request. The command line, MCP and HTTP all come through here.
 *
 *     refusals -> start-up recovery -> begin -> work -> verify -> commit or roll back
 *
 * A status other than SUBTX_OK is a refusal: nothing of the request's was changed. Once the
 * transaction is open there is always a result, whatever goes wrong.
 */
#ifndef ENGINE_REQUEST_RUNNER_H
#define ENGINE_REQUEST_RUNNER_H

#include "engine/request/opening.h"

struct runner;

/* Runs a request from start to end, and fills an empty result. */
MUST_CHECK enum subtx_status request_run(const struct request *request,
                                         const struct run_hooks *hooks, struct result *result,
                                         struct subtx_error *err);

/*
 * The same for a REQUEST_ACCEPT of the draft `id` in `project`. A NULL `id` is the one that waits,
 * as review_find() (review.h) tells. With a `selection` of paths or picks, a new transaction lands
 * only that.
 */
MUST_CHECK enum subtx_status request_accept(const struct request *project, const char *id,
                                            const struct selection *selection,
                                            const struct run_hooks *hooks, struct result *result,
                                            struct subtx_error *err);
/* Recovers, and ends that draft as rolled back; with `seen`, only if it has that digest. */
MUST_CHECK enum subtx_status request_reject(const struct request *project, const char *id,
                                            const struct selection *seen, struct result *result,
                                            struct subtx_error *err);

/*
 * The same in pieces, for a transaction that stays open across calls: open a REQUEST_BEGIN, make
 * any number of calls, then commit or roll back, and close. Each result must be empty.
 */

/* Borrows `request` until the runner is closed. */
MUST_CHECK enum subtx_status runner_open(const struct request *request,
                                         const struct run_hooks *hooks, struct runner **runner,
                                         struct subtx_error *err);
/* The same for a dead draft that needs its verify commands to land. Gives NULL for any other. */
MUST_CHECK enum subtx_status runner_resume(const struct request *project, const char *id,
                                           const struct run_hooks *hooks, struct runner **runner,
                                           struct subtx_error *err);
/* Rolls back first if the transaction has not ended. */
void runner_close(struct runner *runner);

/* The result so far, whose outcome is "open". */
void runner_report(struct runner *runner, struct result *result);
/*
 * Runs an apply or an exec, with its verify, in a nested level that its scope (if it has one)
 * narrows. A failure or a dry run takes back this call alone, and the outcome is still "open".
 */
MUST_CHECK enum subtx_status runner_call(struct runner *runner, const struct request *call,
                                         struct result *result, struct subtx_error *err);
/* Verifies and commits, or else rolls back. `last`, unless NULL, replaces the opening request. */
void runner_commit(struct runner *runner, const struct request *last, struct result *result);
/* `reason` is a word for history, such as "cancelled". */
void runner_rollback(struct runner *runner, const char *reason, struct result *result);

DEFINE_CLEANUP(struct runner, runner_close)

#endif
