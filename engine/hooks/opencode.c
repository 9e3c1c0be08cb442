/* What our plugin passes on from opencode. */
#include "engine/hooks/dialect.h"
#include "engine/hooks/patch.h"

#include <string.h>

static const struct event_name names[] = {
    {"chat.message", HOOK_TURN_STARTS},
    {"event:session.created", HOOK_SUB_AGENT_STARTS},
    {"tool.execute.before", HOOK_CALL_STARTS},
    {"tool.execute.after", HOOK_CALL_ENDS},
    {"event:message.part.updated", HOOK_CALL_ENDS},
    {"event:session.idle", HOOK_CALLS_OVER},
    {0},
};

/* False for a tool that changes no file. */
static bool read_call(const cJSON *json, const cJSON *input, struct arena *arena,
                      struct hook_call *call)
{
    const char *path = dialect_text(input, "filePath");
    call->id = dialect_text(json, "callID");
    call->tool = dialect_text(json, "tool");
    if (strcmp(call->tool, "write") == 0) {
        dialect_add_write(call, arena, path, json_string(input, "content"));
    } else if (strcmp(call->tool, "edit") == 0) {
        struct replacement edit = {json_string(input, "oldString"), json_string(input, "newString"),
                                   dialect_is_true(input, "replaceAll")};
        dialect_add_replacement(dialect_add_target(call, arena, path, TARGET_EDITS_TEXT), arena,
                                edit);
    } else if (strcmp(call->tool, "apply_patch") == 0) {
        patch_add_targets(call, arena, dialect_text(input, "patchText"));
    } else if (strcmp(call->tool, "bash") == 0) {
        call->kind = TOOL_COMMAND;
        call->text = dialect_text(input, "command");
    } else {
        return false;
    }
    return true;
}

void translate_opencode(const cJSON *json, struct arena *arena, struct hook_event *event)
{
    event->kind = dialect_kind(names, dialect_text(json, "hook_event_name"));
    event->folder = dialect_text(json, "directory");
    event->session = dialect_text(json, "sessionID");
    event->prompt = dialect_text(json, "text");
    event->parent_session = dialect_text(json_member(json, "info"), "parentID");
    if (event->kind == HOOK_SUB_AGENT_STARTS && !*event->parent_session)
        event->kind = HOOK_OTHER;
    if (!hook_is_of_call(event))
        return;

    /* A call that fails or is refused has no after-hook, and shows only in its message's part. */
    const cJSON *part = json_member(json, "part");
    const cJSON *state = json_member(part, "state");
    event->call.failed = json_string_is(state, "status", "error");
    bool is_known = part ? event->call.failed &&
                               read_call(part, json_member(state, "input"), arena, &event->call)
                         : read_call(json, json_member(json, "args"), arena, &event->call);
    if (!is_known)
        event->kind = HOOK_OTHER;
}
