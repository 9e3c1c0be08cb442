#include "journal/store/trail.h"

#include "journal/base/codec.h"
#include "journal/os/os.h"
#include "journal/store/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    START_BYTES = 128 << 10,
    END_BYTES = 256 << 10,
    /* The middle goes only from here on, so that the file is seldom written anew. */
    MOST_BYTES = START_BYTES + 2 * END_BYTES,
};

#define TRAIL_FILE ".trail"
#define NEW_TRAIL_FILE ".trail.new"

struct file_name {
    char text[48];
};

static struct file_name file_name(uint64_t number, const char *ending)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "work/%" PRIu64 "%s", number, ending);
    return name;
}

void trail_release(struct trail *trail)
{
    buffer_release(&trail->entries);
}

bool trail_next(struct bytes *entries, struct trail_entry *entry)
{
    struct decoder decoder = {.rest = *entries};
    entry->index = decode_number(&decoder);
    entry->text = decode_bytes(&decoder);
    if (decode_number(&decoder) != hash_short(entry->text, entry->index) || decoder.failed)
        return false;
    *entries = decoder.rest;
    return true;
}

/* Takes the sound start of `entries` in place of what the trail has, if that goes further. */
static void take_if_longer(struct trail *trail, struct bytes entries)
{
    struct bytes rest = entries;
    uint64_t count = 0;
    for (struct trail_entry entry; trail_next(&rest, &entry);)
        count = entry.index + 1;
    if (count <= trail->count)
        return;
    trail->count = count;
    buffer_resize(&trail->entries, 0);
    buffer_append(&trail->entries, entries.data, entries.size - rest.size);
}

static enum subtx_status read_stored(struct trail *trail, struct records *records,
                                     const struct store *store, uint64_t number,
                                     struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_TRAILS, number);
    struct bytes record;
    TRY(records_get(records, &key, &record, err));
    take_if_longer(trail, record);

    AUTO_CLOSE int fd = os_open(store->fd, file_name(number, TRAIL_FILE).text, O_RDONLY, 0);
    AUTO(buffer_release) struct buffer file = {0};
    if (fd >= 0 && os_read_all(fd, MOST_BYTES, &file) >= 0)
        take_if_longer(trail, buffer_bytes(&file));
    return SUBTX_OK;
}

enum subtx_status trail_read(struct trail *trail, struct records *records,
                             const struct store *store, uint64_t number, struct subtx_error *err)
{
    if (!trail->unread)
        return SUBTX_OK;
    TRY(read_stored(trail, records, store, number, err));
    if (trail->origin > 0)
        TRY(read_stored(trail, records, store, trail->origin, err));
    trail->unread = false;
    return SUBTX_OK;
}

static void drop_middle(struct trail *trail)
{
    struct buffer *entries = &trail->entries;
    struct bytes rest = buffer_bytes(entries);
    size_t start = 0;
    for (struct trail_entry entry; rest.size > END_BYTES && trail_next(&rest, &entry);)
        if (entries->size - rest.size <= START_BYTES)
            start = entries->size - rest.size;
    memmove(entries->data + start, rest.data, rest.size);
    buffer_resize(entries, start + rest.size);
    trail->in_file = 0;
}

void trail_add(struct trail *trail, struct bytes text)
{
    uint64_t index = trail->count++;
    encode_number(&trail->entries, index);
    encode_bytes(&trail->entries, text);
    encode_number(&trail->entries, hash_short(text, index));
    if (trail->entries.size > MOST_BYTES)
        drop_middle(trail);
}

void trail_share(struct trail *trail, const struct store *store, uint64_t number)
{
    if (trail->in_file == trail->entries.size)
        return;
    bool anew = trail->in_file == 0;
    struct file_name name = file_name(number, TRAIL_FILE);
    struct file_name new_name = file_name(number, NEW_TRAIL_FILE);
    AUTO_CLOSE int work_fd = anew ? folder_make(store->fd, "work") : -1;
    if (anew && work_fd < 0)
        return;
    AUTO_CLOSE int fd = anew ? os_open(store->fd, new_name.text, O_WRONLY | O_CREAT | O_TRUNC, 0600)
                             : os_open(store->fd, name.text, O_WRONLY | O_APPEND, 0);
    int rc =
        fd < 0 ? fd : os_write_all(fd, bytes_after(buffer_bytes(&trail->entries), trail->in_file));
    if (rc >= 0 && anew)
        rc = os_rename(store->fd, new_name.text, store->fd, name.text, OS_RENAME_REPLACE);
    trail->in_file = rc < 0 ? 0 : trail->entries.size;
}

void trail_remove_file(const struct store *store, uint64_t number)
{
    static const char *const endings[] = {TRAIL_FILE, NEW_TRAIL_FILE};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        int rc = os_unlink(store->fd, file_name(number, endings[i]).text);
        (void)rc;
    }
}

enum subtx_status trail_put(struct trail *trail, struct records *records, const struct store *store,
                            uint64_t number, struct subtx_error *err)
{
    /* No outcome may depend on it, so whatever cannot be read of it is given up. */
    struct subtx_error ignored;
    if (trail_read(trail, records, store, number, &ignored) != SUBTX_OK || trail->entries.size == 0)
        return SUBTX_OK;
    if (trail->entries.size > START_BYTES + END_BYTES)
        drop_middle(trail);
    struct key key = key_numbered(TABLE_TRAILS, number);
    return records_put(records, &key, buffer_bytes(&trail->entries), err);
}
