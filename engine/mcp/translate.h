/* translate.h: from a tool call to a request, within what the server's flags allow. */
#ifndef ENGINE_MCP_TRANSLATE_H
#define ENGINE_MCP_TRANSLATE_H

#include "engine/mcp/catalog.h"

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
