/* settings.h: what the server's flags say, and making requests that stay within that. */
#ifndef ENGINE_MCP_SETTINGS_H
#define ENGINE_MCP_SETTINGS_H

#include "engine/verbs/common/verb.h"

enum {
    MCP_DEFAULT_WAIT_MS = 48000, /* clients give up at 60 s, and we promise 50 */
    MCP_GRACE_MS = 1500, /* on top of the wait, for what is usually about to reply by itself */
};

struct mcp_settings {
    /* Every request starts as a copy of this one, which has a `ceiling` and no `scope`. */
    const struct request *base;
    bool narrowed;    /* scope flags were given */
    uint64_t wait_ms; /* after this a call gets a reply, whether or not its work has ended */
};

/* Makes the scope of `flags` its ceiling, and borrows it. A `wait_ms` of 0 is the default. */
MUST_CHECK enum subtx_status mcp_settings_make(struct request *flags, uint64_t wait_ms,
                                               struct mcp_settings *settings,
                                               struct subtx_error *err);

/* The open transaction that the call is for, or NULL if it starts one. */
const char *call_transaction(const struct verb *tool, const cJSON *arguments);

/*
 * For a verb that has `prepare`, once its arguments have been checked. Fills an empty
 * request, which is to be released even after a failure. Never looks at the project.
 */
MUST_CHECK enum subtx_status translate_call(const struct mcp_settings *settings,
                                            const struct verb *tool, const cJSON *arguments,
                                            struct request *request, struct subtx_error *err);

#endif
