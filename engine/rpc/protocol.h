/*
 * protocol.h: MCP's messages, in both generations, as bytes in and bytes out.
 *
 * It replies to all but tool calls by itself, and touches no descriptor. A request is of the
 * stateless generation if its `_meta` says so, and else of the one that starts with `initialize`.
 * No input ends a session: whatever cannot be served gets a JSON-RPC error.
 */
#ifndef ENGINE_RPC_PROTOCOL_H
#define ENGINE_RPC_PROTOCOL_H

#include "engine/rpc/rpc.h"

/* A tool call that has no reply yet. */
struct mcp_call;

/* What a server has. Only `add_tools` is required. */
struct mcp_offer {
    void (*add_tools)(void *context, cJSON *result);
    void (*add_instructions)(void *context, cJSON *result);
    bool (*has_tool)(const char *name); /* without it, the handler gets calls of any name */
    void *context;
};

struct mcp_handlers {
    /* Reply to it, now or later. `arguments` is an object or NULL, valid until this returns. */
    void (*call)(void *context, struct mcp_call *call, const char *name, const cJSON *arguments);
    /* The client no longer wants it. Forget `call`, which is freed on return. */
    void (*cancel)(void *context, struct mcp_call *call);
    void *context;
};

/* Set `offer`, `handlers` and the peer's limit, and zero the rest. */
struct mcp_session {
    struct mcp_offer offer;
    struct mcp_handlers handlers;
    struct rpc_peer peer;
    struct mcp_call *calls;
};

/* Frees waiting calls without telling anybody. */
void mcp_session_release(struct mcp_session *session);
/* Cancels every waiting call, as its client could. */
void mcp_session_cancel_all(struct mcp_session *session);
/* Takes input in pieces of any size. */
void mcp_session_receive(struct mcp_session *session, struct bytes input);

/* Tells every waiting call's client that it is still in progress. */
void mcp_session_reassure(struct mcp_session *session);

/* Sends a printed JSON object as both the text and the structured result, and frees the call. */
void mcp_call_reply(struct mcp_call *call, struct bytes document, bool is_error);
/* The same for plain text. */
void mcp_call_reply_text(struct mcp_call *call, const char *text, bool is_error);
/* Does nothing unless the client asked for progress. */
void mcp_call_progress(struct mcp_call *call, const char *message);

#endif
