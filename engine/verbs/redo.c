#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .tool_help = "Default: the newest"},
    {PATHS_ROW},
    {VERIFY_ROW},
    {DRY_RUN_ROW},
    {LIVE_ROW},
    {0},
};

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_REDO;
    request->target = argument_copy(call, "id", request);
    return argument_selection(call, &request->arena, &request->paths, err);
}

const struct verb verb_redo = {
    .parameters = parameters,
    .prepare = prepare,
    .name = "redo",
    .group = GROUP_HISTORY,
    .order = 60,
    .synopsis = "[FLAGS] [ID] [-- PATH...]",
    .summary = "bring back work that was rolled back or undone",
    .description =
        "Applies work that was rolled back or undone, as a new transaction: a dry run, "
        "or what a crash or a step cap cut short. Later edits are merged around; if "
        "they are in the way, nothing changes and they are named.\n\nID may be a unique "
        "prefix, or `last`. By default it is the newest such work.\n\nWith paths it takes only the "
        "changes at or under them, by default from the newest work that has some left there.",
    .examples = {"subtx redo", "subtx redo -- src/main.c", "subtx redo last --json"},
    .request_flags = {&request_transaction_flags, &request_command_flags},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "redo",
             .order = 110,
             .reach = REACH_RUNS_COMMANDS,
             .description = "Apply rolled-back, undone or dry-run work, with no model."},
};
