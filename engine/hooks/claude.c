/* Claude Code's events. */
#include "engine/hooks/dialect.h"

#include <string.h>

static const struct event_name names[] = {
    {"UserPromptSubmit", HOOK_TURN_STARTS},
    {"PreToolUse", HOOK_CALL_STARTS},
    {"PostToolUse", HOOK_CALL_ENDS},
    {"PostToolUseFailure", HOOK_CALL_ENDS},
    {"PostToolBatch", HOOK_CALLS_OVER},
    {"SubagentStop", HOOK_CALLS_OVER},
    {"Stop", HOOK_CALLS_OVER},
    {"StopFailure", HOOK_CALLS_OVER},
    {"SessionEnd", HOOK_SESSION_ENDS},
    {0},
};

static void add_edit(struct hook_target *target, struct arena *arena, const cJSON *edit)
{
    dialect_add_replacement(target, arena,
                            (struct replacement){json_string(edit, "old_string"),
                                                 json_string(edit, "new_string"),
                                                 dialect_is_true(edit, "replace_all")});
}

/* False for a tool that changes no file. */
static bool read_call(const cJSON *json, struct arena *arena, struct hook_call *call)
{
    const cJSON *input = json_member(json, "tool_input");
    const cJSON *response = json_member(json, "tool_response");
    const char *path = dialect_text(input, "file_path");
    call->id = dialect_text(json, "tool_use_id");
    call->tool = dialect_text(json, "tool_name");
    call->failed = json_string_is(json, "hook_event_name", "PostToolUseFailure");
    if (strcmp(call->tool, "Write") == 0) {
        dialect_add_write(call, arena, path, json_string(input, "content"));
    } else if (strcmp(call->tool, "Edit") == 0) {
        add_edit(dialect_add_target(call, arena, path, TARGET_EDITS_TEXT), arena, input);
    } else if (strcmp(call->tool, "MultiEdit") == 0) {
        struct hook_target *target = dialect_add_target(call, arena, path, TARGET_EDITS_TEXT);
        const cJSON *edit = NULL;
        cJSON_ArrayForEach (edit, json_member(input, "edits"))
            add_edit(target, arena, edit);
    } else if (strcmp(call->tool, "NotebookEdit") == 0) {
        dialect_add_target(call, arena, dialect_text(input, "notebook_path"), TARGET_UNKNOWN);
    } else if (strcmp(call->tool, "Bash") == 0) {
        call->kind = TOOL_COMMAND;
        call->text = dialect_text(input, "command");
        call->runs_on = dialect_is_true(input, "run_in_background") ||
                        json_string(response, "backgroundTaskId");
    } else if (strcmp(call->tool, "Agent") == 0 || strcmp(call->tool, "Task") == 0) {
        call->kind = TOOL_DELEGATION;
        call->text = dialect_text(input, "prompt");
        call->sub_agent = dialect_text(response, "agentId");
    } else {
        return false;
    }
    return true;
}

/* The end of background work starts a turn, whose prompt is a notice in XML. */
static void read_notification(struct arena *arena, struct hook_event *event)
{
    static const char tag[] = "<tool-use-id>";
    event->continues = true;
    const char *id = strstr(event->prompt, tag);
    if (id && !strstr(event->prompt, "<status>running<")) {
        id += strlen(tag);
        event->ended_call = arena_bytes(arena, (struct bytes){id, strcspn(id, "<")});
    }
}

void translate_claude(const cJSON *json, struct arena *arena, struct hook_event *event)
{
    event->kind = dialect_kind(names, dialect_text(json, "hook_event_name"));
    event->folder = dialect_text(json, "cwd");
    event->session = dialect_text(json, "session_id");
    event->sub_agent = dialect_text(json, "agent_id");
    event->turn = dialect_text(json, "prompt_id");
    event->prompt = dialect_text(json, "prompt");
    const cJSON *background = json_member(json, "background_tasks");
    event->all_is_quiet = !*event->sub_agent && cJSON_IsArray(background) && !background->child;
    if (text_starts_with(event->prompt, "<task-notification>"))
        read_notification(arena, event);
    if (hook_is_of_call(event) && !read_call(json, arena, &event->call))
        event->kind = HOOK_OTHER;
}
