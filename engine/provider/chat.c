#include "engine/provider/chat.h"

#include "engine/provider/complaint.h"
#include "engine/provider/native.h"

#include <string.h>

enum {
    /* The index of the PART_REASONING that Mistral sends, and wants back, as part of `content`. */
    THINKING_IN_CONTENT = 2,
};

/* Requests */

static void fill_call(cJSON *item, const struct subtx_call *call)
{
    json_add_string(item, "id", call->id);
    json_add_string(item, "type", "function");
    cJSON *function = json_add_object(item, "function");
    json_add_string(function, "name", call->name);
    json_add_string(function, "arguments", call->arguments);
}

static void fill_assistant(cJSON *object, const struct subtx_message *message)
{
    AUTO_JSON cJSON *items = cJSON_CreateArray();
    AUTO_JSON cJSON *calls = cJSON_CreateArray();
    native_replay(message, items, calls, fill_call);
    const cJSON *members = cJSON_GetArrayItem(items, 0);
    if (!json_member(members, "content"))
        json_add_string(object, "content",
                        *message->text || message->calls.count == 0 ? message->text : NULL);
    json_add_members(object, members);
    if (message->calls.count > 0)
        json_add(object, "tool_calls", take_pointer(&calls));
    if (!json_is_whole(items))
        json_fail(object);
}

static void add_messages(cJSON *messages, const struct subtx_prompt *prompt)
{
    if (prompt->system && *prompt->system)
        json_add_string(add_message(messages, "system"), "content", prompt->system);
    for (size_t i = 0; i < prompt->messages.count; i++) {
        const struct subtx_message *message = prompt->messages.items[i];
        if (message->role == SUBTX_ROLE_ASSISTANT) {
            fill_assistant(add_message(messages, "assistant"), message);
        } else if (message->role == SUBTX_ROLE_TOOL) {
            cJSON *result = add_message(messages, "tool");
            json_add_string(result, "tool_call_id", message->call_id);
            json_add_string(result, "content", message->text);
        } else {
            json_add_string(add_message(messages, "user"), "content", message->text);
        }
    }
}

static void fill_request(cJSON *request, const struct request_settings *settings,
                         const struct subtx_prompt *prompt)
{
    if (!settings->omits_stream_options)
        json_add_bool(json_add_object(request, "stream_options"), "include_usage", true);
    if (settings->effort && settings->nests_effort)
        json_add_string(json_add_object(request, "reasoning"), "effort", settings->effort);
    else if (settings->effort)
        json_add_string(request, "reasoning_effort", settings->effort);

    cJSON *tools = prompt->tools.count > 0 ? json_add_array(request, "tools") : NULL;
    for (size_t i = 0; i < prompt->tools.count; i++)
        add_tool_members(json_add_object(add_typed(tools, "function"), "function"),
                         prompt->tools.items[i], "parameters");
    add_messages(json_add_array(request, "messages"), prompt);
}

/* Replies */

/* Adds to the one part that holds all text of this kind and index. */
static struct part *read_text(struct reply *reply, enum part_kind kind, int64_t index,
                              const char *text)
{
    if (!text)
        return NULL;
    struct part *part = reply_find(reply, kind, index);
    if (!part)
        part = reply_add(reply, kind, index);
    if (part)
        reply_append(reply, &part->text, text);
    return part;
}

static bool both_given(const char *known, const char *given)
{
    return known && given && *given;
}

/* Whether `arguments` begins a second object after a whole one. */
static bool starts_again(const struct part *call, const cJSON *arguments)
{
    const char *text = cJSON_GetStringValue(arguments);
    struct subtx_error ignored;
    return (cJSON_IsObject(arguments) || (text && *text == '{')) && call->text.size > 0 &&
           call->text.data[call->text.size - 1] == '}' &&
           json_validate(buffer_bytes(&call->text), &ignored) == SUBTX_OK;
}

/* The call that a fragment continues, or NULL if it opens one. Any of its marks may be missing. */
static struct part *continued_call(const struct reply *reply, int64_t index, const char *id,
                                   const cJSON *function)
{
    const char *name = json_string(function, "name");
    for (size_t i = reply->parts.count; i-- > 0;) {
        struct part *call = reply->parts.items[i];
        if (call->kind != PART_CALL || (index != UNKNOWN && call->index != index) ||
            (both_given(call->id, id) && strcmp(call->id, id) != 0))
            continue;
        if (both_given(call->name, name) &&
            (strcmp(call->name, name) != 0 ||
             starts_again(call, json_member(function, "arguments"))))
            return NULL;
        return call;
    }
    return NULL;
}

static void read_call(struct reply *reply, const cJSON *fragment, int64_t index)
{
    const char *id = json_string(fragment, "id");
    const cJSON *function = json_member(fragment, "function");
    const cJSON *extra = json_member(fragment, "extra_content");
    if (!function && !extra && !(id && *id))
        return;
    struct part *call = continued_call(reply, index, id, function);
    if (!call)
        call = reply_add(reply, PART_CALL, index);
    if (!call)
        return;
    reply_name(reply, &call->id, id);
    reply_name(reply, &call->name, json_string(function, "name"));
    reply_append_arguments(reply, call, json_member(function, "arguments"));
    if (!call->members)
        reply_keep_member(reply, call, extra);
}

/* One of OpenRouter's reasoning_details. Text comes in fragments, and encrypted data whole. */
static void read_detail(struct reply *reply, const cJSON *detail)
{
    static const char *const joined[] = {"text", "summary", "signature", NULL};
    int64_t index = json_integer(detail, "index", UNKNOWN);
    struct part *part = reply_find(reply, PART_OPAQUE, index);
    if (!part || !part->name || !json_string_is(detail, "type", part->name) ||
        json_member(detail, "data")) {
        part = reply_add(reply, PART_OPAQUE, index);
        if (!part)
            return;
        reply_name(reply, &part->name, json_string(detail, "type"));
        reply_keep_members(reply, part, detail, joined);
    }
    const char *key = json_string(detail, "summary") ? "summary" : "text";
    if (json_string(detail, key))
        part->text_key = key;
    reply_append(reply, &part->text, json_string(detail, key));
    reply_append(reply, &part->signature, json_string(detail, "signature"));
}

static void read_reasoning(struct reply *reply, const cJSON *delta)
{
    static const char *const keys[] = {"reasoning_content", "reasoning"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct part *part =
            read_text(reply, PART_REASONING, (int64_t)i, json_string(delta, keys[i]));
        if (part)
            part->name = keys[i];
    }
    const cJSON *detail = NULL;
    cJSON_ArrayForEach (detail, json_member(delta, "reasoning_details")) {
        read_detail(reply, detail);
    }
}

static void read_thinking(struct reply *reply, const cJSON *chunk)
{
    struct part *part = read_text(reply, PART_REASONING, THINKING_IN_CONTENT, "");
    if (!part)
        return;
    const cJSON *piece = NULL;
    cJSON_ArrayForEach (piece, json_member(chunk, "thinking")) {
        reply_append(reply, &part->text, json_string(piece, "text"));
    }
    reply_append(reply, &part->signature, json_string(chunk, "signature"));
}

/* A delta, or a whole message. */
static void read_message(struct reply *reply, const cJSON *message, bool whole)
{
    const cJSON *item = NULL;
    read_text(reply, PART_TEXT, 0, json_string(message, "content"));
    cJSON_ArrayForEach (item, json_member(message, "content")) {
        if (json_string_is(item, "type", "text"))
            read_text(reply, PART_TEXT, 0, json_string(item, "text"));
        else if (json_string_is(item, "type", "thinking"))
            read_thinking(reply, item);
    }
    const char *refusal = json_string(message, "refusal");
    if (refusal && *refusal) {
        read_text(reply, PART_TEXT, 0, refusal);
        reply_stop(reply, SUBTX_STOP_REFUSAL);
    }
    read_reasoning(reply, message);

    int64_t position = 0;
    cJSON_ArrayForEach (item, json_member(message, "tool_calls")) {
        read_call(reply, item, whole ? position++ : json_integer(item, "index", UNKNOWN));
        if (reply_failed(reply))
            return;
    }
}

static const cJSON *first_choice(const cJSON *event)
{
    const cJSON *choices = json_member(event, "choices");
    return choices ? choices->child : NULL;
}

static void read_event(struct reply *reply, const cJSON *event)
{
    const cJSON *usage = json_member(event, "usage");
    reply_count(&reply->input_tokens, usage, "prompt_tokens");
    reply_count(&reply->output_tokens, usage, "completion_tokens");
    reply_count(&reply->total_tokens, usage, "total_tokens");

    const cJSON *choice = first_choice(event);
    if (json_member(event, "error") || json_string_is(event, "object", "error"))
        reply_fail_with(reply, event);
    else if (json_member(choice, "error"))
        reply_fail_with(reply, choice);
    else if (json_member(choice, "delta"))
        read_message(reply, json_member(choice, "delta"), false);
    else if (reply->parts.count == 0)
        read_message(reply, json_member(choice, "message"), true);
    const char *reason = json_string(choice, "finish_reason");
    reply->may_end |= reason && *reason;
    reply_end_as(reply, reason);
}

static void read_document(struct reply *reply, const cJSON *document)
{
    read_event(reply, document);
    reply->may_end = json_member(first_choice(document), "message") != NULL;
}

static void fill_thinking_content(cJSON *content, const struct part *thinking,
                                  const struct part *text)
{
    cJSON *chunk = add_typed(content, "thinking");
    pieces_add(add_typed(json_add_array(chunk, "thinking"), "text"), "text", &thinking->text);
    if (thinking->signature.size > 0)
        pieces_add(chunk, "signature", &thinking->signature);
    if (text && text->text.size > 0)
        pieces_add(add_typed(content, "text"), "text", &text->text);
}

/* There is one item, with members for the assistant's message. */
static void fill_native(cJSON *native, const struct reply *reply)
{
    cJSON *members = json_add_object(native, NULL);
    AUTO_JSON cJSON *details = cJSON_CreateArray();
    for (size_t i = 0; i < reply->parts.count; i++) {
        const struct part *part = reply->parts.items[i];
        if (part->kind == PART_CALL || part->kind == PART_OPAQUE)
            native_add_part(part->kind == PART_CALL ? native : details, part);
        else if (part->kind == PART_REASONING && part->index == THINKING_IN_CONTENT)
            fill_thinking_content(json_add_array(members, "content"), part,
                                  reply_find(reply, PART_TEXT, 0));
        else if (part->kind == PART_REASONING)
            pieces_add(members, part->name, &part->text);
    }
    if (!json_is_whole(details) || details->child)
        json_add(members, "reasoning_details", take_pointer(&details));
}

const struct protocol protocol_chat = {
    .name = "openai",
    .vendor = &vendor_openai,
    .path = "/chat/completions",
    .efforts = "none, minimal, low, medium, high, xhigh, max",
    .max_output_field = "max_completion_tokens",
    .fill_request = fill_request,
    .read_event = read_event,
    .read_document = read_document,
    .fill_native = fill_native,
    .last_event = "[DONE]",
};
