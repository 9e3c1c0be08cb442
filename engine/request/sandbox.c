#include "engine/request/sandbox.h"

#include "engine/request/copying.h"

void sandbox_release(struct sandbox *sandbox)
{
    workspace_close(take_pointer(&sandbox->workspace));
    confine_close(take_pointer(&sandbox->confinement));
}

void sandbox_outcome_release(struct sandbox_outcome *outcome)
{
    command_result_release(&outcome->result);
    workspace_report_release(&outcome->report);
}

/* `status` is the command's own, with its cause in `err`. The first failure is the one returned. */
static enum subtx_status keep_changes(struct sandbox *sandbox,
                                      const struct sandbox_command *command,
                                      struct sandbox_outcome *outcome, enum subtx_status status,
                                      struct subtx_error *err)
{
    struct workspace *workspace = sandbox->workspace;
    struct workspace_report *report = &outcome->report;
    struct subtx_error later;
    enum subtx_status reading =
        workspace_collect(workspace, report, status == SUBTX_OK ? err : &later);
    status = status == SUBTX_OK ? reading : status;
    bool wanted = command->accepts(command->context, outcome->result.exit_code);
    if (status == SUBTX_OK && wanted)
        status = workspace_add(workspace, report, err);
    bool kept = status == SUBTX_OK && wanted;

    /* What was built from changes that are gone would pass for newer than the real sources. */
    outcome->scratch_dropped = !kept && (reading != SUBTX_OK || report->has_changes);
    if (!kept && reading == SUBTX_OK && command->ends_work(command->context) &&
        workspace_add_allowed(workspace, report, &later) != SUBTX_OK)
        transaction_note(sandbox->transaction,
                         "the command's changes could not be kept for redo: %s", later.message);
    if (outcome->scratch_dropped)
        confine_take_back(sandbox->confinement);
    workspace_reset(workspace, outcome->scratch_dropped ? SCRATCH_DROP_NEW : SCRATCH_KEEP_ALL);
    return status;
}

/* `began` is set once the workspace is ready, and so has to be collected or reset. */
static enum subtx_status run_confined(struct sandbox *sandbox,
                                      const struct sandbox_command *command,
                                      struct command_result *result, bool *began,
                                      struct subtx_error *err)
{
    *began = false;
    if (!sandbox->confinement)
        TRY(confine_open(sandbox->transaction, sandbox->kind, &sandbox->confinement, err));
    if (!sandbox->workspace)
        TRY(workspace_open(sandbox->transaction, sandbox->kind,
                           confine_memory(sandbox->confinement), &sandbox->workspace, err));
    struct confined_command confined = command->confined;
    confined.is_trial = command->use != WORKSPACE_WORK;
    confined.meanwhile = command->use == WORKSPACE_WORK ? workspace_watch : NULL;
    confined.context = sandbox->workspace;
    TRY(copying_prepare(sandbox->workspace, command->use, command->ignored, &command->scratch,
                        &confined, err));
    *began = true;
    enum subtx_status status = confine_run(sandbox->confinement, confined, result, err);
    if (result->all_ended)
        workspace_confirm_end(sandbox->workspace);
    return status;
}

/* The first command chooses: with `auto`, it takes the mirror if the overlay refuses to start it.
 */
static enum subtx_status run_first(struct sandbox *sandbox, const struct sandbox_command *command,
                                   struct command_result *result, bool *began,
                                   struct subtx_error *err)
{
    enum sandbox_wish wish = command->confined.policy.sandbox;
    sandbox_release(sandbox);
    sandbox->kind = wish == SANDBOX_MIRROR ? VIEW_MIRROR : VIEW_OVERLAY;
    enum subtx_status status = run_confined(sandbox, command, result, began, err);
    if (result->ran || !confine_falls_back(wish, status, err))
        return status;
    sandbox_release(sandbox);
    sandbox->kind = VIEW_MIRROR;
    return run_confined(sandbox, command, result, began, err);
}

enum subtx_status sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command,
                              struct sandbox_outcome *outcome, struct subtx_error *err)
{
    bool began = false;
    enum subtx_status status = sandbox->workspace
                                   ? run_confined(sandbox, command, &outcome->result, &began, err)
                                   : run_first(sandbox, command, &outcome->result, &began, err);
    return began && command->use == WORKSPACE_WORK
               ? keep_changes(sandbox, command, outcome, status, err)
               : status;
}
