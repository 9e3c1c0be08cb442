#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .tool_help = "Default: the one that waits"},
    {PATHS_ROW},
    {0},
};

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_ACCEPT;
    request->target = argument_copy(call, "id", request);
    return argument_selection(call, &request->arena, &request->paths, err);
}

const struct verb verb_accept = {
    .parameters = parameters,
    .prepare = prepare,
    .name = "accept",
    .group = GROUP_WORK,
    .order = 50,
    .synopsis = "[ID] [-- PATH...]",
    .summary = "land a draft that waits for review",
    .description = "Merges the draft with the project as it is now, runs its own verify commands "
                   "on that, and commits it. If verify fails or the merge is not clean, nothing "
                   "lands, the exit status is 1, and the draft goes on waiting.\n\n"
                   "By default ID is the one draft that waits. With paths, a new transaction "
                   "verifies and lands only the changes at or under them, and the rest waits.",
    .examples = {"subtx accept", "subtx accept -- src docs/api.md", "subtx accept 3f9c --json"},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "accept",
             .order = 62,
             .reach = REACH_RUNS_COMMANDS,
             .description = "Verify and land a waiting draft; on failure it still waits."},
};
