#include "engine/mcp/replies.h"

#include "engine/json/print.h"
#include "engine/request/summary.h"
#include "journal/base/utf8.h"

#include <stdio.h>
#include <string.h>

enum {
    /* It is sent twice, once escaped, and the official client reads at most 10 MiB. */
    DOCUMENT_LIMIT_BYTES = 2 << 20,
    NOTIFICATIONS_PER_REPLY = 16,
    /* A cut leaves arrays some number of items, and strings this many bytes for each. */
    BYTES_PER_ITEM = 256,
    FIRST_CUT_ITEMS = 1024,
    RECOVERY_ITEMS = 20,
    RECOVERIES_PER_REPLY = 16,
};

void replies_release(struct replies *replies)
{
    cJSON_Delete(replies->notifications);
    cJSON_Delete(replies->recoveries);
}

static void cut(cJSON *value, size_t items)
{
    struct bytes whole = bytes_of(cJSON_IsString(value) ? value->valuestring : "");
    struct bytes kept = utf8_cut(whole, items * BYTES_PER_ITEM);
    if (kept.size < whole.size) {
        AUTO_FREE char *text = text_format("%.*s[%zu more bytes are left out]", (int)kept.size,
                                           kept.data, whole.size - kept.size);
        if (!text || !cJSON_SetValuestring(value, text))
            json_fail(value);
    }
    size_t count = 0;
    for (cJSON *item = value->child, *next; item; item = next) {
        next = item->next;
        if (cJSON_IsArray(value) && ++count > items)
            cJSON_Delete(cJSON_DetachItemViaPointer(value, item));
        else
            cut(item, items);
    }
}

static bool fits(const cJSON *value, size_t limit)
{
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, value);
    return text.size <= limit;
}

/* A copy of the object, cut to `limit` bytes if that can be done. */
static cJSON *copy_within(const cJSON *object, size_t limit)
{
    cJSON *copy = cJSON_Duplicate(object, true);
    size_t items = (size_t)FIRST_CUT_ITEMS * 2;
    while (cJSON_IsObject(copy) && items > 1 && !fits(copy, limit)) {
        items /= 2;
        cJSON_Delete(copy);
        copy = cJSON_Duplicate(object, true);
        if (copy)
            cut(copy, items);
        char note[80];
        snprintf(note, sizeof note, "too large to send: arrays are cut to %zu items", items);
        json_add_string(copy, "shortened", note);
    }
    return copy;
}

/* Takes `item` over. If memory has run out it is dropped, so that it fails no reply. */
static void enqueue(cJSON **queue, cJSON *item)
{
    if (!*queue)
        *queue = cJSON_CreateArray();
    if (!json_is_whole(item) || !cJSON_AddItemToArray(*queue, item))
        cJSON_Delete(item);
}

void replies_add_notification(struct replies *replies, const cJSON *notification)
{
    enqueue(&replies->notifications,
            copy_within(notification, DOCUMENT_LIMIT_BYTES / NOTIFICATIONS_PER_REPLY / 2));
}

void replies_add_result(struct replies *replies, const char *id, const cJSON *document, bool failed)
{
    if (!cJSON_IsObject(document))
        return;
    AUTO(buffer_release) struct buffer summary = {0};
    summary_outcome(document, &summary);
    buffer_append_text(&summary, summary.size > 0 ? ": " : "refused: ");
    summary_counts(document, &summary);

    AUTO_JSON cJSON *notification = cJSON_CreateObject();
    json_add_string(notification, "id", id);
    json_add_string(notification, "type", "transaction");
    json_add_string(notification, "status", failed ? "failed" : "completed");
    json_add_string(notification, "summary", buffer_text(&summary));
    json_add_copy(notification, "exit_code", json_member(document, "exit_code"));
    json_add_copy(notification, "error", json_member(document, "error"));
    json_add_copy(notification, "result", document);
    json_add_copy(notification, "usage", json_member(document, "usage"));
    json_add_null(notification, "output_file");
    replies_add_notification(replies, notification);
}

void replies_add_recovery(struct replies *replies, const cJSON *recovery)
{
    if (cJSON_GetArraySize(replies->recoveries) >= RECOVERIES_PER_REPLY)
        return;
    cJSON *copy = cJSON_Duplicate(recovery, true);
    if (copy)
        cut(copy, RECOVERY_ITEMS);
    enqueue(&replies->recoveries, copy);
}

static void add_news(struct replies *replies, cJSON *document)
{
    if (replies->recoveries)
        json_add(document, "recovered", take_pointer(&replies->recoveries));
    cJSON *queue = replies->notifications;
    cJSON *given = queue && queue->child ? json_add_array(document, "notifications") : NULL;
    for (size_t i = 0; given && queue->child && i < NOTIFICATIONS_PER_REPLY; i++)
        json_add(given, NULL, cJSON_DetachItemFromArray(queue, 0));
}

void replies_give(struct replies *replies, struct mcp_call *call, const cJSON *document,
                  bool is_error)
{
    static const char no_memory[] =
        "{\"error\":{\"code\":\"out_of_memory\",\"message\":\"memory ran out "
        "for the answer; `log` tells what became of the work\"}}";
    if (!call)
        return;
    AUTO_JSON cJSON *sent = copy_within(document, DOCUMENT_LIMIT_BYTES);
    if (cJSON_IsObject(sent) && json_is_whole(sent))
        add_news(replies, sent);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, sent);
    mcp_call_reply(call, text.failed ? bytes_of(no_memory) : buffer_bytes(&text), is_error);
}

void replies_refuse(struct replies *replies, struct mcp_call *call, const struct subtx_error *error)
{
    AUTO_JSON cJSON *refusal = refusal_json(error);
    replies_give(replies, call, refusal, true);
}
