#include "engine/provider/anthropic.h"

#include "engine/provider/complaint.h"
#include "engine/provider/native.h"
#include "engine/text/space.h"

/* Requests */

/* The server refuses a text block that is blank. */
static void add_text_block(cJSON *blocks, const char *text)
{
    if (!text_is_blank(text))
        json_add_string(add_typed(blocks, "text"), "text", text);
}

static void fill_call(cJSON *block, const struct subtx_call *call)
{
    json_add_string(block, "type", "tool_use");
    json_add_string(block, "id", call->id);
    json_add_string(block, "name", call->name);
    json_add_printed(block, "input", bytes_of(call->arguments));
}

static void add_assistant(cJSON *messages, const struct subtx_message *message)
{
    AUTO_JSON cJSON *blocks = cJSON_CreateArray();
    if (!message->native)
        add_text_block(blocks, message->text);
    native_replay(message, blocks, blocks, fill_call);
    /* It refuses a message without blocks too. */
    if (!json_is_whole(blocks) || blocks->child)
        json_add(add_message(messages, "assistant"), "content", take_pointer(&blocks));
}

static void add_messages(cJSON *messages, struct subtx_messages given)
{
    cJSON *results = NULL; /* those of one turn's calls share a message */
    for (size_t i = 0; i < given.count; i++) {
        const struct subtx_message *message = given.items[i];
        if (message->role == SUBTX_ROLE_TOOL) {
            if (i == 0 || given.items[i - 1]->role != SUBTX_ROLE_TOOL)
                results = json_add_array(add_message(messages, "user"), "content");
            cJSON *block = add_typed(results, "tool_result");
            json_add_string(block, "tool_use_id", message->call_id);
            json_add_string(block, "content", message->text);
            json_add_bool(block, "is_error", message->is_error);
        } else if (message->role == SUBTX_ROLE_ASSISTANT) {
            add_assistant(messages, message);
        } else {
            json_add_string(add_message(messages, "user"), "content", message->text);
        }
    }
}

static void fill_request(cJSON *request, const struct request_settings *settings,
                         const struct subtx_prompt *prompt)
{
    json_add_string(json_add_object(request, "cache_control"), "type", "ephemeral");
    if (settings->effort) {
        json_add_string(json_add_object(request, "thinking"), "type", "adaptive");
        json_add_string(json_add_object(request, "output_config"), "effort", settings->effort);
    }
    if (prompt->system && *prompt->system)
        json_add_string(request, "system", prompt->system);

    cJSON *tools = json_add_array(request, "tools");
    for (size_t i = 0; i < prompt->tools.count; i++)
        add_tool_members(json_add_object(tools, NULL), prompt->tools.items[i], "input_schema");
    add_messages(json_add_array(request, "messages"), prompt->messages);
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
        reply_keep_members(reply, part, block, call_keys);
    } else {
        part->text_key = json_string_is(block, "type", "thinking") ? "thinking" : NULL;
        reply_append(reply, &part->text, json_string(block, "thinking"));
        reply_append(reply, &part->signature, json_string(block, "signature"));
        reply_keep_members(reply, part, block, streamed);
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

static void fill_native(cJSON *native, const struct reply *reply)
{
    for (size_t i = 0; i < reply->parts.count; i++) {
        const struct part *part = reply->parts.items[i];
        if (part->kind != PART_TEXT) {
            native_add_part(native, part);
            continue;
        }
        AUTO(buffer_release) struct buffer text = {0};
        pieces_append_text(&text, &part->text);
        add_text_block(native, buffer_text(&text));
        if (text.failed)
            json_fail(native);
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
    .fill_request = fill_request,
    .read_event = read_event,
    .read_document = read_document,
    .fill_native = fill_native,
};
