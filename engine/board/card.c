#include "engine/board/card.h"

#include "engine/request/result.h"
#include "engine/text/space.h"
#include "journal/base/codec.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FIELD_LIMIT_BYTES = 256 << 10,
};

static const char *const status_names[] = {"pending", "in_progress", "completed", "deleted"};

const char *card_status_name(enum card_status status)
{
    return status_names[status];
}

bool card_link(struct card *card, enum link_side side, uint64_t other, struct arena *arena)
{
    struct list *links = &card->links[side];
    size_t place = links->count;
    while (place > 0 && card_linked(card, side, place - 1) > other)
        place--;
    if (place > 0 && card_linked(card, side, place - 1) == other)
        return false;
    uint64_t *id = arena_alloc(arena, sizeof *id);
    if (!list_add(links, arena, id))
        return false;
    *id = other;
    for (size_t i = links->count - 1; i > place; i--)
        links->items[i] = links->items[i - 1];
    links->items[place] = id;
    return true;
}

bool card_unlink(struct card *card, uint64_t other)
{
    bool changed = false;
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        struct list *links = &card->links[side];
        size_t kept = 0;
        for (size_t i = 0; i < links->count; i++)
            if (card_linked(card, side, i) != other)
                links->items[kept++] = links->items[i];
        changed |= kept < links->count;
        links->count = kept;
    }
    return changed;
}

/* Editing */

static enum subtx_status keep_text(const char *key, const char *text, struct arena *arena,
                                   const char **field, struct subtx_error *err)
{
    if (strlen(text) > FIELD_LIMIT_BYTES)
        return error_set(
            err, SUBTX_LIMIT, "too_large",
            "`%s` is over the limit of 256 KiB; put the material in a file and name it", key);
    const char *copy = arena_text(arena, text);
    if (!copy)
        return error_memory(err);
    *field = copy;
    return SUBTX_OK;
}

static enum subtx_status edit_text(const cJSON *fields, const char *key, struct arena *arena,
                                   const char **field, struct subtx_error *err)
{
    const char *text = NULL;
    TRY(json_get_string(fields, key, JSON_OPTIONAL, &text, err));
    return text ? keep_text(key, text, arena, field, err) : SUBTX_OK;
}

static enum subtx_status edit_status(struct card *card, const cJSON *fields,
                                     struct subtx_error *err)
{
    const char *name = card_status_name(card->status);
    TRY(json_get_string(fields, "status", JSON_OPTIONAL, &name, err));
    for (size_t i = 0; i < COUNT_OF(status_names); i++) {
        if (strcmp(name, status_names[i]) == 0) {
            card->status = (enum card_status)i;
            return SUBTX_OK;
        }
    }
    return error_set(err, SUBTX_INVALID, "invalid_argument",
                     "`status` must be pending, in_progress, completed or deleted");
}

static enum subtx_status merge_metadata(struct card *card, const cJSON *fields, struct arena *arena,
                                        struct subtx_error *err)
{
    const cJSON *given = NULL;
    TRY(json_get_object(fields, "metadata", JSON_OPTIONAL, &given, err));
    if (!given)
        return SUBTX_OK;
    AUTO_JSON cJSON *present = NULL;
    TRY(json_parse(bytes_of(card->metadata), &present, err));
    AUTO(buffer_release) struct buffer merged = {0};
    json_open_object(&merged, NULL);
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, present)
        if (!cJSON_GetObjectItemCaseSensitive(given, member->string))
            json_put_value(&merged, member->string, member);
    cJSON_ArrayForEach (member, given)
        if (!cJSON_IsNull(member))
            json_put_value(&merged, member->string, member);
    json_close_object(&merged);
    if (merged.failed)
        return error_memory(err);
    return keep_text("metadata", buffer_text(&merged), arena, &card->metadata, err);
}

enum subtx_status card_edit(struct card *card, const cJSON *fields, struct arena *arena,
                            struct subtx_error *err)
{
    const char *owner = card->owner;
    TRY(edit_text(fields, "subject", arena, &card->subject, err));
    TRY(edit_text(fields, "description", arena, &card->description, err));
    TRY(edit_text(fields, "active_form", arena, &card->active_form, err));
    TRY(edit_text(fields, "owner", arena, &card->owner, err));
    TRY(edit_status(card, fields, err));
    TRY(merge_metadata(card, fields, arena, err));
    int64_t position = (int64_t)card->position;
    TRY(json_get_integer(fields, "position", JSON_OPTIONAL, 0, INT32_MAX, &position, err));
    card->position = (uint64_t)position;

    if (text_is_blank(card->subject))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a task needs a `subject` that is not blank");
    if (*owner && *card->owner && strcmp(owner, card->owner) != 0)
        return error_set(err, SUBTX_CONFLICT, "owned",
                         "task %" PRIu64 " belongs to %.200s; take another, or first release it "
                         "with an empty owner",
                         card->id, owner);
    return SUBTX_OK;
}

/* Records and JSON */

void card_encode(const struct card *card, struct buffer *record)
{
    encode_number(record, card->id);
    encode_text(record, card->subject);
    encode_text(record, card->description);
    encode_text(record, card->active_form);
    encode_text(record, card->owner);
    encode_text(record, card->metadata);
    encode_number(record, card->status);
    encode_number(record, card->position);
    encode_number(record, card->created_ms);
    encode_number(record, card->updated_ms);
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        encode_number(record, card->links[side].count);
        for (size_t i = 0; i < card->links[side].count; i++)
            encode_number(record, card_linked(card, side, i));
    }
}

bool card_decode(struct bytes record, struct arena *arena, struct card *card)
{
    struct decoder decoder = {.rest = record};
    *card = (struct card){.id = decode_number(&decoder)};
    card->subject = decode_text(&decoder, arena);
    card->description = decode_text(&decoder, arena);
    card->active_form = decode_text(&decoder, arena);
    card->owner = decode_text(&decoder, arena);
    card->metadata = decode_text(&decoder, arena);
    card->status = (enum card_status)decode_at_most(&decoder, CARD_COMPLETED);
    card->position = decode_number(&decoder);
    card->created_ms = decode_number(&decoder);
    card->updated_ms = decode_number(&decoder);
    for (enum link_side side = 0; side < LINK_SIDES; side++)
        for (size_t left = decode_count(&decoder); left > 0; left--)
            card_link(card, side, decode_number(&decoder), arena);
    return decode_finished(&decoder);
}

static void put_id(struct buffer *out, const char *key, uint64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, id);
    json_put_string(out, key, text);
}

void card_put_members(struct buffer *out, const struct card *card, const char *session)
{
    put_id(out, "id", card->id);
    json_put_string(out, "session", session);
    json_put_string(out, "subject", card->subject);
    json_put_string(out, "description", card->description);
    json_put_string(out, "active_form", card->active_form);
    json_put_string(out, "status", card_status_name(card->status));
    json_put_string(out, "owner", *card->owner ? card->owner : NULL);
    json_put_integer(out, "position", (int64_t)card->position);
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        json_open_array(out, side == LINK_BLOCKS ? "blocks" : "blocked_by");
        for (size_t i = 0; i < card->links[side].count; i++)
            put_id(out, NULL, card_linked(card, side, i));
        json_close_array(out);
    }
    json_put_raw(out, "metadata", bytes_of(card->metadata));
    json_put_time(out, "created_at", (int64_t)card->created_ms);
    json_put_time(out, "updated_at", (int64_t)card->updated_ms);
}
