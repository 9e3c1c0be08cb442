#include "engine/request/runner.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .tool_help = "Default: the one that waits"},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    struct request project = *call->project; /* borrows all that it points to */
    project.for_model = call->front == FRONT_MCP;
    if (project.dry_run)
        return error_set(err, SUBTX_DENIED, "needs_review",
                         "this server only makes dry runs; ask the user to run `subtx reject`");
    return request_reject(&project, argument_text(call, "id"), NULL, result, err);
}

const struct verb verb_reject = {
    .parameters = parameters,
    .handle = handle,
    .show = print_result,
    .name = "reject",
    .group = GROUP_WORK,
    .order = 60,
    .synopsis = "[ID]",
    .summary = "turn down a draft that waits for review",
    .description = "Ends the draft as rolled back, with the reason `rejected`. `subtx redo` can "
                   "still bring its work.\n\nBy default ID is the one draft that waits.",
    .examples = {"subtx reject", "subtx reject 3f9c"},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "reject", .order = 64, .description = "Drop a waiting draft."},
};
