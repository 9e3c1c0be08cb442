/*
 * server.h: the HTTP server, driven from the caller's one thread. This is the only module that uses
 * libmicrohttpd, which it loads when a server is opened. Each connection carries one request.
 */
#ifndef ENGINE_API_SERVER_H
#define ENGINE_API_SERVER_H

#include "engine/api/access.h"
#include "engine/api/address.h"

enum {
    SERVER_PATIENCE_MS = 10000,
};

struct server_options {
    struct scheduler *scheduler; /* borrowed */
    struct access_policy policy;
    /* How long a client has to send its whole request, and then to take the reply. */
    int64_t patience_ms;
};

struct server;

/* Fills in the port if it was 0. An open policy is refused unless the address is loopback. */
MUST_CHECK enum subtx_status server_open(const struct server_options *options,
                                         struct address *address, struct server **server,
                                         struct subtx_error *err);
/* Waits for the runs that clients asked for, so cancel the scheduler first, and answers them. */
void server_close(struct server *server);

/* Serves what has arrived, steps the scheduler, and waits at most a second for more. */
void server_turn(struct server *server);

DEFINE_CLEANUP(struct server, server_close)

#endif
