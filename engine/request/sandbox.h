/* sandbox.h: a confined command in a workspace, and deciding what becomes of its changes. */
#ifndef ENGINE_REQUEST_SANDBOX_H
#define ENGINE_REQUEST_SANDBOX_H

#include "engine/confine/confine.h"
#include "engine/workspace/workspace.h"

/* Zero but for the transaction, which it borrows. The rest is opened by the first command. */
struct sandbox {
    struct subtx_transaction *transaction;
    struct confinement *confinement;
    struct workspace *workspace;
};

void sandbox_release(struct sandbox *sandbox);

enum sandbox_keeping {
    KEEP_NOTHING, /* not even its scratch */
    KEEP_IF_SUCCESSFUL,
    KEEP_IF_FINISHED, /* whatever its exit code */
};

struct sandbox_command {
    struct confined_command confined; /* the sandbox sets its view, and `meanwhile` */
    struct list scratch;              /* patterns, which hold for later commands too */
    enum sandbox_keeping keeping;
    bool repeatable; /* the caller will run it again if the outcome asks for that */
    /*
     * What a person typed cannot be run again. So if this is set and such a command fails in any
     * way, it is called, and then as much of the work as may be is published all the same. The
     * caller must let that finish and then roll back, which leaves the work in history.
     */
    void (*rescuing)(void *context);
    void *context;
};

/* Zero is empty. */
struct sandbox_outcome {
    struct command_result result;
    struct workspace_report report;
    bool scratch_dropped; /* its changes were not kept, and so neither was the scratch that it wrote
                           */
    bool must_rerun;      /* it failed, perhaps for what it saw of others, and nothing was kept */
};

void sandbox_outcome_release(struct sandbox_outcome *outcome);

/*
 * Runs a command and publishes its changes, all or none. SUBTX_OK whatever its exit code. The
 * outcome is filled as far as it is known after a failure too, and then nothing was published but
 * by a rescue.
 */
MUST_CHECK enum subtx_status sandbox_run(struct sandbox *sandbox,
                                         const struct sandbox_command *command,
                                         struct sandbox_outcome *outcome, struct subtx_error *err);

#endif
