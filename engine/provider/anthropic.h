/* anthropic.h: Anthropic's Messages. */
#ifndef ENGINE_PROVIDER_ANTHROPIC_H
#define ENGINE_PROVIDER_ANTHROPIC_H

#include "engine/provider/protocol.h"

extern const struct protocol protocol_anthropic;

#endif
