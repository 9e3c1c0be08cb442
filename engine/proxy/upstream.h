/*
 * upstream.h: the user's own proxy, as this process's http_proxy and its kin name it.
 *
 * Commands never see its login, nor, if it has one, the bodies of plain HTTP errors. It looks names
 * up again itself. `localhost` never goes to it.
 */
#ifndef ENGINE_PROXY_UPSTREAM_H
#define ENGINE_PROXY_UPSTREAM_H

#include "engine/proxy/head.h"

/* Zero is none. */
struct upstream {
    const char *variable; /* that names it */
    bool is_usable;       /* the value is [http://][USER:PASSWORD@]HOST[:PORT] */
    struct host host;
    struct buffer login; /* a Proxy-Authorization line, or nothing */
};

/* Fills in the proxy that this request is to go through, unless no_proxy exempts its host. */
void upstream_choose(const struct request_head *request, struct upstream *upstream);
void upstream_release(struct upstream *upstream);

#endif
