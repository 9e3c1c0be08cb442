#include "engine/provider/reply.h"

#include "journal/base/utf8.h"

#include <string.h>

struct reply reply_empty(void)
{
    return (struct reply){
        .input_tokens = UNKNOWN,
        .output_tokens = UNKNOWN,
        .total_tokens = UNKNOWN,
        .retry_after_ms = UNKNOWN,
    };
}

void reply_clear_parts(struct reply *reply)
{
    for (size_t i = 0; i < reply->parts.count; i++) {
        struct part *part = reply->parts.items[i];
        buffer_release(&part->text);
        buffer_release(&part->signature);
        cJSON_Delete(part->members);
    }
    reply->parts.count = 0;
    reply->kept_bytes = 0;
}

void reply_release(struct reply *reply)
{
    reply_clear_parts(reply);
    arena_release(&reply->arena);
    buffer_release(&reply->failure);
}

struct part *reply_add(struct reply *reply, enum part_kind kind, int64_t index)
{
    if (reply->parts.count == REPLY_MAX_PARTS) {
        reply_fail(reply, "reply_too_large", "the turn passed the limit of %d calls and blocks",
                   REPLY_MAX_PARTS);
        return NULL;
    }
    struct part *part = arena_alloc(&reply->arena, sizeof *part);
    if (!part || !list_add(&reply->parts, &reply->arena, part))
        return NULL;
    part->kind = kind;
    part->index = index;
    return part;
}

struct part *reply_find(const struct reply *reply, enum part_kind kind, int64_t index)
{
    for (size_t i = reply->parts.count; i-- > 0;) {
        struct part *part = reply->parts.items[i];
        if (part->kind == kind && part->index == index)
            return part;
    }
    return NULL;
}

void reply_name(struct reply *reply, const char **field, const char *text)
{
    if (*field || !text || !*text)
        return;
    *field = arena_text(&reply->arena, text);
    reply->kept_bytes += strlen(text);
}

void reply_append(struct reply *reply, struct buffer *buffer, const char *pieces)
{
    if (!pieces)
        return;
    buffer_append_text(buffer, pieces);
    reply->kept_bytes += strlen(pieces);
    reply->arena.failed |= buffer->failed;
}

void reply_append_arguments(struct reply *reply, struct part *call, const cJSON *arguments)
{
    if (!arguments || (cJSON_IsString(arguments) && !*arguments->valuestring))
        return;
    if (call->provisional)
        buffer_resize(&call->text, 0);
    call->provisional = false;
    if (cJSON_IsString(arguments)) {
        reply_append(reply, &call->text, arguments->valuestring);
        return;
    }
    /* Our own printer would mend bad text, and a call must be made as it was given or not at all.
     */
    char *printed = cJSON_PrintUnformatted(arguments);
    reply->arena.failed |= !printed;
    reply_append(reply, &call->text, printed);
    cJSON_free(printed);
}

static size_t memory_size(const cJSON *value)
{
    size_t size = sizeof *value + (value->string ? strlen(value->string) : 0) +
                  (value->valuestring ? strlen(value->valuestring) : 0);
    for (const cJSON *item = value->child; item; item = item->next)
        size += memory_size(item);
    return size;
}

void reply_keep_member(struct reply *reply, struct part *part, const cJSON *member)
{
    if (!member)
        return;
    if (!part->members)
        part->members = cJSON_CreateObject();
    json_add_copy(part->members, member->string, member);
    reply->kept_bytes += memory_size(member);
    reply->arena.failed |= !part->members;
}

bool text_is_listed(const char *text, const char *const *list)
{
    while (text && *list && strcmp(text, *list) != 0)
        list++;
    return text && *list;
}

void reply_keep_members(struct reply *reply, struct part *part, const cJSON *object,
                        const char *const *except)
{
    if (!cJSON_IsObject(object))
        return;
    for (const cJSON *member = object->child; member; member = member->next)
        if (!text_is_listed(member->string, except))
            reply_keep_member(reply, part, member);
}

void reply_count(int64_t *count, const cJSON *usage, const char *key)
{
    int64_t given = json_integer(usage, key, UNKNOWN);
    if (given >= 0)
        *count = given;
}

void reply_stop(struct reply *reply, enum subtx_stop stop)
{
    if (reply->stop == SUBTX_STOP_CUT || reply->stop == SUBTX_STOP_END)
        reply->stop = stop;
}

void reply_end_as(struct reply *reply, const char *reason)
{
    static const char *const finished[] = {"stop", "end_turn",  "stop_sequence",
                                           "eos",  "eos_token", NULL};
    static const char *const calling[] = {"tool_calls", "tool_use", "function_call", NULL};
    static const char *const too_long[] = {"length", "model_length", "max_tokens", NULL};
    static const char *const declined[] = {"refusal", "content_filter", "sensitive", NULL};
    if (!reason || !*reason || reply->failure_code)
        return;
    reply->promises_calls |= text_is_listed(reason, calling);
    if (text_is_listed(reason, finished) || text_is_listed(reason, calling)) {
        reply_stop(reply, SUBTX_STOP_END);
    } else if (text_is_listed(reason, too_long)) {
        reply_stop(reply, SUBTX_STOP_LENGTH);
    } else if (strcmp(reason, "model_context_window_exceeded") == 0) {
        reply_fail(reply, "context_full", "the model's context filled up during its reply");
    } else if (text_is_listed(reason, declined)) {
        reply_stop(reply, SUBTX_STOP_REFUSAL);
    } else if (strcmp(reason, "pause_turn") == 0) {
        reply_stop(reply, SUBTX_STOP_PAUSE);
    } else {
        reply_fail(reply, "provider_error",
                   "it ended the turn with \"%s\", which does not mean that the model finished",
                   reason);
        reply->transient = strcmp(reason, "insufficient_system_resource") == 0;
    }
}

void reply_fail(struct reply *reply, const char *code, const char *format, ...)
{
    if (reply->failure_code)
        return;
    reply->failure_code = code;
    reply->ended = true;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&reply->failure, format, arguments);
    va_end(arguments);
}

bool reply_failed(struct reply *reply)
{
    if (reply->arena.failed)
        reply_fail(reply, "out_of_memory", "out of memory");
    if (reply->kept_bytes > REPLY_MAX_BYTES)
        reply_fail(reply, "reply_too_large", "the turn passed the limit of %d MiB",
                   REPLY_MAX_BYTES >> 20);
    return reply->failure_code != NULL;
}

void pieces_append_text(struct buffer *out, const struct buffer *pieces)
{
    AUTO(buffer_release) struct buffer joined = {0};
    json_join_pieces(&joined, buffer_bytes(pieces));
    utf8_append_bounded(out, buffer_bytes(&joined), SIZE_MAX);
    out->failed |= joined.failed;
}

void pieces_add(cJSON *parent, const char *key, const struct buffer *pieces)
{
    AUTO(buffer_release) struct buffer joined = {0};
    json_join_pieces(&joined, buffer_bytes(pieces));
    json_add_buffer(parent, key, &joined);
}
