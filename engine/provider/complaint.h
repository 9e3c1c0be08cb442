/* complaint.h: what a server's error says, and whether and when it is worth asking again. */
#ifndef ENGINE_PROVIDER_COMPLAINT_H
#define ENGINE_PROVIDER_COMPLAINT_H

#include "engine/provider/reply.h"

/* Fails the reply with what a server said, in any of the shapes that servers use. */
void reply_fail_with(struct reply *reply, const cJSON *error);
/* The same for a body or an event that may not be JSON. */
void reply_fail_with_text(struct reply *reply, struct bytes text);

/* Whether an HTTP status, which some servers also give inside a stream, is of a kind that passes.
 */
bool complaint_status_passes(int64_t status);

#endif
