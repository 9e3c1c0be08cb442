/*
 * rpc.h: JSON-RPC 2.0, one message or batch on a line, as bytes in and bytes out.
 *
 * It refuses what is malformed or too large by itself, and knows no method.
 */
#ifndef ENGINE_RPC_RPC_H
#define ENGINE_RPC_RPC_H

#include "engine/json/value.h"
#include "engine/rpc/raw.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* The other side. Set the first field and zero the rest. */
struct rpc_peer {
    size_t message_limit_bytes;
    bool allows_batches;
    bool needs_ids; /* it knows no error without an id, so none is sent if the id is unknown */
    /* Whole lines for the peer. Remove what has been sent; if `failed`, end the session. */
    struct buffer output;

    struct buffer line;
    bool oversized; /* the line is being dropped, and only searched for its id */
    struct raw_search oversized_id;
};

void rpc_peer_release(struct rpc_peer *peer);

/* Where a reply goes. */
struct rpc_address {
    struct rpc_peer *peer;
    struct rpc_batch *batch; /* NULL outside one */
    struct bytes id;         /* as JSON; empty for a notification, or if it is unknown */
};

/* For a reply that comes later: its batch waits until the release. `id` is still borrowed. */
struct rpc_address rpc_address_hold(const struct rpc_address *address);
void rpc_address_release(const struct rpc_address *address);

/* A request or a notification, valid until its handler returns. */
struct rpc_message {
    struct rpc_address address;
    const char *method;
    const cJSON *params; /* an object or NULL */
    struct bytes text;
};

typedef void rpc_handler(void *context, const struct rpc_message *message);

/* Takes input in pieces of any size. */
void rpc_receive(struct rpc_peer *peer, struct bytes input, rpc_handler *handler, void *context);

/* Feeds `text` to the search, and gives what it has found if that is a string or a number. */
struct bytes rpc_find_id(struct raw_search *search, struct bytes text);

/* These take `body` over. `kind` is "result" or "error". */
void rpc_reply(const struct rpc_address *to, const char *kind, cJSON *body);
void rpc_notify(struct rpc_peer *peer, const char *method, cJSON *body);
/* The body of an error. */
cJSON *rpc_error(enum rpc_code code, const char *text);

PRINTF_LIKE(3, 4)
void rpc_refuse(const struct rpc_address *to, enum rpc_code code, const char *format, ...);

#endif
