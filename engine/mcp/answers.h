/*
 * answers.h: turning a verb's value into the answer to a call.
 *
 * Notifications, and news of start-up recovery, wait here and leave with the next answer, each
 * exactly once. A document too large for a client's read buffer has its long arrays and strings
 * cut, and says so in `shortened`.
 */
#ifndef ENGINE_MCP_ANSWERS_H
#define ENGINE_MCP_ANSWERS_H

#include "engine/mcp/protocol.h"

/* Zero is empty. */
struct answers {
    cJSON *notifications; /* arrays, or NULL while they are empty */
    cJSON *recoveries;
};

void answers_release(struct answers *answers);
void answers_add_notification(struct answers *answers, const cJSON *notification);
/* Makes the notification of a result or a refusal, for work that is no background run. */
void answers_add_result(struct answers *answers, const char *id, const cJSON *document,
                        bool failed);
void answers_add_recovery(struct answers *answers, const cJSON *recovery);

/* These free the call, and do nothing if it is NULL. `document` is a JSON object. */
void answers_give(struct answers *answers, struct mcp_call *call, const cJSON *document,
                  bool is_error);
void answers_refuse(struct answers *answers, struct mcp_call *call,
                    const struct subtx_error *error);

#endif
