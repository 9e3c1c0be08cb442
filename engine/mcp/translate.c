#include "engine/mcp/translate.h"

#include "engine/agent/scope_json.h"
#include "engine/request/shell.h"
#include "engine/text/space.h"
#include "engine/tools/toolbox.h"

#include <string.h>

bool tool_needs_worker(const struct mcp_tool *tool)
{
    return tool->kind <= MCP_ROLLBACK || tool->kind == MCP_UNDO || tool->kind == MCP_REDO;
}

const char *call_transaction(const struct mcp_tool *tool, const cJSON *arguments)
{
    return tool->kind <= MCP_ROLLBACK ? json_string(arguments, "id") : NULL;
}

/* NULL if it is absent. A failed copy shows in the arena. */
static const char *copy_text(struct request *request, const cJSON *arguments, const char *name)
{
    const char *text = json_string(arguments, name);
    return text ? arena_text(&request->arena, text) : NULL;
}

static enum subtx_status take_scope(const cJSON *arguments, struct request *request,
                                    struct subtx_error *err)
{
    const cJSON *scope = json_member(arguments, "scope");
    if (!cJSON_IsObject(scope))
        return SUBTX_OK;
    TRY(scope_from_json(scope, request->root, &request->scope, err));
    return scope_check_within(request->scope, request->ceiling, err);
}

static enum subtx_status take_instruction(const cJSON *arguments, struct request *request,
                                          struct subtx_error *err)
{
    if (!request->model)
        return error_set(err, SUBTX_INVALID, "no_model",
                         "this server has no model, so it cannot delegate; the user can add "
                         "--model PROTOCOL/NAME to `subtx mcp`, or set SUBTX_MODEL. Meanwhile do "
                         "the work with `apply` and `exec`");
    request->kind = REQUEST_RUN;
    request->instruction = copy_text(request, arguments, "instruction");
    /* Some models give every optional argument, and leave it empty. */
    if (!text_is_blank(json_string(arguments, "name")))
        request->name = copy_text(request, arguments, "name");
    if (!text_is_blank(json_string(arguments, "team")))
        request->team = copy_text(request, arguments, "team");
    if (request->team && !request->name)
        return error_set(err, SUBTX_INVALID, "invalid_argument", "`team` needs a `name`");
    request->background |= request->name != NULL;
    uint64_t steps = (uint64_t)json_integer(arguments, "max_steps", 0);
    if (steps > 0 && (request->max_steps == 0 || steps < request->max_steps))
        request->max_steps = steps;
    return SUBTX_OK;
}

static enum subtx_status take_command(const cJSON *arguments, struct request *request,
                                      struct subtx_error *err)
{
    if (text_is_blank(json_string(arguments, "command")))
        return error_set(err, SUBTX_INVALID, "invalid_argument", "`command` is empty");
    request->kind = REQUEST_EXEC;
    request->description = copy_text(request, arguments, "command");
    const char *words[] = {shell_program(), "-c", "--", request->description};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        list_add(&request->arguments, &request->arena, words[i]);
    return SUBTX_OK;
}

static enum subtx_status take_work(const struct mcp_tool *tool, const cJSON *arguments,
                                   struct request *request, struct subtx_error *err)
{
    switch (tool->kind) {
    case MCP_DELEGATE:
        return take_instruction(arguments, request, err);
    case MCP_EXEC:
        return take_command(arguments, request, err);
    case MCP_APPLY:
        request->kind = REQUEST_APPLY;
        request->changes = cJSON_Duplicate(json_member(arguments, "changes"), true);
        return request->changes ? SUBTX_OK : error_memory(err);
    case MCP_UNDO:
    case MCP_REDO:
        request->kind = tool->kind == MCP_UNDO ? REQUEST_UNDO : REQUEST_REDO;
        request->target = copy_text(request, arguments, "id");
        return SUBTX_OK;
    default:
        request->kind = REQUEST_BEGIN;
        request->description = copy_text(request, arguments, "description");
        return SUBTX_OK;
    }
}

/* Whether the request could leave a change in the project. */
static bool may_change(const struct request *request)
{
    if (request->kind == REQUEST_RUN || request->kind == REQUEST_EXEC)
        return scope_grants_anything(request->scope);
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, request->changes) {
        const char *name = json_string(change, "tool");
        const struct tool_info *tool = name ? tool_find(name) : NULL;
        if (!tool || tool->changes)
            return true;
    }
    return request->kind != REQUEST_APPLY;
}

enum subtx_status translate_call(const struct mcp_settings *settings, const struct mcp_tool *tool,
                                 const cJSON *arguments, struct request *request,
                                 struct subtx_error *err)
{
    TRY(request_copy(settings->base, request, err));
    request->for_model = true;
    request->background = argument_is_true(arguments, "background");
    TRY(take_scope(arguments, request, err));
    TRY(take_work(tool, arguments, request, err));

    bool inside = request->kind != REQUEST_BEGIN && call_transaction(tool, arguments);
    if (inside && request->background)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`background` cannot go with `id`: a transaction runs one call at a time");
    /*
     * The server's --verify and --dry-run guard commits. Work that is half done need not pass yet,
     * and a parent must be able to read a project whose tests fail.
     */
    if (inside || !may_change(request)) {
        request->verify = (struct list){0};
        request->dry_run = false;
    }
    request->dry_run |= argument_is_true(arguments, "dry_run");
    if (!text_is_blank(json_string(arguments, "verify")))
        list_add(&request->verify, &request->arena, copy_text(request, arguments, "verify"));
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}

int64_t call_wait_ms(const struct mcp_settings *settings, const cJSON *arguments)
{
    const cJSON *timeout = json_member(arguments, "timeout");
    if (cJSON_IsNumber(timeout) && timeout->valuedouble * 1000 < (double)settings->wait_ms)
        return (int64_t)(timeout->valuedouble * 1000);
    return (int64_t)settings->wait_ms;
}
