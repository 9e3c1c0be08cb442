#include "engine/provider/native.h"

void native_add_part(cJSON *native, const struct part *part)
{
    cJSON *item =
        json_add_object(part->kind == PART_CALL ? json_add_array(native, NULL) : native, NULL);
    json_add_members(item, part->members);
    if (part->text_key)
        pieces_add(item, part->text_key, &part->text);
    if (part->signature.size > 0)
        pieces_add(item, "signature", &part->signature);
}

void native_replay(const struct subtx_message *message, cJSON *items, cJSON *calls,
                   void (*fill)(cJSON *object, const struct subtx_call *call))
{
    AUTO_JSON cJSON *native = NULL;
    struct subtx_error err;
    if (message->native && json_parse_pieces(bytes_of(message->native), &native, &err) != SUBTX_OK)
        json_fail(items);
    const cJSON *item = native ? native->child : NULL;
    for (size_t i = 0; item || i < message->calls.count; item = item ? item->next : NULL) {
        if (cJSON_IsObject(item)) {
            json_add_copy(items, NULL, item);
        } else if (i < message->calls.count) {
            cJSON *call = json_add_object(calls, NULL);
            fill(call, message->calls.items[i++]);
            json_add_members(call, item ? item->child : NULL);
        }
    }
}
