#include "engine/provider/responses.h"

#include "engine/provider/complaint.h"
#include "engine/provider/native.h"

#include <string.h>

/* Requests */

static void fill_call(cJSON *item, const struct subtx_call *call)
{
    json_add_string(item, "type", "function_call");
    json_add_string(item, "call_id", call->id);
    json_add_string(item, "name", call->name);
    json_add_string(item, "arguments", call->arguments);
}

static void add_input(cJSON *input, const struct subtx_message *message)
{
    if (message->role == SUBTX_ROLE_USER) {
        json_add_string(add_message(input, "user"), "content", message->text);
    } else if (message->role == SUBTX_ROLE_TOOL) {
        cJSON *item = add_typed(input, "function_call_output");
        json_add_string(item, "call_id", message->call_id);
        json_add_string(item, "output", message->text);
    } else {
        if (!message->native && *message->text)
            json_add_string(add_message(input, "assistant"), "content", message->text);
        native_replay(message, input, input, fill_call);
    }
}

static void fill_request(cJSON *request, const struct request_settings *settings,
                         const struct subtx_prompt *prompt)
{
    json_add_bool(request, "store", false);
    json_add_string(json_add_array(request, "include"), NULL, "reasoning.encrypted_content");
    if (settings->effort)
        json_add_string(json_add_object(request, "reasoning"), "effort", settings->effort);
    if (prompt->system && *prompt->system)
        json_add_string(request, "instructions", prompt->system);

    cJSON *tools = json_add_array(request, "tools");
    for (size_t i = 0; i < prompt->tools.count; i++) {
        cJSON *tool = add_typed(tools, "function");
        add_tool_members(tool, prompt->tools.items[i], "parameters");
        /* A strict schema could have no optional arguments. */
        json_add_bool(tool, "strict", false);
    }
    cJSON *input = json_add_array(request, "input");
    for (size_t i = 0; i < prompt->messages.count; i++)
        add_input(input, prompt->messages.items[i]);
}

/* Replies */

static void read_content(struct reply *reply, struct part *part, const cJSON *item)
{
    const cJSON *content = NULL;
    cJSON_ArrayForEach (content, json_member(item, "content")) {
        reply_append(reply, &part->text, json_string(content, "text"));
        reply_append(reply, &part->text, json_string(content, "refusal"));
        if (json_string_is(content, "type", "refusal"))
            reply_stop(reply, SUBTX_STOP_REFUSAL);
    }
}

/* Each item becomes one part, and goes back to the server as it came. */
static void read_item(struct reply *reply, const cJSON *item)
{
    static const char *const nothing[] = {NULL};
    static const char *const call_keys[] = {"type", "call_id", "name", "arguments", NULL};
    struct part *part = reply_add(reply, PART_OPAQUE, UNKNOWN);
    if (!part)
        return;
    if (json_string_is(item, "type", "function_call")) {
        part->kind = PART_CALL;
        reply_name(reply, &part->id, json_string(item, "call_id"));
        reply_name(reply, &part->name, json_string(item, "name"));
        reply_append_arguments(reply, part, json_member(item, "arguments"));
    } else if (json_string_is(item, "type", "message")) {
        part->kind = PART_TEXT;
        read_content(reply, part, item);
    }
    reply_keep_members(reply, part, item, part->kind == PART_CALL ? call_keys : nothing);
    if (json_string_is(item, "status", "incomplete"))
        reply_stop(reply, SUBTX_STOP_LENGTH);
}

static void read_status(struct reply *reply, const cJSON *response, const char *status)
{
    if (!status)
        return;
    const char *reason = json_string(json_member(response, "incomplete_details"), "reason");
    if (strcmp(status, "completed") == 0 && !(reason && *reason))
        reply_stop(reply, SUBTX_STOP_END);
    else if (strcmp(status, "completed") != 0 && strcmp(status, "incomplete") != 0)
        reply_fail(reply, "provider_error", "the response ended as \"%s\"", status);
    else if (!reason || strcmp(reason, "max_output_tokens") == 0)
        reply->stop = SUBTX_STOP_LENGTH;
    else if (strcmp(reason, "content_filter") == 0)
        reply->stop = SUBTX_STOP_REFUSAL;
    else
        reply_fail(reply, "provider_error", "the response is incomplete (%s)", reason);
}

/* `status` is what the event's type says, or NULL. The response's own must be good too. */
static void read_response(struct reply *reply, const cJSON *response, const char *status)
{
    const cJSON *usage = json_member(response, "usage");
    reply_count(&reply->input_tokens, usage, "input_tokens");
    reply_count(&reply->output_tokens, usage, "output_tokens");
    reply_count(&reply->total_tokens, usage, "total_tokens");
    reply->may_end = reply->ended = true;

    /* Some servers give items only here. */
    const cJSON *output = json_member(response, "output");
    if ((size_t)cJSON_GetArraySize(output) > reply->parts.count) {
        reply_clear_parts(reply);
        for (const cJSON *item = output->child; item; item = item->next)
            read_item(reply, item);
    }

    if (json_member(response, "error"))
        reply_fail_with(reply, response);
    read_status(reply, response, status);
    read_status(reply, response, json_string(response, "status"));
    if (reply->stop == SUBTX_STOP_END && reply->announced_parts > reply->parts.count)
        reply->may_end = false;
}

static void read_event(struct reply *reply, const cJSON *event)
{
    const cJSON *response = json_member(event, "response");
    if (json_string_is(event, "type", "response.output_item.added"))
        reply->announced_parts++;
    else if (json_string_is(event, "type", "response.output_item.done"))
        read_item(reply, json_member(event, "item"));
    else if (json_string_is(event, "type", "response.completed"))
        read_response(reply, response, "completed");
    else if (json_string_is(event, "type", "response.incomplete"))
        read_response(reply, response, "incomplete");
    else if (json_string_is(event, "type", "response.failed"))
        read_response(reply, response, "failed");
    else if (json_string_is(event, "type", "error") || json_member(event, "error"))
        reply_fail_with(reply, event);
}

static void read_document(struct reply *reply, const cJSON *document)
{
    if (json_member(document, "output") || json_member(document, "error"))
        read_response(reply, document, NULL);
}

static void fill_native(cJSON *native, const struct reply *reply)
{
    for (size_t i = 0; i < reply->parts.count; i++)
        native_add_part(native, reply->parts.items[i]);
}

const struct protocol protocol_responses = {
    .name = "openai-responses",
    .vendor = &vendor_openai,
    .path = "/responses",
    .efforts = "none, minimal, low, medium, high, xhigh, max",
    .max_output_field = "max_output_tokens",
    .fill_request = fill_request,
    .read_event = read_event,
    .read_document = read_document,
    .fill_native = fill_native,
};
