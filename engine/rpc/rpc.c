#include "engine/rpc/rpc.h"

#include "engine/json/print.h"
#include "engine/text/space.h"

#include <string.h>

enum {
    BATCH_LIMIT = 100,
};

static const char *const id_path[] = {"id", NULL};

/* The replies to a batch go out together, once the last is ready. */
struct rpc_batch {
    size_t holders;
    cJSON *replies;
};

struct receiver {
    struct rpc_peer *peer;
    rpc_handler *handler;
    void *context;
};

void rpc_peer_release(struct rpc_peer *peer)
{
    buffer_release(&peer->line);
    buffer_release(&peer->output);
}

/* Sending */

static void send_line(struct rpc_peer *peer, const cJSON *message)
{
    json_print(&peer->output, message);
    buffer_append_byte(&peer->output, '\n');
}

struct rpc_address rpc_address_hold(const struct rpc_address *address)
{
    if (address->batch)
        address->batch->holders++;
    return *address;
}

void rpc_address_release(const struct rpc_address *address)
{
    struct rpc_batch *batch = address->batch;
    if (!batch || --batch->holders > 0)
        return;
    if (!json_is_whole(batch->replies) || batch->replies->child)
        send_line(address->peer, batch->replies);
    cJSON_Delete(batch->replies);
    free(batch);
}

void rpc_reply(const struct rpc_address *to, const char *kind, cJSON *body)
{
    AUTO_JSON cJSON *reply = cJSON_CreateObject();
    json_add_string(reply, "jsonrpc", "2.0");
    if (to->id.size > 0) /* unlike plain JSON-RPC, no version of MCP allows null */
        json_add_printed(reply, "id", to->id);
    json_add(reply, kind, body);
    if (to->batch)
        json_add(to->batch->replies, NULL, take_pointer(&reply));
    else
        send_line(to->peer, reply);
}

void rpc_notify(struct rpc_peer *peer, const char *method, cJSON *body)
{
    AUTO_JSON cJSON *notification = cJSON_CreateObject();
    json_add_string(notification, "jsonrpc", "2.0");
    json_add_string(notification, "method", method);
    json_add(notification, "params", body);
    send_line(peer, notification);
}

cJSON *rpc_error(enum rpc_code code, const char *text)
{
    cJSON *error = cJSON_CreateObject();
    json_add_integer(error, "code", code);
    json_add_string(error, "message", text);
    return error;
}

void rpc_refuse(const struct rpc_address *to, enum rpc_code code, const char *format, ...)
{
    if (to->id.size == 0 && to->peer->needs_ids)
        return;
    AUTO(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    rpc_reply(to, "error", rpc_error(code, buffer_text(&text)));
}

/* Receiving */

struct bytes rpc_find_id(struct raw_search *search, struct bytes text)
{
    raw_search_feed(search, text);
    struct bytes id = raw_search_value(search);
    AUTO_JSON cJSON *value = NULL;
    struct subtx_error err;
    bool valid = id.size > 0 && json_parse(id, &value, &err) == SUBTX_OK &&
                 (cJSON_IsString(value) || cJSON_IsNumber(value));
    return valid ? id : (struct bytes){0};
}

/* Here a member that is null is not an absent one. */
static bool has_member(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) && cJSON_GetObjectItemCaseSensitive(object, key);
}

static void receive_message(const struct receiver *receiver, struct rpc_batch *batch,
                            struct bytes text)
{
    struct raw_search id = {.path = id_path};
    struct rpc_message message = {{receiver->peer, batch, rpc_find_id(&id, text)}, .text = text};
    const struct rpc_address *to = &message.address;
    AUTO_JSON cJSON *json = NULL;
    struct subtx_error err;
    if (json_parse(text, &json, &err) != SUBTX_OK) {
        rpc_refuse(to, RPC_PARSE_ERROR, "%s", err.message);
        return;
    }
    if (!has_member(json, "method") && (has_member(json, "result") || has_member(json, "error")))
        return; /* a reply, though nothing was asked; replying to it could start a loop */

    message.method = json_string(json, "method");
    bool is_request = has_member(json, "id");
    if (!message.method || !json_string_is(json, "jsonrpc", "2.0"))
        rpc_refuse(to, RPC_INVALID_REQUEST,
                   "a message must be an object with \"jsonrpc\":\"2.0\" and a \"method\"");
    else if (is_request && to->id.size == 0)
        rpc_refuse(to, RPC_INVALID_REQUEST, "an id must be a number or a string of up to %d bytes",
                   RAW_VALUE_LIMIT_BYTES);
    else if (json_get_object(json, "params", JSON_OPTIONAL, &message.params, &err) == SUBTX_OK)
        receiver->handler(receiver->context, &message);
    else if (is_request)
        rpc_refuse(to, RPC_INVALID_PARAMS, "%s", err.message);
}

static void receive_batch(const struct receiver *receiver, struct bytes text)
{
    struct rpc_address to = {.peer = receiver->peer};
    struct subtx_error err;
    if (json_validate(text, &err) != SUBTX_OK) {
        rpc_refuse(&to, RPC_PARSE_ERROR, "%s", err.message);
        return;
    }
    size_t count = 0;
    for (struct bytes rest = text; raw_next_item(&rest).size > 0;)
        count++;
    if (!to.peer->allows_batches || count == 0 || count > BATCH_LIMIT) {
        rpc_refuse(&to, RPC_INVALID_REQUEST,
                   "a batch needs a protocol version that has them, and 1 to %d messages",
                   BATCH_LIMIT);
        return;
    }
    to.batch = calloc(1, sizeof *to.batch);
    if (!to.batch) {
        rpc_refuse(&to, RPC_INTERNAL_ERROR, "out of memory");
        return;
    }
    *to.batch = (struct rpc_batch){1, cJSON_CreateArray()};
    while (count-- > 0)
        receive_message(receiver, to.batch, raw_next_item(&text));
    rpc_address_release(&to);
}

static void end_line(const struct receiver *receiver)
{
    struct rpc_peer *peer = receiver->peer;
    struct bytes text = text_trim(buffer_bytes(&peer->line));
    if (peer->oversized)
        rpc_refuse(&(struct rpc_address){peer, .id = rpc_find_id(&peer->oversized_id, text)},
                   RPC_INVALID_REQUEST,
                   "the message is too large (the limit is %zu bytes); split the work into several "
                   "calls between `begin` and `commit`",
                   peer->message_limit_bytes);
    else if (text.size > 0 && text.data[0] == '[')
        receive_batch(receiver, text);
    else if (text.size > 0)
        receive_message(receiver, NULL, text);
    peer->oversized = false;
    buffer_release(&peer->line);
}

static void continue_line(struct rpc_peer *peer, struct bytes piece)
{
    struct buffer *line = &peer->line;
    if (!peer->oversized) {
        if (piece.size <= peer->message_limit_bytes - line->size &&
            buffer_reserve(line, piece.size)) {
            buffer_append(line, piece.data, piece.size);
            return;
        }
        peer->oversized = true;
        peer->oversized_id = (struct raw_search){.path = id_path};
        raw_search_feed(&peer->oversized_id, buffer_bytes(line));
        buffer_release(line);
    }
    raw_search_feed(&peer->oversized_id, piece);
}

void rpc_receive(struct rpc_peer *peer, struct bytes input, rpc_handler *handler, void *context)
{
    while (input.size > 0) {
        const char *end = memchr(input.data, '\n', input.size);
        size_t size = end ? (size_t)(end - input.data) : input.size;
        continue_line(peer, (struct bytes){input.data, size});
        if (!end)
            return;
        end_line(&(struct receiver){peer, handler, context});
        input = (struct bytes){end + 1, input.size - size - 1};
    }
}
