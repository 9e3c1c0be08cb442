/* mkdir.c: the `mkdir` tool. */
#include "engine/tools/call.h"

static enum subtx_status perform(struct tool_call *call, struct subtx_error *err)
{
    const char *path = call->arguments.path;
    buffer_printf(&call->result, "The folder %s is there.", call_show(call, path));
    return call_change(call, (struct subtx_change){.kind = SUBTX_KIND_MKDIR, .path = path}, err);
}

static const struct parameter parameters[] = {
    PARAMETER(path, PATH, REQUIRED, "The folder, relative to the project root"),
    {0},
};

const struct tool tool_mkdir = {
    .info.name = "mkdir",
    .info.description = "Make a folder, with any missing parents. Only needed for an empty one: "
                        "write and move make folders by themselves.",
    .info.changes = true,
    .parameters = parameters,
    .need = TOOL_NEEDS_WRITE,
    .perform = perform,
};
