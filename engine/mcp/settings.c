#include "engine/mcp/settings.h"

#include "engine/agent/scope_json.h"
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
