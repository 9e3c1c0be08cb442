#include "engine/workspace/common/manifest.h"

#include "journal/base/codec.h"
#include "journal/os/file.h"

#include <errno.h>
#include <string.h>

#define MANIFEST "manifest"
#define UNFINISHED "manifest.new"

enum {
    VERSION = 1,
    LIMIT_BYTES = 1 << 30,
};

void manifest_release(struct manifest *manifest)
{
    arena_release(&manifest->arena);
    *manifest = (struct manifest){0};
}

static void encode_entry(struct buffer *record, const struct manifest_entry *entry)
{
    encode_text(record, entry->name);
    const uint64_t numbers[] = {
        entry->original,    entry->is_doubtful,          entry->mode,
        entry->inode,       (uint64_t)entry->changed_ns, entry->size_or_birth,
        entry->inside.count};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        encode_number(record, numbers[i]);
    for (size_t i = 0; i < entry->inside.count; i++)
        encode_entry(record, entry->inside.items[i]);
}

int manifest_write(int folder_fd, const struct manifest *manifest)
{
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, VERSION);
    encode_text(&record, manifest->conditions);
    encode_entry(&record, &manifest->top);
    int rc =
        record.failed ? -ENOMEM : file_write(folder_fd, UNFINISHED, O_TRUNC, buffer_bytes(&record));
    /* Some file systems write a file out at once if it is renamed over another. */
    if (rc == 0)
        rc = os_remove_tree(folder_fd, MANIFEST);
    return rc < 0 ? rc : os_rename(folder_fd, UNFINISHED, folder_fd, MANIFEST, OS_RENAME_REPLACE);
}

static bool is_name(const char *name)
{
    return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static void decode_entry(struct decoder *decoder, struct arena *arena, int depth,
                         struct manifest_entry *entry)
{
    entry->name = decode_text(decoder, arena);
    entry->original = decode_number(decoder);
    entry->is_doubtful = decode_at_most(decoder, 1);
    entry->mode = (uint32_t)decode_at_most(decoder, UINT16_MAX);
    entry->inode = decode_number(decoder);
    entry->changed_ns = (int64_t)decode_number(decoder);
    entry->size_or_birth = decode_number(decoder);
    size_t count = decode_count(decoder);
    decoder->failed |= count > 0 && depth > MANIFEST_DEPTH_LIMIT;
    for (const char *last = ""; count > 0 && !decoder->failed; count--) {
        struct manifest_entry *inner = arena_alloc(arena, sizeof *inner);
        if (!list_add(&entry->inside, arena, inner))
            return;
        decode_entry(decoder, arena, depth + 1, inner);
        decoder->failed |= !is_name(inner->name) || strcmp(last, inner->name) >= 0;
        last = inner->name;
    }
}

int manifest_read(int folder_fd, struct manifest *manifest)
{
    manifest_release(manifest);
    AUTO(buffer_release) struct buffer record = {0};
    AUTO_CLOSE int fd = os_open(folder_fd, MANIFEST, O_RDONLY, 0);
    int rc = fd < 0 ? fd : os_read_all(fd, LIMIT_BYTES, &record);
    struct decoder decoder = {.rest = buffer_bytes(&record)};
    if (rc < 0 || decode_number(&decoder) != VERSION)
        return rc < 0 ? rc : -EBADMSG;
    manifest->conditions = decode_text(&decoder, &manifest->arena);
    decode_entry(&decoder, &manifest->arena, 0, &manifest->top);
    rc = manifest->arena.failed ? -ENOMEM : decode_finished(&decoder) ? 0 : -EBADMSG;
    if (rc < 0)
        manifest_release(manifest);
    return rc;
}

/* Each step is one to one, so a change of a single field always shows. */
static uint64_t mix(uint64_t stamp, uint64_t field)
{
    stamp = (stamp ^ field) * UINT64_C(0x9e3779b97f4a7c15);
    return stamp ^ (stamp >> 32);
}

uint64_t manifest_stamp(const struct view_entry *original)
{
    const struct os_info *info = &original->info;
    if (S_ISDIR(info->mode))
        return 1;
    uint64_t content = 0;
    memcpy(&content, original->content.bytes, sizeof content);
    const uint64_t fields[] = {content,
                               info->mode,
                               info->owner,
                               info->group,
                               info->inode,
                               info->size,
                               (uint64_t)info->modified_ns,
                               (uint64_t)info->changed_ns};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        stamp = mix(stamp, fields[i]);
    return stamp > 1 ? stamp : stamp + 2;
}

static int compare_name(const void *key, const void *item)
{
    const struct bytes *wanted = key;
    const char *name = (*(const struct manifest_entry *const *)item)->name;
    int order = strncmp(wanted->data, name, wanted->size);
    return order != 0 ? order : -(name[wanted->size] != '\0');
}

const struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    const struct manifest_entry *entry = &manifest->top;
    for (struct bytes rest = bytes_of(path); entry && rest.size > 0;) {
        struct bytes name = bytes_take_until(&rest, '/');
        const struct list *inside = &entry->inside;
        void **found = inside->count > 0 ? bsearch(&name, inside->items, inside->count,
                                                   sizeof *inside->items, compare_name)
                                         : NULL;
        entry = found ? *found : NULL;
    }
    return entry;
}

bool manifest_is_intact(const struct manifest_entry *entry, const struct os_info *info)
{
    return entry && entry->mode != 0 && entry->mode == info->mode && entry->inode == info->inode &&
           entry->changed_ns == info->changed_ns;
}
