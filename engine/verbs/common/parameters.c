#include "engine/verbs/common/parameters.h"

#include "engine/agent/scope_json.h"
#include "engine/runs/runs.h"
#include "engine/text/locate.h"
#include "engine/text/name.h"

#include <string.h>

enum {
    PAGE_BYTES = 10000, /* one client cuts a result at about 12 kB */
    PAGE_MOST_BYTES = 256 << 10,
};

/* Several tools have a scope, so its rules go by their names, without the child's descriptions. */
void add_scope_schema(cJSON *schema)
{
    AUTO_JSON cJSON *scope = document_parse(bytes_of(SCOPE_SCHEMA));
    cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, json_member(scope, "properties"))
        cJSON_DeleteItemFromObject(rule, "description");
    json_add(schema, "properties", cJSON_DetachItemFromObject(scope, "properties"));
}

size_t argument_page_size(const struct call *call)
{
    size_t size = (size_t)json_integer(call->arguments, "limit", PAGE_BYTES);
    return size < PAGE_LEAST_BYTES  ? PAGE_LEAST_BYTES
           : size < PAGE_MOST_BYTES ? size
                                    : PAGE_MOST_BYTES;
}

const char *argument_session(const struct call *call)
{
    const char *session = argument_text(call, "session");
    /* Some models give every optional argument, and leave it empty. */
    return session && (*session || call->front != FRONT_MCP) ? session : call->project->session;
}

enum subtx_status argument_run(const struct call *call, const char **id, struct subtx_error *err)
{
    return runs_identify(call->project, argument_text(call, "id"), call->arena, id, err);
}

enum subtx_status argument_paths(const struct call *call, struct list *paths,
                                 struct subtx_error *err)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(call->arguments, "paths")) {
        const char *given = call->front == FRONT_COMMAND_LINE
                                ? item->valuestring
                                : name_parse(call->arena, item->valuestring);
        AUTO_FREE char *path = NULL;
        if (given)
            TRY(path_from_folder(call->project->root, call->project->folder, given, &path, err));
        if (!path || !list_add(paths, call->arena, arena_text(call->arena, *path ? path : ".")))
            return error_memory(err);
    }
    return SUBTX_OK;
}

enum subtx_status argument_selection(const struct call *call, struct arena *arena,
                                     struct list *paths, struct subtx_error *err)
{
    struct call in_arena = *call;
    in_arena.arena = arena;
    TRY(argument_paths(&in_arena, paths, err));
    for (size_t i = 0; i < paths->count; i++) {
        char *path = paths->items[i];
        if (strcmp(path, ".") == 0)
            path[0] = '\0';
    }
    return SUBTX_OK;
}
