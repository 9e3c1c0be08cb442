/* Codex's events. */
#include "engine/hooks/dialect.h"
#include "engine/hooks/patch.h"

#include <string.h>

static const struct event_name names[] = {
    {"UserPromptSubmit", HOOK_TURN_STARTS},
    {"SubagentStart", HOOK_SUB_AGENT_STARTS},
    {"PreToolUse", HOOK_CALL_STARTS},
    {"PostToolUse", HOOK_CALL_ENDS},
    {"SubagentStop", HOOK_CALLS_OVER},
    {"Stop", HOOK_CALLS_OVER},
    {"Interrupt", HOOK_CALLS_OVER},
    {"SessionEnd", HOOK_SESSION_ENDS},
    {0},
};

/* False for a tool that changes no file here. */
static bool read_call(const cJSON *json, struct arena *arena, struct hook_call *call)
{
    const cJSON *input = json_member(json, "tool_input");
    call->id = dialect_text(json, "tool_use_id");
    call->tool = dialect_text(json, "tool_name");
    if (strcmp(call->tool, "apply_patch") == 0) {
        patch_add_targets(call, arena, dialect_text(input, "command"));
    } else if (strcmp(call->tool, "Bash") == 0) {
        call->kind = TOOL_COMMAND;
        call->text = dialect_text(input, "command");
    } else if (strstr(call->tool, "spawn_agent")) {
        call->kind = TOOL_DELEGATION;
        call->text = dialect_text(input, "message");
    } else {
        return false;
    }
    return !dialect_is_true(json, "tool_target_is_remote");
}

void translate_codex(const cJSON *json, struct arena *arena, struct hook_event *event)
{
    event->kind = dialect_kind(names, dialect_text(json, "hook_event_name"));
    event->folder = dialect_text(json, "cwd");
    event->session = dialect_text(json, "session_id");
    event->sub_agent = dialect_text(json, "agent_id");
    event->turn = dialect_text(json, "turn_id");
    event->prompt = dialect_text(json, "prompt");
    event->commands_run_on = true;
    if (hook_is_of_call(event) && !read_call(json, arena, &event->call))
        event->kind = HOOK_OTHER;
    /* A command that is only `apply_patch <<EOF` turns into a patch, and gets no end of its own. */
    if (event->kind == HOOK_CALL_STARTS && event->call.kind == TOOL_FILES)
        event->ended_call = dialect_text(json, "parent_tool_use_id");
}
