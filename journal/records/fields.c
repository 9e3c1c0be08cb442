#include "journal/records/fields.h"

#include <string.h>

void field_text(struct fields *fields, const char **text)
{
    if (fields->arena)
        *text = decode_text(&fields->in, fields->arena);
    else
        encode_text(fields->out, *text);
}

void field_optional(struct fields *fields, const char **text)
{
    field_text(fields, text);
    if (fields->arena && !**text)
        *text = NULL;
}

void field_texts(struct fields *fields, struct list *texts)
{
    for (size_t i = 0, count = field_count(fields, texts->count); i < count; i++) {
        const char *text = fields->arena ? NULL : texts->items[i];
        field_text(fields, &text);
        if (fields->arena)
            list_add(texts, fields->arena, text);
    }
}

void field_hash(struct fields *fields, struct hash *hash)
{
    if (fields->arena)
        *hash = decode_hash(&fields->in);
    else
        encode_hash(fields->out, hash);
}

size_t field_count(struct fields *fields, size_t count)
{
    if (fields->arena)
        return decode_count(&fields->in);
    encode_number(fields->out, count);
    return count;
}

size_t field_tail_start(struct fields *fields)
{
    struct decoder *in = &fields->in;
    if (!fields->arena)
        return fields->out->size;
    in->in_tail = true;
    in->failed |= in->rest.size > 0 && in->rest.data[in->rest.size - 1] == '\0';
    return 0;
}

void field_tail_end(struct fields *fields, size_t start)
{
    while (!fields->arena && fields->out->size > start &&
           fields->out->data[fields->out->size - 1] == '\0')
        buffer_resize(fields->out, fields->out->size - 1);
}

enum subtx_status record_save(struct records *records, const struct record_type *type,
                              struct key key, const void *item, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer record = {0};
    type->list_fields(&(struct fields){.out = &record}, (void *)item);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status record_load(struct records *records, const struct record_type *type,
                              struct key key, struct arena *arena, void *item, bool *found,
                              struct subtx_error *err)
{
    struct fields fields = {.arena = arena};
    TRY(records_get(records, &key, &fields.in.rest, err));
    if (found && !(*found = fields.in.rest.data != NULL))
        return SUBTX_OK;
    memset(item, 0, type->size);
    type->list_fields(&fields, item);
    if (arena->failed)
        return error_memory(err);
    return decode_finished(&fields.in) ? SUBTX_OK : records_damaged(records, type->malformed, err);
}

enum subtx_status record_list(struct records *records, const struct record_type *type,
                              struct scan scan, struct arena *arena, struct list *items,
                              struct subtx_error *err)
{
    scan.keys_only = true;
    while (records_next(records, &scan, err)) {
        void *item = arena_alloc(arena, type->size);
        if (!list_add(items, arena, item))
            return error_memory(err);
        TRY(record_load(records, type, scan.key, arena, item, NULL, err));
    }
    return scan.status;
}
