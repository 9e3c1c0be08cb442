#include "engine/mcp/catalog.h"

#include "engine/verbs/common/table.h"
#include "journal/scope/scope.h"

#include <string.h>

const struct verb *catalog_find(const char *name)
{
    const struct verb *verb = NULL;
    for (size_t i = 0; (verb = verb_at(i)); i++)
        if (verb->tool.name && strcmp(verb->tool.name, name) == 0)
            break;
    return verb;
}

static void add_parameter(cJSON *properties, const struct flag *flag)
{
    static const char *const types[] = {
        [FLAG_SWITCH] = "boolean", [FLAG_TEXT] = "string",    [FLAG_CHOICE] = "string",
        [FLAG_COUNT] = "integer",  [FLAG_SECONDS] = "number", [FLAG_OBJECT] = "object",
        [FLAG_ARRAY] = "array",    [FLAG_TEXTS] = "array",
    };
    cJSON *schema = json_add_object(properties, flag_key(flag).text);
    json_add_string(schema, "type", types[flag->type]);
    if (*flag->tool_help)
        json_add_string(schema, "description", flag->tool_help);
    if (flag->type == FLAG_COUNT || flag->type == FLAG_SECONDS) {
        json_add_integer(schema, "minimum", !flag->allows_zero);
    } else if (flag->type == FLAG_TEXTS) {
        json_add_string(json_add_object(schema, "items"), "type", "string");
    } else if (flag->type == FLAG_CHOICE) {
        cJSON *choices = json_add_array(schema, "enum");
        for (const char *word = flag->value; *word; word += *word == '|') {
            size_t size = strcspn(word, "|");
            json_add_bytes(choices, NULL, (struct bytes){word, size});
            word += size;
        }
    } else if (flag->add_schema) {
        flag->add_schema(schema);
    }
}

/* The list goes into each of a parent's requests, so it says nothing that a refusal can say. */
static void add_tool(cJSON *tools, const struct verb *verb, const struct mcp_settings *settings)
{
    cJSON *tool = json_add_object(tools, NULL);
    json_add_string(tool, "name", verb->tool.name);
    json_add_string(tool, "description", verb->tool.description);
    cJSON *schema = json_add_object(tool, "inputSchema");
    json_add_string(schema, "type", "object");
    cJSON *properties = json_add_object(schema, "properties");
    cJSON *required = json_add_array(schema, "required");
    for (const struct flag *flag = verb->parameters; flag && flag->name; flag++) {
        if (flag->tool_help)
            add_parameter(properties, flag);
        if (flag->required)
            json_add_string(required, NULL, flag_key(flag).text);
    }
    if (cJSON_GetArraySize(required) == 0)
        cJSON_DeleteItemFromObject(schema, "required");
    cJSON *hints = json_add_object(tool, "annotations");
    json_add_bool(hints, "readOnlyHint", verb->effect == EFFECT_READS);
    json_add_bool(hints, "destructiveHint", verb->effect == EFFECT_REPLACES);
    json_add_bool(hints, "idempotentHint", verb->effect == EFFECT_READS);
    json_add_bool(
        hints, "openWorldHint",
        verb->tool.reach == REACH_ASKS_MODEL ||
            (verb->tool.reach == REACH_RUNS_COMMANDS && request_has_network(settings->base)));
}

static int compare_order(const void *first, const void *second)
{
    const struct verb *a = *(void *const *)first;
    const struct verb *b = *(void *const *)second;
    return a->tool.order != b->tool.order ? a->tool.order - b->tool.order
                                          : strcmp(a->tool.name, b->tool.name);
}

static void add_tools(void *context, cJSON *parent)
{
    const struct mcp_settings *settings = context;
    AUTO(arena_release) struct arena arena = {0};
    struct list verbs = {0};
    const struct verb *verb = NULL;
    for (size_t i = 0; (verb = verb_at(i)); i++)
        if (verb->tool.name && !list_add(&verbs, &arena, verb))
            json_fail(parent);
    list_sort(&verbs, compare_order);
    cJSON *tools = json_add_array(parent, "tools");
    for (size_t i = 0; i < verbs.count; i++)
        add_tool(tools, verbs.items[i], settings);
}

static void add_instructions(void *context, cJSON *parent)
{
    const struct mcp_settings *settings = context;
    const struct request *base = settings->base;
    AUTO(buffer_release) struct buffer text = {0};
    buffer_printf(
        &text,
        "subtx changes files in %s as transactions: work stands whole or is taken back whole, and "
        "other people's edits are never lost. Use `delegate` for a child agent, `apply` for your "
        "own edits to several files, `exec` for a command that rewrites files, and `begin` and "
        "`commit` to span calls. Paths are relative to that folder. Work stands only if `outcome` "
        "is \"committed\"; \"unrecovered\" needs `recover`. Any result may carry `notifications` "
        "of background work that has ended. Unfinished work rolls back when this server ends.\n",
        base->root);
    if (!base->model)
        buffer_append_text(&text, "No model is set, so `delegate` is unavailable.\n");
    else if (!base->commands)
        buffer_append_text(&text, "Children cannot run commands; give `verify` to test work.\n");
    if (base->dry_run)
        buffer_append_text(&text, "Every transaction is a dry run, and ends in rollback.\n");
    if (base->review)
        buffer_append_text(&text, "All work ends as \"waiting\", and only the user can accept it: "
                                  "tell them to run `subtx review ID`.\n");
    for (size_t i = 0; i < base->verify.count; i++)
        buffer_printf(&text, "Every commit must pass: %s\n", (const char *)base->verify.items[i]);
    if (settings->narrowed) {
        buffer_append_text(&text, "Every scope must lie within this one:\n");
        scope_describe(base->ceiling, &text);
    }
    json_add(parent, "instructions", text.failed ? NULL : cJSON_CreateString(buffer_text(&text)));
}

static bool has_tool(const char *name)
{
    return catalog_find(name) != NULL;
}

struct mcp_offer catalog_offer(const struct mcp_settings *settings)
{
    return (struct mcp_offer){add_tools, add_instructions, has_tool, (void *)settings};
}
