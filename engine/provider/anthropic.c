/* anthropic.c: Anthropic's Messages. */
#include "engine/json/writer.h"
#include "engine/provider/complaint.h"
#include "engine/provider/native.h"
#include "engine/provider/protocol.h"
#include "engine/text/space.h"

/* Requests */

/* The server refuses a text block that is blank. */
static void put_text_block(struct buffer *out, const char *text)
{
    if (text_is_blank(text))
        return;
    json_open_object(out, NULL);
    json_put_string(out, "type", "text");
    json_put_string(out, "text", text);
    json_close_object(out);
}

static void open_message(struct buffer *out, const char *role)
{
    json_open_object(out, NULL);
    json_put_string(out, "role", role);
    json_open_array(out, "content");
}

static void close_message(struct buffer *out)
{
    json_close_array(out);
    json_close_object(out);
}

static void put_assistant(struct buffer *out, const struct subtx_message *message)
{
    size_t before = out->size;
    open_message(out, "assistant");
    size_t empty = out->size;
    if (!message->native)
        put_text_block(out, message->text);
    for (struct native_walk walk = {.message = message}; native_next(&walk);) {
        if (!walk.call) {
            json_put_raw(out, NULL, walk.json);
            continue;
        }
        json_open_object(out, NULL);
        json_put_string(out, "type", "tool_use");
        json_put_string(out, "id", walk.call->id);
        json_put_string(out, "name", walk.call->name);
        json_put_raw(out, "input", bytes_of(walk.call->arguments));
        json_put_raw(out, NULL, walk.json);
        json_close_object(out);
    }
    /* It refuses a message without blocks too. */
    if (out->size == empty)
        buffer_resize(out, before);
    else
        close_message(out);
}

/* The results of one turn's calls share a message. */
static void put_result(struct buffer *out, struct subtx_messages messages, size_t at)
{
    const struct subtx_message *message = messages.items[at];
    if (at == 0 || messages.items[at - 1]->role != SUBTX_ROLE_TOOL)
        open_message(out, "user");
    json_open_object(out, NULL);
    json_put_string(out, "type", "tool_result");
    json_put_string(out, "tool_use_id", message->call_id);
    json_put_string(out, "content", message->text);
    json_put_bool(out, "is_error", message->is_error);
    json_close_object(out);
    if (at + 1 == messages.count || messages.items[at + 1]->role != SUBTX_ROLE_TOOL)
        close_message(out);
}

static void put_request(struct buffer *out, const struct request_settings *settings,
                        const struct subtx_prompt *prompt)
{
    put_wrapped(out, "cache_control", "type", "ephemeral");
    if (settings->effort) {
        put_wrapped(out, "thinking", "type", "adaptive");
        put_wrapped(out, "output_config", "effort", settings->effort);
    }
    if (prompt->system && *prompt->system)
        json_put_string(out, "system", prompt->system);

    json_open_array(out, "tools");
    for (size_t i = 0; i < prompt->tools.count; i++) {
        json_open_object(out, NULL);
        put_tool_members(out, prompt->tools.items[i], "input_schema");
        json_close_object(out);
    }
    json_close_array(out);

    json_open_array(out, "messages");
    for (size_t i = 0; i < prompt->messages.count; i++) {
        const struct subtx_message *message = prompt->messages.items[i];
        if (message->role == SUBTX_ROLE_TOOL)
            put_result(out, prompt->messages, i);
        else if (message->role == SUBTX_ROLE_ASSISTANT)
            put_assistant(out, message);
        else
            put_plain_message(out, "user", message->text);
    }
    json_close_array(out);
}

/* Replies */

static void start_block(struct reply *reply, int64_t index, const cJSON *block)
{
    static const char *const call_keys[] = {"type", "id", "name", "input", NULL};
    static const char *const streamed[] = {"thinking", "signature", NULL};
    struct part *part = reply_add(reply, PART_OPAQUE, index);
    if (!part)
        return;
    if (json_string_is(block, "type", "text")) {
        part->kind = PART_TEXT;
        reply_append(reply, &part->text, json_string(block, "text"));
    } else if (json_string_is(block, "type", "tool_use")) {
        part->kind = PART_CALL;
        reply_name(reply, &part->id, json_string(block, "id"));
        reply_name(reply, &part->name, json_string(block, "name"));
        reply_append_arguments(reply, part, json_member(block, "input"));
        part->provisional = true;
        reply_keep_members(reply, &part->members, block, call_keys);
    } else {
        part->text_key = json_string_is(block, "type", "thinking") ? "thinking" : NULL;
        reply_append(reply, &part->text, json_string(block, "thinking"));
        reply_append(reply, &part->signature, json_string(block, "signature"));
        reply_keep_members(reply, &part->members, block, streamed);
    }
}

static void continue_block(struct reply *reply, int64_t index, const cJSON *delta)
{
    struct part *part = reply_find(reply, PART_CALL, index);
    if (part) {
        reply_append_arguments(reply, part, json_member(delta, "partial_json"));
        return;
    }
    part = reply_find(reply, json_member(delta, "text") ? PART_TEXT : PART_OPAQUE, index);
    if (part) {
        reply_append(reply, &part->text,
                     json_string(delta, part->kind == PART_TEXT ? "text" : "thinking"));
        reply_append(reply, &part->signature, json_string(delta, "signature"));
    } else if (json_member(delta, "text") || json_member(delta, "partial_json")) {
        reply_fail(reply, "invalid_reply", "it continued a block that it had not started");
    }
}

static void read_usage(struct reply *reply, const cJSON *usage)
{
    reply_count(&reply->input_tokens, usage, "input_tokens");
    reply_count(&reply->output_tokens, usage, "output_tokens");
    reply_count(&reply->cache_read_tokens, usage, "cache_read_input_tokens");
    reply_count(&reply->cache_write_tokens, usage, "cache_creation_input_tokens");
}

static void read_event(struct reply *reply, const cJSON *event)
{
    int64_t index = json_integer(event, "index", UNKNOWN);
    if (json_string_is(event, "type", "content_block_delta")) {
        continue_block(reply, index, json_member(event, "delta"));
    } else if (json_string_is(event, "type", "content_block_start")) {
        start_block(reply, index, json_member(event, "content_block"));
    } else if (json_string_is(event, "type", "message_start")) {
        read_usage(reply, json_member(json_member(event, "message"), "usage"));
    } else if (json_string_is(event, "type", "message_delta")) {
        read_usage(reply, json_member(event, "usage"));
        reply_end_as(reply, json_string(json_member(event, "delta"), "stop_reason"));
    } else if (json_string_is(event, "type", "message_stop")) {
        reply->may_end = reply->ended = true;
    } else if (json_string_is(event, "type", "error") || json_member(event, "error")) {
        reply_fail_with(reply, event);
    }
}

static void read_document(struct reply *reply, const cJSON *document)
{
    const cJSON *content = json_member(document, "content");
    if (json_member(document, "error"))
        reply_fail_with(reply, document);
    for (const cJSON *block = content ? content->child : NULL; block; block = block->next)
        start_block(reply, UNKNOWN, block);
    read_usage(reply, json_member(document, "usage"));
    reply_end_as(reply, json_string(document, "stop_reason"));
    reply->may_end = cJSON_IsArray(content);
}

static void put_native(struct buffer *native, const struct reply *reply)
{
    for (size_t i = 0; i < reply->parts.count; i++) {
        const struct part *part = reply->parts.items[i];
        if (part->kind == PART_CALL) {
            native_add_call(native, part);
            continue;
        }
        if (part->kind == PART_TEXT) {
            AUTO(buffer_release) struct buffer text = {0};
            pieces_append_text(&text, &part->text);
            put_text_block(native, buffer_text(&text));
            native->failed |= text.failed;
        } else {
            native_put_opaque(native, part);
        }
        native_end_line(native);
    }
}

static const struct vendor vendor_anthropic = {
    .default_url = "https://api.anthropic.com",
    .domain = "api.anthropic.com",
    .url_variable = "ANTHROPIC_BASE_URL",
    .key = {"ANTHROPIC_API_KEY", "x-api-key: "},
    .token = {"ANTHROPIC_AUTH_TOKEN", "Authorization: Bearer "},
    .extras = {{"ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id: "}},
    .fixed_header = "anthropic-version: 2023-06-01",
};

const struct protocol protocol_anthropic = {
    .name = "anthropic",
    .vendor = &vendor_anthropic,
    .path = "/v1/messages",
    .efforts = "low, medium, high, xhigh, max",
    .max_output_field = "max_tokens",
    .default_max_output_tokens = 32000,
    .put_request = put_request,
    .read_event = read_event,
    .read_document = read_document,
    .put_native = put_native,
};
