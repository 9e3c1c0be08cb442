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

#include "engine/agent/child.h"
#include "engine/confine/command.h"
#include "engine/request/request.h"
#include "engine/request/result.h"

#include <subtx/recover.h>

enum progress_stage {
    PROGRESS_PREPARING, /* the calls of an apply */
    PROGRESS_CHANGING,  /* steps, as in subtx_transaction_options */
    PROGRESS_ROLLING_BACK,
};

/* How a front takes part. Everything is optional, and must outlive the runner. */
struct run_hooks {
    const struct subtx_cancel *cancel;
    /* Asks the questions of start-up recovery. By default held paths are deferred. */
    const struct subtx_recover_options *recovery;
    /* A teammate's conversation, to be continued. By default a run has a new child. */
    struct subtx_child *child;
    /* Of the command of an `exec`. By default it has no input. */
    enum attachment attachment;

    /* Start-up recovery has run, perhaps with nothing to do. */
    void (*recovered)(void *context, const struct subtx_recovery *recovery);
    /* The transaction is open, durably. */
    void (*opened)(void *context, const char *id);
    /* One JSON object without a line break: see events.h. */
    void (*event)(void *context, struct bytes json);
    /* As in subtx_task. */
    const char *(*inbox)(void *context, bool finishing);
    /* What the command of an `exec` writes to its descriptor `fd`, 1 or 2. */
    void (*output)(void *context, int fd, struct bytes text);
    bool stores_output; /* so secrets are blanked in what `output` gets */
    /* How far long work has come. */
    void (*progress)(void *context, enum progress_stage stage, size_t done, size_t total);
    void *context;
};

/* Fronts treat this as opaque. It is shared by the files of this folder and the sandbox. */
struct runner {
    const struct request *request; /* the one being served now */
    struct request fenced;         /* a shallow copy, for a redo that keeps a model's fence */
    struct run_hooks hooks;
    struct subtx_journal *journal;
    struct subtx_transaction *transaction;
    struct subtx_provider *provider; /* NULL unless the runner opened it */
    struct budget budget;
    struct account account;
    bool rolling_back;
    int events_fd;
    struct shell *shell; /* shell.h's own, NULL until it needs one */
};

/* Runs a request from start to end, and fills an empty result. */
MUST_CHECK enum subtx_status request_run(const struct request *request,
                                         const struct run_hooks *hooks, struct result *result,
                                         struct subtx_error *err);

/* The refusals that need neither the store nor the provider. Running checks these too. */
MUST_CHECK enum subtx_status request_check(const struct request *request, struct subtx_error *err);
MUST_CHECK enum subtx_status request_open_provider(const struct request *request,
                                                   struct subtx_provider **provider,
                                                   struct subtx_error *err);
/* The request's project, with its history settings. `flags` are subtx_journal_flags. */
MUST_CHECK enum subtx_status request_open_journal(const struct request *request, uint64_t flags,
                                                  struct subtx_journal **journal,
                                                  struct subtx_error *err);

/*
 * The same in pieces, for a transaction that stays open across calls: open a REQUEST_BEGIN, make
 * any number of calls, then commit or roll back, and close. Each result must be empty.
 */

/* Borrows `request` until the runner is closed. */
MUST_CHECK enum subtx_status runner_open(const struct request *request,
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
/* Verifies and commits, or else rolls back. `ending`, unless NULL, replaces the opening request. */
void runner_commit(struct runner *runner, const struct request *ending, struct result *result);
/* `reason` is a word for history, such as "cancelled". */
void runner_rollback(struct runner *runner, const char *reason, struct result *result);

/* For the work itself. */

/* Whether to stop now, by cancellation or for lack of time. It takes the runner. */
bool runner_interrupted(void *runner);
/* Attaches the account as it stands, for the record of the outcome. */
MUST_CHECK enum subtx_status runner_attach(struct runner *runner, struct subtx_error *err);

DEFINE_CLEANUP(struct runner, runner_close)

#endif
