#include "engine/mcp/settings.h"

#include "engine/agent/scope_json.h"
#include "engine/request/projects.h"
#include "engine/text/space.h"
#include "engine/worker/worker.h"

enum subtx_status mcp_settings_make(struct request *flags, uint64_t wait_ms,
                                    struct mcp_settings *settings, struct subtx_error *err)
{
    TRY(worker_check_defaults(flags, err));
    flags->folder = flags->root; /* a parent does not know where the server stands */
    bool narrowed = flags->scope != NULL;
    flags->ceiling = take_pointer(&flags->scope);
    if (!flags->ceiling)
        TRY(subtx_scope_new(&flags->ceiling, err));
    /* --protect or --hide alone take something away from the whole project. */
    if (!scope_grants_anything(flags->ceiling))
        TRY(subtx_scope_add(flags->ceiling, SUBTX_RULE_ALL, ".", err));
    *settings = (struct mcp_settings){flags, narrowed, wait_ms ? wait_ms : MCP_DEFAULT_WAIT_MS};
    return SUBTX_OK;
}

const char *call_transaction(const struct verb *tool, const cJSON *arguments)
{
    return tool->role != ROLE_NONE ? json_string(arguments, "id") : NULL;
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

enum subtx_status translate_call(const struct mcp_settings *settings, const struct verb *tool,
                                 const cJSON *arguments, struct request *request,
                                 struct subtx_error *err)
{
    struct call call = {FRONT_MCP, arguments, .project = settings->base};
    TRY(request_copy(settings->base, request, err));
    request->for_model = true;
    request->background = argument_is_true(&call, "background");
    TRY(take_scope(arguments, request, err));
    TRY(verb_prepare(tool, &call, request, err));

    bool inside = request->kind != REQUEST_BEGIN && call_transaction(tool, arguments);
    if (inside && request->background)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`background` cannot go with `id`: a transaction runs one call at a time");
    /*
     * The server's --verify and --dry-run guard commits. Work that is half done need not pass yet,
     * and a parent must be able to read a project whose tests fail.
     */
    if (inside || !request_may_change(request)) {
        request->verify = (struct list){0};
        request->dry_run = false;
    }
    request->dry_run |= argument_is_true(&call, "dry_run");
    if (!inside)
        TRY(projects_fit_request(request, err));
    if (inside && argument_is_true(&call, "review"))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`review` cannot go with `id`; give it to `begin`");
    request->review |= argument_is_true(&call, "review");
    request_prefer_draft(request);
    if (cJSON_IsBool(json_member(arguments, "live")))
        request->live = argument_is_true(&call, "live");
    if (!text_is_blank(json_string(arguments, "verify")))
        list_add(&request->verify, &request->arena, argument_copy(&call, "verify", request));
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}
