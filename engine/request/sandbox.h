/* sandbox.h: a confined command in a workspace, and deciding what becomes of its changes. */
#ifndef ENGINE_REQUEST_SANDBOX_H
#define ENGINE_REQUEST_SANDBOX_H

#include "engine/confine/confine.h"
#include "engine/workspace/workspace.h"

/* Zero but for the transaction, which it borrows. The rest is opened by the first command. */
struct sandbox {
    struct subtx_transaction *transaction;
    enum view_kind kind;
    struct confinement *confinement;
    struct workspace *workspace;
};

void sandbox_release(struct sandbox *sandbox);

struct sandbox_command {
    struct confined_command confined; /* the sandbox sets its view, and `meanwhile` */
    struct list scratch;              /* patterns, which hold for later commands too */
    enum workspace_use use;
    enum ignored_paths ignored;
    bool (*accepts)(void *context, int exit_code); /* whether its changes are to stand */
    /*
     * Asked if its changes do not stand. If the transaction is to roll back for that, those within
     * the scope are kept for history.
     */
    bool (*ends_work)(void *context);
    void *context;
};

/* Zero is empty. */
struct sandbox_outcome {
    struct command_result result;
    struct workspace_report report;
    bool scratch_dropped; /* its changes do not stand, and so neither does its scratch */
};

void sandbox_outcome_release(struct sandbox_outcome *outcome);

/*
 * Runs a command and adds its changes to the transaction, all or none. SUBTX_OK whatever its exit
 * code. The outcome is filled as far as it is known after a failure too.
 */
MUST_CHECK enum subtx_status sandbox_run(struct sandbox *sandbox,
                                         const struct sandbox_command *command,
                                         struct sandbox_outcome *outcome, struct subtx_error *err);

#endif
