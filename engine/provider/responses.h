/* responses.h: OpenAI's Responses, with nothing stored on the server. */
#ifndef ENGINE_PROVIDER_RESPONSES_H
#define ENGINE_PROVIDER_RESPONSES_H

#include "engine/provider/protocol.h"

extern const struct protocol protocol_responses;

#endif
