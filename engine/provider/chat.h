/* chat.h: OpenAI's Chat Completions, and the many servers that come close to it. */
#ifndef ENGINE_PROVIDER_CHAT_H
#define ENGINE_PROVIDER_CHAT_H

#include "engine/provider/protocol.h"

extern const struct protocol protocol_chat;

#endif
