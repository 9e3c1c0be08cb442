#include "engine/text/space.h"
#include "engine/vendor/vendors.h"
#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, REQUIRED), .required = true, .tool_help = ""},
    {ARGUMENT("message", TEXT, OPTIONAL), .tool_help = "What to do next"},
    {TOOL_ONLY("scope", OBJECT, SCOPE_FORM ", added to its own")},
    {VERIFY_ROW},
    {BACKGROUND_ROW},
    {0},
};

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    if (call->front == FRONT_MCP && !request->model) {
        error_fill(err, SUBTX_INVALID, "no_model", NULL,
                   "this server has no model, so it cannot resume; the user can add "
                   "--model PROTOCOL/NAME to `subtx mcp`, or set SUBTX_MODEL");
        return vendors_suggest(request->root, err);
    }
    request->kind = REQUEST_RUN;
    request->target = argument_copy(call, "id", request);
    /* For `ps`. The work's own takes its place once the store is open. */
    request->instruction = arena_format(&request->arena, "resume %s", argument_text(call, "id"));
    if (!text_is_blank(argument_text(call, "message")))
        list_add(&request->messages, &request->arena, argument_copy(call, "message", request));
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}

const struct verb verb_resume = {
    .parameters = parameters,
    .prepare = prepare,
    .name = "resume",
    .group = GROUP_WORK,
    .order = 35,
    .synopsis = "ID [FLAGS] [MESSAGE]",
    .summary = "have a new child go on with work that stopped or waits",
    .description =
        "Starts a new draft from waiting or rolled-back work, merged with the project as it is "
        "now. A new child is told the instruction, the changes so far, the last reply, why the "
        "work stopped, and MESSAGE.\n\n"
        "The scope, the verify commands and the fence stay, and flags add to them. The model and "
        "the caps are chosen as for `run`. Waiting work waits again, in place of the old draft.\n\n"
        "If the new child fails, the old draft goes on waiting. Work for which history has no "
        "scope, such as an undo, needs --scope.",
    .examples = {"subtx resume last --max-steps 30",
                 "subtx resume 3f9c \"keep the old function's name\""},
    .request_flags = {&request_scope_flags, &request_model_flags, &request_transaction_flags,
                      &request_command_flags, &request_background_flags},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "resume",
             .order = 115,
             .reach = REACH_ASKS_MODEL,
             .description = "As `delegate`, going on with waiting or rolled-back work under its "
                            "own scope and verify."},
};
