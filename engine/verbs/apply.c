#include "engine/tools/toolbox.h"
#include "engine/verbs/common/parameters.h"

#include <string.h>

/* Adds what is new of a call's arguments to `properties`, and how to call it to `forms`. */
static void add_call(cJSON *properties, struct buffer *forms, const char *name,
                     const char *schema_text)
{
    AUTO_JSON cJSON *own = schema_text ? document_parse(bytes_of(schema_text)) : NULL;
    if (!cJSON_IsObject(own))
        json_fail(properties);
    buffer_printf(forms, "%s%s", forms->size ? " " : "", name);
    const char *separator = "(";
    const cJSON *argument = NULL;
    cJSON_ArrayForEach (argument, json_member(own, "properties")) {
        bool required = false;
        const cJSON *key = NULL;
        cJSON_ArrayForEach (key, json_member(own, "required"))
            required |= strcmp(key->valuestring, argument->string) == 0;
        buffer_printf(forms, "%s%s%s", separator, argument->string, required ? "" : "?");
        separator = ",";
        if (!json_member(properties, argument->string))
            json_add_copy(json_add_object(properties, argument->string), "type",
                          json_member(argument, "type"));
    }
    buffer_append_text(forms, ")");
}

/* One schema for all calls, since a schema for each would be a quarter of the list of tools. */
static void add_changes_schema(cJSON *schema)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer forms = {0};
    cJSON *call = json_add_object(schema, "items");
    json_add_string(call, "type", "object");
    cJSON *properties = json_add_object(call, "properties");
    json_add_string(json_add_object(properties, "tool"), "type", "string");
    json_add_string(json_add_array(call, "required"), NULL, "tool");
    const struct tool_info *tool = NULL;
    for (size_t i = 0; (tool = tool_at(i)); i++)
        add_call(properties, &forms, tool->name, tool_schema(tool, &arena));
    add_call(properties, &forms, "command",
             "{\"properties\":{\"command\":{\"type\":\"string\"}},\"required\":[\"command\"]}");
    buffer_append_text(
        &forms, ". `old` must match exactly, once unless `all`. `pattern` is PCRE. "
                "`offset` is a line, from 1. `move` never overwrites. `command` needs a `scope`.");
    json_add(call, "description", forms.failed ? NULL : cJSON_CreateString(buffer_text(&forms)));
}

static const struct flag parameters[] = {
    {ARGUMENT("file", TEXT, OPTIONAL)},
    {TOOL_ONLY("changes", ARRAY,
               "Such as [{\"tool\":\"edit\",\"path\":\"a.c\",\"old\":\"foo\",\"new\":\"bar\"}]"),
     .required = true, .add_schema = add_changes_schema},
    {TOOL_ONLY("scope", OBJECT, SCOPE_FORM ", as for `exec`. Default: those the calls name")},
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
    .tool =
        {.name = "apply",
         .order = 20,
         .reach = REACH_RUNS_COMMANDS,
         .description =
             "Run file calls in order as one transaction, with no model: all take effect or none. "
             "To `write` over a file, give as `if_hash` the hash that ends a whole `read` of it."},
};
