/* Gemini CLI's events, which have no id of a turn, a call or a sub-agent. */
#include "engine/hooks/dialect.h"

#include <string.h>

static const struct event_name names[] = {
    {"BeforeAgent", HOOK_TURN_STARTS}, {"BeforeTool", HOOK_CALL_STARTS},
    {"AfterTool", HOOK_CALL_ENDS},     {"AfterAgent", HOOK_CALLS_OVER},
    {"SessionEnd", HOOK_SESSION_ENDS}, {0},
};

/* False for a tool that changes no file. */
static bool read_call(const cJSON *json, struct arena *arena, struct hook_call *call)
{
    const cJSON *input = json_member(json, "tool_input");
    const cJSON *error = json_member(json_member(json, "tool_response"), "error");
    const char *path = dialect_text(input, "file_path");
    call->tool = dialect_text(json, "tool_name");
    call->failed = error && !cJSON_IsNull(error);
    if (strcmp(call->tool, "write_file") == 0) {
        dialect_add_write(call, arena, path, json_string(input, "content"));
    } else if (strcmp(call->tool, "replace") == 0) {
        /* It fails if there are more matches than were allowed for. */
        struct replacement edit = {json_string(input, "old_string"),
                                   json_string(input, "new_string"), .everywhere = true};
        dialect_add_replacement(dialect_add_target(call, arena, path, TARGET_EDITS_TEXT), arena,
                                edit);
    } else if (strcmp(call->tool, "run_shell_command") == 0) {
        call->kind = TOOL_COMMAND;
        call->text = dialect_text(input, "command");
        call->runs_on = dialect_is_true(input, "is_background");
    } else if (strcmp(call->tool, "invoke_agent") == 0) {
        call->kind = TOOL_DELEGATION;
        call->text = dialect_text(input, "prompt");
    } else {
        return false;
    }
    /* Not of the new text, which a person can change as they approve it. */
    call->id = arena_format(arena, "%s %s%s", call->tool, path, call->text);
    return true;
}

void translate_gemini(const cJSON *json, struct arena *arena, struct hook_event *event)
{
    event->kind = dialect_kind(names, dialect_text(json, "hook_event_name"));
    event->folder = dialect_text(json, "cwd");
    event->session = dialect_text(json, "session_id");
    event->prompt = dialect_text(json, "prompt");
    event->sub_agents_unmarked = true;
    /* When another hook refuses a turn's end, its reason is a new prompt. Only this tells. */
    event->continues = event->kind == HOOK_CALLS_OVER && dialect_is_true(json, "stop_hook_active");
    if (hook_is_of_call(event) && !read_call(json, arena, &event->call))
        event->kind = HOOK_OTHER;
}
