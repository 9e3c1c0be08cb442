/*
 * exchange.h: one connection to the proxy, from its request to its end.
 *
 * It carries one tunnel or one plain request. The response says that the connection closes, and
 * what follows the request's body is never passed on, so no request goes unchecked.
 */
#ifndef ENGINE_PROXY_EXCHANGE_H
#define ENGINE_PROXY_EXCHANGE_H

#include "journal/base/arena.h"

struct exchange_terms {
    struct list rules; /* see host.h */
    /* Gets a line of plain ASCII for a refusal or a failure, before the command hears of it. */
    void (*note)(void *context, const char *line);
    void *context;
};

/* Blocks for as long as the resolver and the peers like, and closes `fd`. */
void exchange_serve(const struct exchange_terms *terms, int fd);

#endif
