/* remote.h: the provider that asks a server, with retries. */
#ifndef ENGINE_PROVIDER_REMOTE_H
#define ENGINE_PROVIDER_REMOTE_H

#include "engine/provider/protocol.h"

/* NULL if there is none of that name. */
const struct protocol *remote_find_protocol(struct bytes name);
MUST_CHECK enum subtx_status remote_open(const struct protocol *protocol, const char *model,
                                         const struct subtx_provider_options *options,
                                         struct subtx_provider **provider, struct subtx_error *err);

#endif
