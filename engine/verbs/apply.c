#include "engine/tools/toolbox.h"
#include "engine/verbs/common/parameters.h"

#include <string.h>

/* A tool's own schema, with the member that names it. */
static void add_change(cJSON *choices, const char *name, const char *description,
                       const char *schema_text)
{
    AUTO_JSON cJSON *own = schema_text ? document_parse(bytes_of(schema_text)) : NULL;
    if (!cJSON_IsObject(own))
        json_fail(choices);
    cJSON *change = json_add_object(choices, NULL);
    json_add_string(change, "type", "object");
    json_add_string(change, "description", description);
    cJSON *properties = json_add_object(change, "properties");
    cJSON *tool = json_add_object(properties, "tool");
    json_add_string(tool, "type", "string");
    json_add_string(json_add_array(tool, "enum"), NULL, name);
    cJSON *required = json_add_array(change, "required");
    json_add_string(required, NULL, "tool");
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(own, "properties"))
        json_add_copy(properties, item->string, item);
    cJSON_ArrayForEach (item, json_member(own, "required"))
        json_add_copy(required, NULL, item);
}

static void add_changes_schema(cJSON *schema)
{
    AUTO(arena_release) struct arena arena = {0};
    cJSON *choices = json_add_array(json_add_object(schema, "items"), "anyOf");
    const struct tool_info *tool = NULL;
    for (size_t i = 0; (tool = tool_at(i)); i++)
        add_change(choices, tool->name, tool->description, tool_schema(tool, &arena));
    add_change(choices, "command",
               "Run shell text in the sandbox. What it changes needs a `scope`.",
               "{\"properties\":{\"command\":{\"type\":\"string\"}},\"required\":[\"command\"]}");
}

static const struct flag parameters[] = {
    {ARGUMENT("file", TEXT, OPTIONAL)},
    {TOOL_ONLY("changes", ARRAY,
               "Calls, run in order, such as "
               "[{\"tool\":\"edit\",\"path\":\"a.c\",\"old\":\"foo\",\"new\":\"bar\"}]"),
     .required = true, .add_schema = add_changes_schema},
    {SCOPE_ROW(SCOPE_FORM "By default, just the paths that the calls name.")},
    {VERIFY_ROW},
    {JOIN_ROW},
    {DRY_RUN_ROW},
    {REVIEW_ROW},
    {LIVE_ROW},
    {0},
};

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_APPLY;
    if (call->front != FRONT_COMMAND_LINE) {
        request->changes = cJSON_Duplicate(json_member(call->arguments, "changes"), true);
        return json_check(request->changes, err);
    }
    const char *file = argument_text(call, "file");
    if (!file && isatty(STDIN_FILENO))
        return error_set(err, SUBTX_INVALID, "usage",
                         "name a file of changes, or pipe them in; see `subtx apply --help`");
    if (file && strcmp(file, "-") != 0)
        return json_read_file(file, &request->changes, err);
    return json_read(STDIN_FILENO, "standard input", &request->changes, err);
}

const struct verb verb_apply = {
    .parameters = parameters,
    .role = ROLE_JOINS,
    .prepare = prepare,
    .name = "apply",
    .group = GROUP_WORK,
    .order = 20,
    .synopsis = "[FLAGS] [FILE|-]",
    .summary = "make a list of changes as one transaction, with no model",
    .description = "Runs a JSON array of tool calls as one transaction. If one fails, none "
                   "land. Without a flag that allows something, the scope is exactly the paths "
                   "that the calls name.\n\n"
                   "Each call is an object with \"tool\" and that tool's arguments:\n"
                   "write (path, content or content_base64), edit (path, old, new, all), delete "
                   "(path, recursive), move (source, destination), mkdir (path), read (path), list "
                   "(path, glob), search (pattern, path, glob) and command (command).",
    .examples =
        {
            "subtx apply changes.json",
            "echo '[{\"tool\":\"edit\",\"path\":\"a.c\",\"old\":\"foo\",\"new\":\"bar\"}]' | subtx "
            "apply",
            "subtx apply --scope src --dry-run --json changes.json",
        },
    .request_flags = {&request_scope_flags, &request_transaction_flags, &request_command_flags,
                      &request_background_flags},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "apply",
             .order = 20,
             .reach = REACH_RUNS_COMMANDS,
             .description = "Run a list of file calls (read, list, search, write, edit, delete, "
                            "move, mkdir, command) as "
                            "one transaction, with no model: all take effect or none. `results` "
                            "holds what each returned. "
                            "With `id` they join that open transaction, and a failure undoes only "
                            "this call. To `write` "
                            "over a file, give as `if_hash` the hash that ends a whole `read` of "
                            "it; `edit` needs none."},
};
