/* move.c: the `move` tool. */
#include "engine/tools/call.h"

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    struct subtx_change change = {
        .kind = SUBTX_KIND_MOVE,
        .path = call->arguments.path,
        .destination = call->arguments.destination,
    };
    const char *source = NULL;
    const char *destination = NULL;
    TRY(call_resolve(call, change.path, FOLLOW_PARENTS, &source, err));
    TRY(call_resolve(call, change.destination, FOLLOW_PARENTS, &destination, err));
    buffer_printf(&call->result, "Moved %s to %s.", call_show(call, source),
                  call_show(call, destination));
    TRY(call_change(call, change, err));
    seen_move(call->seen, source, destination);
    return SUBTX_OK;
}

static const struct parameter parameters[] = {
    {"source", offsetof(struct arguments, path), PARAMETER_PATH, JSON_REQUIRED,
     "The file or folder, relative to the project root"},
    PARAMETER(destination, PATH, REQUIRED, "Its whole new path, not the folder to put it in"),
    {0},
};

const struct tool tool_move = {
    .info.name = "move",
    .info.description = "Move or rename a file or a folder, making any missing folders. It never "
                        "overwrites: delete the destination first.",
    .info.changes = true,
    .parameters = parameters,
    .need = TOOL_NEEDS_MOVE,
    .perform = perform,
};
