/* catalog.h: the verbs that are MCP tools, and what a parent's model is told about them. */
#ifndef ENGINE_MCP_CATALOG_H
#define ENGINE_MCP_CATALOG_H

#include "engine/mcp/settings.h"
#include "engine/rpc/protocol.h"
#include "engine/verbs/common/verb.h"

/* NULL if there is no such tool. */
const struct verb *catalog_find(const char *name);
/* The tools, how they fit together, and what this server's flags allow. */
struct mcp_offer catalog_offer(const struct mcp_settings *settings);

#endif
