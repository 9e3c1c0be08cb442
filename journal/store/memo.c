#include "journal/store/memo.h"

#include "journal/store/schema.h"

#include <string.h>

uint64_t memo_user(const char *name)
{
    return hash_short(bytes_of(name), 0) | MEMO_USERS;
}

static void kept_fields(struct fields *fields, struct kept_version *kept)
{
    bool opaque = kept->version.state.kind == KIND_OPAQUE;
    field_text(fields, &kept->path);
    FIELD_NUMBER(fields, opaque, true);
    if (opaque)
        kept->version.state.kind = KIND_OPAQUE;
    else
        version_fields(fields, &kept->version);
}

static void memo_fields(struct fields *fields, void *item)
{
    struct memo *memo = item;
    field_text(fields, &memo->name);
    field_text(fields, &memo->text);
    FIELD_NUMBER(fields, memo->put_ms, INT64_MAX);
    for (size_t i = 0, count = field_count(fields, memo->kept.count); i < count; i++) {
        if (fields->arena && !list_add(&memo->kept, fields->arena,
                                       arena_alloc(fields->arena, sizeof(struct kept_version))))
            return;
        kept_fields(fields, memo->kept.items[i]);
    }
}

static const struct record_type memo_type = {"a memo is malformed", sizeof(struct memo),
                                             memo_fields};

enum subtx_status memos_get(struct records *records, const char *prefix, struct arena *arena,
                            struct list *memos, struct subtx_error *err)
{
    if (strlen(prefix) > MEMO_NAME_MAX)
        return SUBTX_OK;
    struct scan scan = {.prefix = key_named(TABLE_MEMOS, prefix)};
    return record_list(records, &memo_type, scan, arena, memos, err);
}

struct reading {
    const char *prefix;
    struct arena *arena;
    struct list memos;
};

static enum subtx_status read_memos(struct records *records, void *context, struct subtx_error *err)
{
    struct reading *reading = context;
    reading->memos.count = 0;
    return memos_get(records, reading->prefix, reading->arena, &reading->memos, err);
}

enum subtx_status memos_read(const struct store *store, const char *prefix, struct arena *arena,
                             struct list *memos, struct subtx_error *err)
{
    struct reading reading = {prefix, arena, {0}};
    TRY(database_read(store->database, read_memos, &reading, err));
    list_add_all(memos, arena, reading.memos);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static const struct hash *hash_at(const struct memo *memo, size_t index)
{
    const struct state *state =
        &((const struct kept_version *)memo->kept.items[index / 2])->version.state;
    return index % 2 ? &state->attributes : &state->content;
}

static enum subtx_status use_contents(struct records *records, struct new_blobs *blobs,
                                      const struct memo *memo, struct subtx_error *err)
{
    for (size_t i = 0; i < 2 * memo->kept.count; i++) {
        bool at_hand = false;
        TRY(blob_is_at_hand(records, blobs, hash_at(memo, i), &at_hand, err));
        if (at_hand) /* or else its adoption will be a gap */
            TRY(blob_use_as(records, blobs, memo_user(memo->name), hash_at(memo, i), err));
    }
    return SUBTX_OK;
}

static enum subtx_status replace(struct records *records, const struct memo *memo,
                                 struct arena *arena, struct list *files, struct subtx_error *err)
{
    struct key key = key_named(TABLE_MEMOS, memo->name);
    struct memo old = {0};
    struct map used = {0};
    TRY(record_load(records, &memo_type, key, arena, &old, &(bool){false}, err));
    for (size_t i = 0; i < 2 * memo->kept.count; i++)
        if (!map_put(&used, arena, BYTES_OF_VALUE(*hash_at(memo, i)), memo))
            return error_memory(err);
    for (size_t i = 0; i < 2 * old.kept.count; i++)
        if (!map_get(&used, BYTES_OF_VALUE(*hash_at(&old, i))))
            TRY(blob_release(records, memo_user(memo->name), hash_at(&old, i), arena, files, err));
    return memo->text ? record_save(records, &memo_type, key, memo, err)
                      : records_delete(records, &key, err);
}

enum subtx_status memos_write(struct records *records, struct new_blobs *blobs,
                              const struct list *memos, struct arena *arena, struct list *files,
                              struct subtx_error *err)
{
    for (size_t i = 0; i < memos->count; i++)
        TRY(use_contents(records, blobs, memos->items[i], err));
    for (size_t i = 0; i < memos->count; i++)
        TRY(replace(records, memos->items[i], arena, files, err));
    return SUBTX_OK;
}
