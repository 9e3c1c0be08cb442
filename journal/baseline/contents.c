#include "journal/baseline/contents.h"

#include "journal/base/limits.h"
#include "journal/base/path.h"
#include "journal/tree/attributes.h"

#include <errno.h>
#include <string.h>

enum {
    SMALL_BYTES = 64 << 10,
    LARGE_BYTES = 1 << 20,
    FEW_FILES = 32, /* reading so many small ones is quicker than reading a large index */
    READ_ATTEMPTS = 3,
    SECOND_NS = 1000000000,
};

struct settling {
    struct comparison *comparison;
    const struct baseline_limits *limits;
    struct buffer content;
    struct bytes folder; /* of the latest file that was read */
    int folder_fd;
    struct subtx_error *err;
};

static void settling_release(struct settling *settling)
{
    buffer_release(&settling->content);
    cleanup_close(&settling->folder_fd);
}

bool comparison_doubts(const struct comparison *comparison, const struct os_info *info)
{
    /* Some file systems count in ones or twos of seconds, and some go by another clock. */
    const struct os_volume *volume = &comparison->tree->volume;
    bool is_coarse = info->changed_ns % SECOND_NS == 0 || volume->network || volume->fuse;
    return info->changed_ns >= comparison->since_ns - (is_coarse ? INT64_C(2) * SECOND_NS : 0);
}

void comparison_read_attributes(struct comparison *comparison, int dir_fd, const char *path,
                                struct entry *entry)
{
    struct arena *arena = comparison->update.arena;
    AUTO_FREE char *absolute = text_format("%s/%s", comparison->tree->path, path);
    if ((!S_ISREG(entry->mode) && !S_ISDIR(entry->mode)) ||
        (absolute && !os_may_have_attributes(absolute)))
        return;
    AUTO(buffer_release) struct buffer attributes = {0};
    AUTO_CLOSE int fd = os_open(dir_fd, entry->name, O_RDONLY | O_NONBLOCK, 0);
    int rc = fd < 0 ? fd : attributes_read(fd, &attributes);
    arena->failed |= rc == -ENOMEM;
    const char *copy = rc == 0 ? arena_buffer(arena, &attributes) : NULL;
    if (copy)
        entry->attributes = (struct bytes){copy, attributes.size};
}

static bool is_untouched(const struct unsettled *file)
{
    return file->old->stamp != 0 && file->old->stamp == file->entry->stamp;
}

static bool may_have_old_content(const struct unsettled *file, enum keeping keeping)
{
    return file->old->keeping == keeping && file->old->size == file->entry->size;
}

static bool was_the_committed(const struct unsettled *file)
{
    return file->is_committed && file->old->keeping == KEPT_IN_GIT &&
           memcmp(&file->old->git.id, &file->committed, sizeof file->committed) == 0;
}

static void keep_in_git(struct unsettled *file)
{
    file->entry->keeping = KEPT_IN_GIT;
    file->entry->git.objects = file->source->objects;
    file->entry->git.id = file->committed;
}

static void keep_as_stored(struct unsettled *file)
{
    file->entry->keeping = KEPT_STORED;
    file->entry->stored = file->old->stored;
}

/* Once the entry says where its contents are. */
static void finish(struct settling *settling, struct unsettled *file, bool same_content)
{
    struct update *update = &settling->comparison->update;
    const struct entry *old = file->old;
    struct entry *entry = file->entry;
    bool is_same = is_untouched(file) || (same_content && entry_same_metadata(old, entry)) ||
                   (entry->mode == 0 && (old->mode == 0 || old->keeping == OMITTED_IGNORED));
    /* Without contents to compare, a doubt would be reported as a change. */
    if (!entry_is_omitted(entry) && comparison_doubts(settling->comparison, &file->info))
        entry->stamp = 0;
    if (!is_same && !file->is_silent)
        list_add(&update->changes, update->arena,
                 change_new(update->arena, file->path, old, entry,
                            entry->mode ? file->info.changed_ns : 0));
    if (entry->keeping != KEPT_STORED || entry->stored.number != old->stored.number ||
        old->keeping != KEPT_STORED)
        tables_retire(update, old);
    if (file->is_last)
        tables_retire(update, entry);
}

/* False if it has to be read. */
static bool settle_unread(struct settling *settling, struct unsettled *file, bool is_one_of_many)
{
    if (file->is_last && is_untouched(file)) {
        finish(settling, file, true);
        return true;
    }
    struct committed *committed = sources_committed(&settling->comparison->sources, file->source);
    const char *path = source_relative(file->source, file->path);
    bool is_large = file->entry->size > LARGE_BYTES;
    file->is_committed = committed && file->entry->size <= JOURNAL_FILE_LIMIT_BYTES &&
                         committed_find(committed, path, &file->committed);
    bool can_compare = is_untouched(file) || !may_have_old_content(file, KEPT_STORED);
    if ((is_untouched(file) && was_the_committed(file)) ||
        (file->is_committed && can_compare && (is_one_of_many || is_large) &&
         committed_is_checked_out(committed, path, &file->info, &file->committed)))
        keep_in_git(file);
    else if (is_untouched(file) && file->old->keeping == KEPT_STORED &&
             (!file->is_committed || is_large))
        keep_as_stored(file);
    else
        return false;
    finish(settling, file, was_the_committed(file));
    return true;
}

/* -EAGAIN if it was not as `file->info` said throughout; that is then brought up to date. */
static int read_once(struct settling *settling, struct unsettled *file, size_t limit)
{
    const char *name = file->entry->name;
    buffer_resize(&settling->content, 0);
    int rc = 0;
    if (S_ISLNK(file->info.mode)) {
        rc = os_read_link(settling->folder_fd, name, &settling->content);
    } else {
        AUTO_CLOSE int fd = os_open(settling->folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
        rc = fd < 0 ? fd : os_read_all(fd, limit, &settling->content);
    }
    struct os_info now;
    int looked = os_stat(settling->folder_fd, name, &now);
    if (looked < 0 || (!S_ISREG(now.mode) && !S_ISLNK(now.mode)))
        return looked < 0 ? looked : -ENOENT;
    if (stamp_of(&now) == stamp_of(&file->info))
        return rc;
    file->info = now;
    *file->entry = entry_of(name, &now);
    comparison_read_attributes(settling->comparison, settling->folder_fd, file->path, file->entry);
    return -EAGAIN;
}

static int read_file(struct settling *settling, struct unsettled *file, size_t limit)
{
    struct bytes folder = path_parent(bytes_of(file->path));
    if (settling->folder_fd < 0 || !bytes_equal(folder, settling->folder)) {
        drop_fd(&settling->folder_fd);
        settling->folder = folder;
        settling->folder_fd = tree_open_folder(settling->comparison->tree, folder);
    }
    int rc = settling->folder_fd < 0 ? settling->folder_fd : -EAGAIN;
    for (int i = 0; rc == -EAGAIN && i < READ_ATTEMPTS; i++)
        rc = read_once(settling, file, limit);
    if (rc == 0)
        file->entry->size = settling->content.size;
    return rc;
}

/* Large files get only half, so that those who come first leave room for source files. */
static bool has_room(const struct settling *settling, const struct unsettled *file)
{
    uint64_t size = file->entry->size;
    uint64_t freed = file->old->keeping == KEPT_STORED ? file->old->size : 0;
    uint64_t room = settling->limits->stored_bytes / (size > LARGE_BYTES ? 2 : 1);
    return size <= freed || settling->comparison->update.header.stored_bytes - freed + size <= room;
}

static bool is_blob(struct settling *settling, const char *folder, const struct object_id *id)
{
    const struct objects *objects = sources_objects(&settling->comparison->sources, folder);
    return objects && objects_is_id_of(objects, id, buffer_bytes(&settling->content));
}

static enum subtx_status keep_what_was_read(struct settling *settling, struct unsettled *file)
{
    const struct entry *old = file->old;
    struct bytes content = buffer_bytes(&settling->content);
    bool same = may_have_old_content(file, KEPT_IN_GIT) && !is_untouched(file) &&
                is_blob(settling, old->git.objects, &old->git.id);
    if (may_have_old_content(file, KEPT_STORED)) {
        struct hash hash = hash_of(content);
        same = hash_equal(&hash, &old->stored.hash);
    }
    if (file->is_committed && is_blob(settling, file->source->objects, &file->committed))
        keep_in_git(file);
    else if (same && old->keeping == KEPT_STORED)
        keep_as_stored(file);
    else if (has_room(settling, file))
        TRY(tables_store(&settling->comparison->update, content, file->entry, settling->err));
    else
        file->entry->keeping = OMITTED_NO_ROOM;
    finish(settling, file, same);
    return SUBTX_OK;
}

static enum subtx_status settle_by_reading(struct settling *settling, struct unsettled *file)
{
    const struct baseline_limits *limits = settling->limits;
    struct entry *entry = file->entry;
    bool is_ignored = false;
    if (entry->size > limits->ignored_bytes)
        TRY(sources_ignore(&settling->comparison->sources, file->path, IGNORE_FILE, &is_ignored,
                           settling->err));
    size_t limit = is_ignored ? limits->ignored_bytes : limits->file_bytes;
    bool is_worth_reading = file->is_committed || has_room(settling, file);
    int rc = entry->size > limit ? -EFBIG
             : is_worth_reading  ? read_file(settling, file, limit)
                                 : -ENOSPC;
    if (rc == 0)
        return keep_what_was_read(settling, file);
    if (rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE)
        return error_io(settling->err, rc, "read", file->path);
    if (os_is_missing(rc))
        *entry = (struct entry){0};
    else
        entry->keeping = rc == -EFBIG    ? OMITTED_TOO_LARGE
                         : rc == -ENOSPC ? OMITTED_NO_ROOM
                         : rc == -EAGAIN ? OMITTED_CHANGING
                                         : OMITTED_UNREADABLE;
    finish(settling, file, false);
    return SUBTX_OK;
}

/* The smallest get the room. Small ones go folder by folder. */
static int compare_sizes(const void *a, const void *b)
{
    const struct unsettled *first = *(struct unsettled *const *)a;
    const struct unsettled *second = *(struct unsettled *const *)b;
    uint64_t one = first->info.size;
    uint64_t other = second->info.size;
    if (one == other || (one <= SMALL_BYTES && other <= SMALL_BYTES))
        return strcmp(first->path, second->path);
    return one < other ? -1 : 1;
}

enum subtx_status contents_settle(struct comparison *comparison, const struct list *files,
                                  const struct baseline_limits *limits, struct subtx_error *err)
{
    AUTO(settling_release)
    struct settling settling = {comparison, limits, .folder_fd = -1, .err = err};
    struct arena *arena = comparison->update.arena;
    struct list to_read = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!settle_unread(&settling, files->items[i], files->count > FEW_FILES))
            list_add(&to_read, arena, files->items[i]);
    list_sort(&to_read, compare_sizes);
    for (size_t i = 0; i < to_read.count; i++)
        TRY(settle_by_reading(&settling, to_read.items[i]));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
