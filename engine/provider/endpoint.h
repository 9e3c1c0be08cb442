/* endpoint.h: where requests go and with which credentials, from options and the environment. */
#ifndef ENGINE_PROVIDER_ENDPOINT_H
#define ENGINE_PROVIDER_ENDPOINT_H

#include "engine/http/http.h"
#include "engine/provider/protocol.h"

struct endpoint {
    const char *url;
    struct http_server server;
    struct list headers;
    struct list secrets;
    const char *key_variable; /* where the key came from; NULL if it was given, or there is none */
};

/* `endpoint` must be zero, and lives in `arena`. */
MUST_CHECK enum subtx_status endpoint_resolve(struct endpoint *endpoint, struct arena *arena,
                                              const struct protocol *protocol,
                                              const struct http_client *client,
                                              const struct subtx_provider_options *options,
                                              struct subtx_error *err);
/* Whether the server is `domain` or lies under it. */
bool endpoint_is_at(const struct endpoint *endpoint, const char *domain);
/* Appends the start of what a server said, as one line of valid UTF-8 without our secrets. */
void endpoint_quote(const struct endpoint *endpoint, const char *said, struct buffer *out);

#endif
