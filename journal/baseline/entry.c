#include "journal/baseline/entry.h"

#include <endian.h>
#include <string.h>

uint64_t stamp_of(const struct os_info *info)
{
    uint64_t fields[] = {info->mode,
                         (uint64_t)info->owner << 32 | info->group,
                         info->inode,
                         info->size,
                         (uint64_t)info->modified_ns,
                         (uint64_t)info->changed_ns};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = htole64(fields[i]);
    return hash_short(BYTES_OF_VALUE(fields), 0) | 1;
}

struct entry entry_of(const char *name, const struct os_info *info)
{
    return (struct entry){.name = name,
                          .stamp = stamp_of(info),
                          .mode = info->mode,
                          .owner = info->owner,
                          .group = info->group,
                          .size = S_ISDIR(info->mode) ? 0 : info->size};
}

enum kind entry_kind(const struct entry *entry)
{
    return S_ISREG(entry->mode)   ? KIND_FILE
           : S_ISLNK(entry->mode) ? KIND_LINK
           : S_ISDIR(entry->mode) ? KIND_DIRECTORY
                                  : KIND_ABSENT;
}

bool entry_is_omitted(const struct entry *entry)
{
    return entry->keeping >= OMITTED_IGNORED;
}

bool entry_same_metadata(const struct entry *a, const struct entry *b)
{
    return a->mode == b->mode && a->owner == b->owner && a->group == b->group &&
           bytes_equal(a->attributes, b->attributes);
}

/* With its NUL, so that it can be used where it lies. */
static void encode_string(struct buffer *record, const char *text)
{
    encode_bytes(record, (struct bytes){text, strlen(text) + 1});
}

static const char *decode_string(struct decoder *record)
{
    struct bytes text = decode_bytes(record);
    record->failed |= text.size == 0 || text.data[text.size - 1] != '\0';
    return record->failed ? "" : text.data;
}

static void decode_exactly(struct decoder *record, void *data, size_t size)
{
    struct bytes field = binary_take(record, size);
    memcpy(data, field.data, field.size);
}

static void encode_stamp(struct buffer *record, uint64_t stamp)
{
    stamp = htole64(stamp);
    buffer_append(record, &stamp, sizeof stamp);
}

static uint64_t decode_stamp(struct decoder *record)
{
    uint64_t stamp = 0;
    decode_exactly(record, &stamp, sizeof stamp);
    return le64toh(stamp);
}

static void encode_details(struct buffer *record, const struct entry *entry)
{
    encode_number(record, entry->mode);
    encode_number(record, entry->owner);
    encode_number(record, entry->group);
    encode_number(record, entry->size);
    encode_bytes(record, entry->attributes);
    encode_number(record, entry->keeping);
    if (entry->keeping == KEPT_STORED) {
        encode_number(record, entry->stored.number);
        encode_hash(record, &entry->stored.hash);
    } else if (entry->keeping == KEPT_IN_GIT) {
        buffer_append(record, entry->git.id.bytes, sizeof entry->git.id.bytes);
    }
}

static void decode_details(struct decoder *record, const char *objects, struct arena *arena,
                           struct entry *entry)
{
    entry->mode = (uint32_t)decode_at_most(record, UINT32_MAX);
    entry->owner = (uint32_t)decode_at_most(record, UINT32_MAX);
    entry->group = (uint32_t)decode_at_most(record, UINT32_MAX);
    entry->size = decode_number(record);
    struct bytes attributes = decode_bytes(record);
    const char *copy = attributes.size > 0 ? arena_bytes(arena, attributes) : NULL;
    entry->attributes = (struct bytes){copy, copy ? attributes.size : 0};
    entry->keeping = (enum keeping)decode_at_most(record, OMITTED_TOO_MANY);
    if (entry->keeping == KEPT_STORED) {
        entry->stored.number = decode_number(record);
        entry->stored.hash = decode_hash(record);
    } else if (entry->keeping == KEPT_IN_GIT) {
        entry->git.objects = objects;
        decode_exactly(record, entry->git.id.bytes, sizeof entry->git.id.bytes);
    }
}

void listing_encode(struct buffer *record, const struct listing *listing)
{
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++)
        count += listing->entries[i].mode != 0;
    encode_string(record, listing->path);
    encode_stamp(record, listing->stamp);
    encode_number(record, listing->git_stamp);
    encode_string(record, listing->objects);
    encode_number(record, count);

    AUTO(buffer_release) struct buffer details = {0};
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        if (entry->mode == 0)
            continue;
        encode_string(record, entry->name);
        encode_stamp(record, entry->stamp);
        buffer_resize(&details, 0);
        encode_details(&details, entry);
        encode_bytes(record, buffer_bytes(&details));
    }
    record->failed |= details.failed;
}

bool listing_decode(struct bytes record, struct listing *listing)
{
    struct decoder decoder = {.rest = record};
    listing->path = decode_string(&decoder);
    listing->stamp = decode_stamp(&decoder);
    listing->git_stamp = decode_number(&decoder);
    listing->objects = decode_string(&decoder);
    listing->count = decode_count(&decoder);
    listing->encoded = decoder.rest;
    return !decoder.failed;
}

const char *listing_take_stamp(struct decoder *encoded, uint64_t *stamp)
{
    const char *name = decode_string(encoded);
    *stamp = decode_stamp(encoded);
    decode_bytes(encoded);
    return name;
}

struct entry *listing_decode_entries(const struct listing *listing, struct arena *arena)
{
    struct entry *entries = arena_alloc(arena, (listing->count + 1) * sizeof *entries);
    const char *objects = arena_text(arena, listing->objects);
    struct decoder encoded = {.rest = listing->encoded};
    for (size_t i = 0; entries && i < listing->count; i++) {
        entries[i].name = arena_text(arena, decode_string(&encoded));
        entries[i].stamp = decode_stamp(&encoded);
        struct decoder details = {.rest = decode_bytes(&encoded)};
        decode_details(&details, objects, arena, &entries[i]);
        encoded.failed |= !decode_finished(&details);
    }
    return decode_finished(&encoded) && !arena->failed ? entries : NULL;
}

struct change *change_new(struct arena *arena, const char *path, const struct entry *before,
                          const struct entry *after, int64_t changed_ns)
{
    struct change *change = path ? arena_alloc(arena, sizeof *change) : NULL;
    if (change)
        *change =
            (struct change){{path, entry_kind(before), entry_kind(after), .changed_ns = changed_ns},
                            *before,
                            *after};
    return change;
}

static void encode_side(struct buffer *record, const struct entry *entry)
{
    encode_text(record, entry->keeping == KEPT_IN_GIT ? entry->git.objects : "");
    encode_stamp(record, entry->stamp);
    encode_details(record, entry);
}

static struct entry decode_side(struct decoder *record, struct arena *arena)
{
    const char *objects = decode_text(record, arena);
    struct entry entry = {.stamp = decode_stamp(record)};
    decode_details(record, objects, arena, &entry);
    return entry;
}

void change_encode(struct buffer *record, const struct change *change)
{
    encode_text(record, change->shown.path);
    encode_number(record, (uint64_t)change->shown.changed_ns);
    encode_side(record, &change->before);
    encode_side(record, &change->after);
}

struct change *change_decode(struct decoder *record, struct arena *arena)
{
    const char *path = decode_text(record, arena);
    int64_t changed_ns = (int64_t)decode_number(record);
    struct entry before = decode_side(record, arena);
    struct entry after = decode_side(record, arena);
    return change_new(arena, path, &before, &after, changed_ns);
}
