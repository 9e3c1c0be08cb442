/*
 * replies.h: turning a verb's value into the reply to a call.
 *
 * Notifications, and news of start-up recovery, wait here and leave with the next reply, each
 * exactly once. A document too large for a client's read buffer has its long arrays and strings
 * cut, and says so in `shortened`.
 */
#ifndef ENGINE_MCP_REPLIES_H
#define ENGINE_MCP_REPLIES_H

#include "engine/mcp/catalog.h"

/* Zero is empty. */
struct replies {
    cJSON *notifications; /* arrays, or NULL while they are empty */
    cJSON *recoveries;
};

void replies_release(struct replies *replies);
void replies_add_notification(struct replies *replies, const cJSON *notification);
/* Makes the notification of a result or a refusal, for work that is no background run. */
void replies_add_result(struct replies *replies, const char *id, const cJSON *document,
                        bool failed);
void replies_add_recovery(struct replies *replies, const cJSON *recovery);

/* These free the call, and do nothing if it is NULL. `document` is a JSON object. */
void replies_give(struct replies *replies, struct mcp_call *call, const cJSON *document,
                  bool is_error);
void replies_refuse(struct replies *replies, struct mcp_call *call,
                    const struct subtx_error *error);

#endif
