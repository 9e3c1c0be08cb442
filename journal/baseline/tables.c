#include "journal/baseline/tables.h"

#include "journal/base/map.h"

enum {
    TABLE_CONTENTS = 'C',
    TABLE_LISTINGS = 'F',
    TABLE_HEADER = 'H',
    TABLE_REPORT = 'R',
    PART_BYTES = 256 << 10, /* LMDB needs a free run of pages for each */
    BATCH_BYTES = 8 << 20,
    WORTH_SHRINKING_BYTES = 8 << 20,
};

void tables_release(struct update *update)
{
    arena_release(&update->unwritten_arena);
}

static struct key listing_key(const char *path)
{
    struct key key = key_of(TABLE_LISTINGS);
    struct hash hash = hash_of(bytes_of(path));
    key_add(&key, BYTES_OF_VALUE(hash));
    return key;
}

enum subtx_status tables_get_header(struct records *records, struct update *update,
                                    struct subtx_error *err)
{
    struct key key = key_of(TABLE_HEADER);
    struct decoder record = {.in_tail = true};
    TRY(records_get(records, &key, &record.rest, err));
    struct baseline_header *header = &update->header;
    header->mark = decode_number(&record);
    header->next_number = decode_number(&record);
    header->stored_bytes = decode_number(&record);
    header->freed_bytes = decode_number(&record);
    header->refused_ms = decode_number(&record);
    return decode_finished(&record) ? SUBTX_OK : records_damaged(records, "a bad header", err);
}

static enum subtx_status put_header(struct records *records, const struct baseline_header *header,
                                    struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, header->mark);
    encode_number(&record, header->next_number);
    encode_number(&record, header->stored_bytes);
    encode_number(&record, header->freed_bytes);
    encode_number(&record, header->refused_ms);
    struct key key = key_of(TABLE_HEADER);
    return records_put_buffer(records, &key, &record, err);
}

enum subtx_status tables_get_listings(struct records *records, struct arena *arena,
                                      struct list *listings, struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_LISTINGS)};
    while (records_next(records, &scan, err)) {
        struct listing *listing = arena_alloc(arena, sizeof *listing);
        if (!list_add(listings, arena, listing))
            return error_memory(err);
        if (!listing_decode(scan.value, listing))
            return records_damaged(records, "a bad listing", err);
    }
    return scan.status;
}

enum subtx_status tables_get_report(struct records *records, struct update *update,
                                    struct list *changes, struct subtx_error *err)
{
    struct arena *arena = update->arena;
    struct key key = key_of(TABLE_REPORT);
    struct decoder record = {.in_tail = true};
    TRY(records_get(records, &key, &record.rest, err));
    for (size_t left = decode_count(&record); left > 0; left--) {
        struct entry *entry = arena_alloc(arena, sizeof *entry);
        if (!list_add(&update->retired, arena, entry))
            return error_memory(err);
        entry->stored.number = decode_number(&record);
        entry->size = decode_number(&record);
    }
    while (changes && record.rest.size > 0 && !record.failed)
        list_add(changes, arena, change_decode(&record, arena));
    if (arena->failed)
        return error_memory(err);
    return record.failed ? records_damaged(records, "a bad report", err) : SUBTX_OK;
}

struct reading {
    const struct entry *entry;
    struct buffer *content;
};

static enum subtx_status read_parts(struct records *records, void *context, struct subtx_error *err)
{
    const struct reading *reading = context;
    struct buffer *content = reading->content;
    size_t start = content->size;
    struct scan scan = {.prefix = key_numbered(TABLE_CONTENTS, reading->entry->stored.number)};
    while (records_next(records, &scan, err))
        buffer_append(content, scan.value.data, scan.value.size);
    TRY(scan.status);
    if (content->failed)
        return error_memory(err);
    struct hash hash = hash_of(bytes_after(buffer_bytes(content), start));
    return hash_equal(&hash, &reading->entry->stored.hash)
               ? SUBTX_OK
               : records_damaged(records, "contents that do not match their hash", err);
}

enum subtx_status tables_read_content(struct database *database, const struct entry *entry,
                                      struct buffer *content, struct subtx_error *err)
{
    return database_read(database, read_parts, &(struct reading){entry, content}, err);
}

/* Those that an update wrote ahead, and never committed. */
static enum subtx_status delete_contents_from(struct records *records, uint64_t number,
                                              struct subtx_error *err)
{
    struct key first = key_numbered(TABLE_CONTENTS, number);
    struct scan scan = {.prefix = key_of(TABLE_CONTENTS), .backwards = true, .keys_only = true};
    while (records_next(records, &scan, err) &&
           key_compare((struct bytes){scan.key.data, scan.key.size}, &first) >= 0)
        TRY(records_delete(records, &scan.key, err));
    return scan.status;
}

static enum subtx_status put_contents(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct update *update = context;
    uint64_t first = update->header.next_number - update->unwritten.count;
    TRY(delete_contents_from(records, first, err));
    for (size_t i = 0; i < update->unwritten.count; i++) {
        struct bytes rest = *(const struct bytes *)update->unwritten.items[i];
        for (uint64_t part = 0; rest.size > 0; part++) {
            struct key key = key_numbered(TABLE_CONTENTS, first + i);
            key_add_number(&key, part);
            size_t size = rest.size < PART_BYTES ? rest.size : PART_BYTES;
            TRY(records_put(records, &key, bytes_take(&rest, size), err));
        }
    }
    return SUBTX_OK;
}

enum subtx_status tables_store(struct update *update, struct bytes content, struct entry *entry,
                               struct subtx_error *err)
{
    struct arena *arena = &update->unwritten_arena;
    struct bytes *copy = arena_alloc(arena, sizeof *copy);
    const char *data = arena_bytes(arena, content);
    if (!data || !list_add(&update->unwritten, arena, copy))
        return error_memory(err);
    *copy = (struct bytes){data, content.size};
    entry->keeping = KEPT_STORED;
    entry->stored.number = update->header.next_number++;
    entry->stored.hash = hash_of(content);
    update->header.stored_bytes += content.size;
    update->unwritten_bytes += content.size;
    if (update->unwritten_bytes < BATCH_BYTES)
        return SUBTX_OK;
    TRY(database_write(update->database, put_contents, update, err));
    arena_release(arena);
    update->unwritten = (struct list){0};
    update->unwritten_bytes = 0;
    return SUBTX_OK;
}

void tables_retire(struct update *update, const struct entry *entry)
{
    if (entry->keeping != KEPT_STORED)
        return;
    update->header.stored_bytes -= entry->size;
    list_add(&update->retired, update->arena, entry);
}

struct commit {
    struct update *update;
    struct list unneeded; /* of the retired */
    struct buffer report;
};

static void commit_release(struct commit *commit)
{
    buffer_release(&commit->report);
}

static void note_need(struct map *needed, struct arena *arena, const struct entry *entry)
{
    if (entry->keeping == KEPT_STORED)
        map_put(needed, arena, BYTES_OF_VALUE(entry->stored.number), entry);
}

static void make_report(struct commit *commit)
{
    struct update *update = commit->update;
    struct map needed = {0};
    for (size_t i = 0; i < update->changes.count; i++) {
        const struct change *change = update->changes.items[i];
        note_need(&needed, update->arena, &change->before);
        note_need(&needed, update->arena, &change->after);
    }
    struct list held = {0};
    for (size_t i = 0; i < update->retired.count; i++) {
        const struct entry *entry = update->retired.items[i];
        bool is_needed = map_get(&needed, BYTES_OF_VALUE(entry->stored.number));
        list_add(is_needed ? &held : &commit->unneeded, update->arena, entry);
        update->header.freed_bytes += is_needed ? 0 : entry->size;
    }
    encode_number(&commit->report, held.count);
    for (size_t i = 0; i < held.count; i++) {
        const struct entry *entry = held.items[i];
        encode_number(&commit->report, entry->stored.number);
        encode_number(&commit->report, entry->size);
    }
    for (size_t i = 0; i < update->changes.count; i++)
        change_encode(&commit->report, update->changes.items[i]);
}

static enum subtx_status put_all(struct records *records, void *context, struct subtx_error *err)
{
    const struct commit *commit = context;
    struct update *update = commit->update;
    TRY(put_contents(records, update, err));
    for (size_t i = 0; i < commit->unneeded.count; i++) {
        const struct entry *entry = commit->unneeded.items[i];
        struct key prefix = key_numbered(TABLE_CONTENTS, entry->stored.number);
        TRY(records_delete_all(records, &prefix, err));
    }
    for (size_t i = 0; i < update->removed.count; i++) {
        struct key key = listing_key(update->removed.items[i]);
        TRY(records_delete(records, &key, err));
    }
    for (size_t i = 0; i < update->listings.count; i++) {
        const struct listing *listing = update->listings.items[i];
        struct key key = listing_key(listing->path);
        AUTO(buffer_release) struct buffer record = {0};
        listing_encode(&record, listing);
        TRY(records_put_buffer(records, &key, &record, err));
    }
    struct key key = key_of(TABLE_REPORT);
    TRY(records_put_buffer(records, &key, &commit->report, err));
    return put_header(records, &update->header, err);
}

enum subtx_status tables_commit(struct update *update, struct subtx_error *err)
{
    AUTO(commit_release) struct commit commit = {.update = update};
    make_report(&commit);
    if (update->arena->failed)
        return error_memory(err);
    struct baseline_header *header = &update->header;
    bool shrinks = header->freed_bytes > WORTH_SHRINKING_BYTES + header->stored_bytes / 2;
    if (shrinks)
        header->freed_bytes = 0;
    TRY(database_write(update->database, put_all, &commit, err));
    return shrinks ? database_shrink(update->database, err) : SUBTX_OK;
}
