#include "journal/git/reftable.h"

#include "journal/git/binary.h"
#include "journal/os/file.h"

#include <sodium.h>
#include <stdint.h>
#include <string.h>

enum {
    HEADER_BYTES = 24, /* version 2 adds four, which name the hash */
    BLOCK_HEADER_BYTES = 4,
    RESTART_BYTES = 3,
};

enum value_type {
    VALUE_DELETED = 0,
    VALUE_ID = 1,
    VALUE_ID_AND_PEELED = 2,
    VALUE_SYMBOLIC = 3,
};

struct lookup {
    struct arena *arena;
    struct bytes name;
    const char *value; /* in the newest table so far that has the name */
    size_t id_size;
    struct decoder block; /* its records; a failure holds for all tables */
};

/* `key` is the name of the record before, with which this one shares a prefix. */
static void take_record(struct lookup *lookup, struct buffer *key)
{
    uint64_t shared = binary_take_varint(&lookup->block);
    uint64_t size_and_type = binary_take_varint(&lookup->block);
    struct bytes suffix = binary_take(&lookup->block, size_and_type >> 3);
    binary_take_varint(&lookup->block); /* when it was updated */
    uint64_t type = size_and_type & 7;
    struct bytes value =
        binary_take(&lookup->block, type == VALUE_SYMBOLIC ? binary_take_varint(&lookup->block)
                                                           : type * lookup->id_size);
    lookup->block.failed |= shared > key->size || type > VALUE_SYMBOLIC;
    if (lookup->block.failed)
        return;
    buffer_resize(key, (size_t)shared);
    buffer_append(key, suffix.data, suffix.size);
    lookup->block.failed |= key->failed;
    if (!bytes_equal(buffer_bytes(key), lookup->name))
        return;

    char hex[2 * SHA256_BYTES + 1];
    if (type == VALUE_DELETED)
        lookup->value = NULL;
    else if (type == VALUE_SYMBOLIC)
        lookup->value = arena_format(lookup->arena, "ref: %.*s", (int)value.size, value.data);
    else
        lookup->value = arena_text(
            lookup->arena,
            sodium_bin2hex(hex, sizeof hex, (const unsigned char *)value.data, lookup->id_size));
}

static void read_table(struct lookup *lookup, struct bytes table)
{
    lookup->block.failed |= table.size < HEADER_BYTES + 8 || memcmp(table.data, "REFT", 4) != 0;
    if (lookup->block.failed)
        return;
    bool names_hash = table.data[4] == 2;
    bool sha256 = names_hash && memcmp(table.data + HEADER_BYTES, "s256", 4) == 0;
    lookup->id_size = sha256 ? SHA256_BYTES : SHA1_BYTES;

    /* The blocks of references come first. The first one's length counts the file's header. */
    size_t start = 0;
    size_t at = HEADER_BYTES + (names_hash ? 4 : 0);
    while (!lookup->block.failed && at + BLOCK_HEADER_BYTES <= table.size &&
           table.data[at] == 'r') {
        size_t end = start + binary_number((struct bytes){table.data + at + 1, 3});
        at += BLOCK_HEADER_BYTES;
        lookup->block.failed = end > table.size || end < at + 2;
        size_t trailer =
            lookup->block.failed
                ? 0
                : 2 + RESTART_BYTES * binary_number((struct bytes){table.data + end - 2, 2});
        lookup->block.failed |= at + trailer > end;
        if (lookup->block.failed)
            return;
        AUTO(buffer_release) struct buffer key = {0};
        lookup->block.rest = (struct bytes){table.data + at, end - trailer - at};
        while (!lookup->block.failed && lookup->block.rest.size > 0)
            take_record(lookup, &key);
        for (at = end; at < table.size && table.data[at] == '\0';)
            at++;
        start = at;
    }
}

const char *reftable_find(struct arena *arena, const char *git_folder, const char *name)
{
    struct lookup lookup = {.arena = arena, .name = bytes_of(name)};
    const char *line =
        file_read(arena, arena_format(arena, "%s/reftable/tables.list", git_folder), 0).data;
    while (line && *line) {
        AUTO(arena_release) struct arena scratch = {0};
        size_t length = strcspn(line, "\n");
        const char *path =
            arena_format(&scratch, "%s/reftable/%.*s", git_folder, (int)length, line);
        read_table(&lookup, file_read(&scratch, path, 0));
        arena->failed |= scratch.failed;
        line += length + strspn(line + length, "\n");
    }
    return lookup.block.failed ? NULL : lookup.value;
}
