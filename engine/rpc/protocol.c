#include "engine/rpc/protocol.h"

#include "engine/json/print.h"

#include <string.h>

#define META_PREFIX "io.modelcontextprotocol/"
#define STATELESS_VERSION "2026-07-28"
#define OPTIONAL_ID_VERSION "2025-11-25" /* and later ones; versions sort as text */
#define BATCHING_VERSION "2025-03-26"

/* Newest first. */
static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", BATCHING_VERSION,
                                                 "2024-11-05"};

struct mcp_call {
    struct mcp_call *next;
    struct mcp_session *session;
    struct rpc_address address;
    bool stateless;
    struct buffer id;
    struct buffer id_key;
    struct buffer progress_token; /* as JSON; empty if there is none */
    int64_t progress;
};

struct message {
    struct mcp_session *session;
    const struct rpc_message *rpc;
    bool stateless;
};

/* Replies */

static void add_server_info(cJSON *parent, const char *key)
{
    cJSON *info = json_add_object(parent, key);
    json_add_string(info, "name", "subtx");
    json_add_string(info, "version", subtx_version());
}

static cJSON *new_result(bool stateless)
{
    cJSON *result = cJSON_CreateObject();
    if (stateless) {
        json_add_string(result, "resultType", "complete");
        add_server_info(json_add_object(result, "_meta"), META_PREFIX "serverInfo");
    }
    return result;
}

/* Ids */

/* The form in which ids are compared, since one string can be spelled in several ways. */
static void append_id_key(struct buffer *key, struct bytes id)
{
    AUTO_JSON cJSON *value = NULL;
    struct subtx_error err;
    if (json_parse(id, &value, &err) == SUBTX_OK && cJSON_IsString(value))
        json_print(key, value);
    else
        buffer_append(key, id.data, id.size);
}

static struct mcp_call *find_call(const struct mcp_session *session, struct bytes id)
{
    AUTO(buffer_release) struct buffer key = {0};
    append_id_key(&key, id);
    struct mcp_call *call = session->calls;
    while (call && !bytes_equal(buffer_bytes(&call->id_key), buffer_bytes(&key)))
        call = call->next;
    return call;
}

/* Calls */

static void call_free(struct mcp_call *call)
{
    struct mcp_call **link = &call->session->calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    rpc_address_release(&call->address);
    buffer_release(&call->id);
    buffer_release(&call->id_key);
    buffer_release(&call->progress_token);
    free(call);
}

static struct mcp_call *call_new(const struct message *message)
{
    static const char *const token_path[] = {"params", "_meta", "progressToken", NULL};
    struct mcp_call *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (struct mcp_call){
        .next = message->session->calls,
        .session = message->session,
        .address = rpc_address_hold(&message->rpc->address),
        .stateless = message->stateless,
    };
    message->session->calls = call;

    buffer_append(&call->id, message->rpc->address.id.data, message->rpc->address.id.size);
    call->address.id = buffer_bytes(&call->id);
    append_id_key(&call->id_key, message->rpc->address.id);
    if (json_member(json_member(message->rpc->params, "_meta"), "progressToken")) {
        struct raw_search search = {.path = token_path};
        struct bytes token = rpc_find_id(&search, message->rpc->text);
        buffer_append(&call->progress_token, token.data, token.size);
    }
    if (!call->id.failed && !call->id_key.failed)
        return call;
    call_free(call);
    return NULL;
}

static void reply_to_call(struct mcp_call *call, struct bytes text, struct bytes structure,
                          bool is_error)
{
    cJSON *result = new_result(call->stateless);
    cJSON *content = json_add_object(json_add_array(result, "content"), NULL);
    json_add_string(content, "type", "text");
    json_add_bytes(content, "text", text);
    if (structure.size > 0)
        json_add_printed(result, "structuredContent", structure);
    json_add_bool(result, "isError", is_error);
    rpc_reply(&call->address, "result", result);
    call_free(call);
}

void mcp_call_reply(struct mcp_call *call, struct bytes document, bool is_error)
{
    /* Some clients show their model only the text, and others only the structure. */
    reply_to_call(call, document, document, is_error);
}

void mcp_call_reply_text(struct mcp_call *call, const char *text, bool is_error)
{
    reply_to_call(call, bytes_of(text), (struct bytes){0}, is_error);
}

void mcp_call_progress(struct mcp_call *call, const char *message)
{
    if (call->progress_token.size == 0)
        return;
    cJSON *progress = cJSON_CreateObject();
    json_add_printed(progress, "progressToken", buffer_bytes(&call->progress_token));
    json_add_integer(progress, "progress", ++call->progress);
    json_add_string(progress, "message", message);
    rpc_notify(&call->session->peer, "notifications/progress", progress);
}

void mcp_session_reassure(struct mcp_session *session)
{
    for (struct mcp_call *call = session->calls; call; call = call->next)
        mcp_call_progress(call, "still working");
}

/* Methods */

static const char *handshake_version(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(handshake_versions); i++)
        if (strcmp(name, handshake_versions[i]) == 0)
            return handshake_versions[i];
    return NULL;
}

static void add_introduction(cJSON *result, const struct mcp_offer *offer)
{
    json_add_object(json_add_object(result, "capabilities"), "tools");
    if (offer->add_instructions)
        offer->add_instructions(offer->context, result);
}

/* What is listed depends on the server's flags, which a cache cannot know. */
static void reply_uncached(const struct message *message, cJSON *result)
{
    if (message->stateless) {
        json_add_integer(result, "ttlMs", 0);
        json_add_string(result, "cacheScope", "private");
    }
    rpc_reply(&message->rpc->address, "result", result);
}

static void initialize(const struct message *message)
{
    struct mcp_session *session = message->session;
    const char *version = handshake_version(json_string(message->rpc->params, "protocolVersion"));
    session->peer.allows_batches = version && strcmp(version, BATCHING_VERSION) == 0;
    session->peer.needs_ids = version && strcmp(version, OPTIONAL_ID_VERSION) < 0;
    cJSON *result = new_result(message->stateless);
    json_add_string(result, "protocolVersion", version ? version : handshake_versions[0]);
    add_server_info(result, "serverInfo");
    add_introduction(result, &session->offer);
    rpc_reply(&message->rpc->address, "result", result);
}

static void discover(const struct message *message)
{
    cJSON *result = new_result(message->stateless);
    json_add_string(json_add_array(result, "supportedVersions"), NULL, STATELESS_VERSION);
    add_introduction(result, &message->session->offer);
    reply_uncached(message, result);
}

static void list_tools(const struct message *message)
{
    cJSON *result = new_result(message->stateless);
    const struct mcp_offer *offer = &message->session->offer;
    offer->add_tools(offer->context, result);
    reply_uncached(message, result);
}

static void call_tool(const struct message *message)
{
    const struct rpc_address *to = &message->rpc->address;
    const char *name = json_string(message->rpc->params, "name");
    const struct mcp_offer *offer = &message->session->offer;
    const cJSON *arguments = NULL;
    struct subtx_error err;
    if (!name || (offer->has_tool && !offer->has_tool(name))) {
        rpc_refuse(to, RPC_INVALID_PARAMS, "there is no tool `%.100s`; tools/list names them",
                   name ? name : "");
    } else if (json_get_object(message->rpc->params, "arguments", JSON_OPTIONAL, &arguments,
                               &err) != SUBTX_OK) {
        rpc_refuse(to, RPC_INVALID_PARAMS, "%s", err.message);
    } else if (find_call(message->session, to->id)) {
        rpc_refuse(to, RPC_INVALID_REQUEST, "a call with this id is still running");
    } else {
        const struct mcp_handlers *handlers = &message->session->handlers;
        struct mcp_call *call = call_new(message);
        if (call)
            handlers->call(handlers->context, call, name, arguments);
        else
            rpc_refuse(to, RPC_INTERNAL_ERROR, "out of memory");
    }
}

static void cancel_call(struct mcp_call *call)
{
    const struct mcp_handlers *handlers = &call->session->handlers;
    handlers->cancel(handlers->context, call);
    call_free(call);
}

void mcp_session_cancel_all(struct mcp_session *session)
{
    while (session->calls)
        cancel_call(session->calls);
}

/* One client sends this after every call, so a call that has its reply is left as it is. */
static void cancel(const struct message *message)
{
    static const char *const path[] = {"params", "requestId", NULL};
    struct raw_search search = {.path = path};
    struct mcp_session *session = message->session;
    struct mcp_call *call = find_call(session, rpc_find_id(&search, message->rpc->text));
    if (call)
        cancel_call(call);
}

/* The older versions are listed too, so that a client knows that it can fall back. */
static void refuse_version(const struct rpc_address *to, const char *requested)
{
    cJSON *error = rpc_error(RPC_UNSUPPORTED_VERSION, "unsupported protocol version");
    cJSON *data = json_add_object(error, "data");
    cJSON *supported = json_add_array(data, "supported");
    json_add_string(supported, NULL, STATELESS_VERSION);
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        json_add_string(supported, NULL, handshake_versions[i]);
    json_add_string(data, "requested", requested);
    rpc_reply(to, "error", error);
}

/* Sets the form of the reply. If the request's `_meta` will not do, refuses it and gives false. */
static bool choose_generation(struct message *message, const char *method)
{
    const struct rpc_address *to = &message->rpc->address;
    const cJSON *meta = json_member(message->rpc->params, "_meta");
    const char *version = json_string(meta, META_PREFIX "protocolVersion");
    const cJSON *capabilities = json_member(meta, META_PREFIX "clientCapabilities");
    bool claimed = json_member(meta, META_PREFIX "protocolVersion") || capabilities;
    message->stateless =
        strcmp(method, "server/discover") == 0 ||
        (claimed && !handshake_version(version) && strcmp(method, "initialize") != 0);
    if (!message->stateless)
        return true;
    if (version && strcmp(version, STATELESS_VERSION) != 0 && !handshake_version(version)) {
        refuse_version(to, version);
        return false;
    }
    if (version && cJSON_IsObject(capabilities))
        return true;
    rpc_refuse(to, RPC_INVALID_PARAMS, "params._meta needs " META_PREFIX "%s",
               version ? "clientCapabilities" : "protocolVersion");
    return false;
}

static void serve_request(struct message *message)
{
    const char *method = message->rpc->method;
    const struct rpc_address *to = &message->rpc->address;
    if (!choose_generation(message, method))
        return;
    if (strcmp(method, "tools/call") == 0)
        call_tool(message);
    else if (strcmp(method, "tools/list") == 0)
        list_tools(message);
    else if (strcmp(method, "server/discover") == 0)
        discover(message);
    else if (strcmp(method, "initialize") == 0)
        initialize(message);
    else if (strcmp(method, "ping") == 0 && !message->stateless)
        rpc_reply(to, "result", cJSON_CreateObject());
    else
        rpc_refuse(to, RPC_METHOD_NOT_FOUND, "there is no method `%.100s`", method);
}

static void on_message(void *context, const struct rpc_message *rpc)
{
    struct message message = {context, rpc, .stateless = false};
    if (rpc->address.id.size > 0)
        serve_request(&message);
    else if (strcmp(rpc->method, "notifications/cancelled") == 0)
        cancel(&message);
}

void mcp_session_receive(struct mcp_session *session, struct bytes input)
{
    rpc_receive(&session->peer, input, on_message, session);
}

void mcp_session_release(struct mcp_session *session)
{
    while (session->calls)
        call_free(session->calls);
    rpc_peer_release(&session->peer);
}
