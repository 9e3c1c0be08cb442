#include "engine/workspace/common/source.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/limits.h"
#include "journal/base/path.h"

#include <errno.h>

enum {
    CHUNK_BYTES = 64 << 10,
};

static int cause_of(const struct subtx_error *err)
{
    return err->system_error ? -err->system_error : -EIO;
}

/* NULL where the folder itself is to be asked. */
static const struct difference *difference_at(struct source source, const char *path)
{
    return source.differences ? map_get(&source.differences->by_path, bytes_of(path)) : NULL;
}

int source_list(struct source source, const char *folder, struct arena *arena, struct list *entries)
{
    if (source.view)
        return draft_view_list(source.view, folder, arena, entries);
    const struct difference *difference = difference_at(source, folder);
    if (difference && !difference->is_unlisted) {
        list_add_all(entries, arena, difference->inside);
        return arena->failed ? -ENOMEM : 0;
    }
    AUTO_CLOSE int fd = os_open_beneath(source.fd, folder);
    return fd < 0 ? fd : os_list(fd, arena, entries);
}

int source_stat(struct source source, int parent_fd, const char *path, struct os_info *info)
{
    const struct difference *difference = difference_at(source, path);
    if (!difference)
        return os_stat(parent_fd, path_name(path), info);
    *info = difference->info;
    if (info->changed_ns < difference->made_ns)
        info->changed_ns = difference->made_ns;
    AUTO(buffer_release) struct buffer text = {0};
    if (S_ISLNK(info->mode) && source_read_link(source, path, &text) == 0)
        info->size = text.size;
    return 0;
}

bool source_is_opaque(struct source source, int folder_fd, const char *path)
{
    const struct difference *difference = difference_at(source, path);
    return source.differences ? difference && difference->is_replaced : layer_is_opaque(folder_fd);
}

int source_open(struct source source, const char *path)
{
    struct subtx_error err;
    int fd = -1;
    if (source.view)
        return draft_view_open(source.view, path, &fd, &err) == SUBTX_OK ? fd : cause_of(&err);
    AUTO_CLOSE int parent_fd = layer_open_parent(source.fd, path);
    return parent_fd < 0 ? parent_fd
                         : os_open(parent_fd, path_name(path), O_RDONLY | O_NONBLOCK, 0);
}

int source_read_link(struct source source, const char *path, struct buffer *text)
{
    struct subtx_error err;
    if (source.view)
        return draft_view_read_link(source.view, path, text, &err) == SUBTX_OK ? 0 : cause_of(&err);
    AUTO_CLOSE int parent_fd = layer_open_parent(source.fd, path);
    int rc = parent_fd < 0 ? parent_fd : os_read_link(parent_fd, path_name(path), text);
    if (rc == 0 && source.differences)
        links_to_project(source.differences->ends, text);
    return text->failed ? -ENOMEM : rc;
}

int source_hash(struct source source, const char *path, uint32_t mode, struct hash *hash)
{
    AUTO(buffer_release) struct buffer bytes = {0};
    if (S_ISLNK(mode)) {
        int rc = source_read_link(source, path, &bytes);
        *hash = hash_of(buffer_bytes(&bytes));
        return rc;
    }
    AUTO_CLOSE int fd = source_open(source, path);
    char *chunk = buffer_reserve(&bytes, CHUNK_BYTES);
    if (fd < 0 || !chunk)
        return chunk ? fd : -ENOMEM;
    struct hasher hasher;
    hasher_start(&hasher);
    for (uint64_t offset = 0; offset <= JOURNAL_FILE_LIMIT_BYTES; offset += CHUNK_BYTES) {
        ssize_t size = os_read_at(fd, chunk, CHUNK_BYTES, offset);
        if (size < 0)
            return (int)size;
        hasher_add(&hasher, (struct bytes){chunk, (size_t)size});
        if (size < CHUNK_BYTES) {
            *hash = hasher_finish(&hasher);
            return 0;
        }
    }
    return -EFBIG;
}
