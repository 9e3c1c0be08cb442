#include "tests/crash/rig/image.h"

#include "journal/base/path.h"
#include "journal/tree/attributes.h"
#include "tests/crash/rig/identity.h"

enum {
    SECTOR_BYTES = 512,
};

/* An inode after the events. */
struct outcome {
    struct list entries; /* struct entry */
    struct list changes; /* the fates of its own events */
    bool freed;          /* so any name that still leads to it is dropped, as fsck would */
    const char *path;    /* the first that leads to it */
    bool on_path;
};

struct file {
    const char *path;
    const struct inode *inode;
    struct metadata_copy metadata;
    struct buffer content;
    uint64_t size;
    const char *earlier_path; /* if a torn move gave it two */
};

struct replay {
    struct image *image;
    const uint64_t *fates;
    struct outcome *outcomes; /* by inode */
};

static void set_entry(struct replay *replay, const struct entry *entry)
{
    struct list *entries = &replay->outcomes[entry->folder->index].entries;
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(((const struct entry *)entries->items[i])->name, entry->name) == 0) {
            entries->items[i] = (void *)entry;
            return;
        }
    list_add(entries, &replay->image->arena, entry);
}

static void write_range(struct file *file, size_t offset, const char *data, size_t size)
{
    struct buffer *content = &file->content;
    if (offset + size > content->size) {
        size_t more = offset + size - content->size;
        char *room = buffer_reserve(content, more);
        assert_non_null(room);
        memset(room, 0, more);
        buffer_resize(content, offset + size);
    }
    memcpy(content->data + offset, data, size);
    if (offset + size > file->size)
        file->size = offset + size;
}

/* Each sector arrives whole or not at all, and the new size may come without them. */
static void write_torn(struct file *file, const struct event *event, uint64_t seed)
{
    struct random random = {seed};
    size_t end = event->offset + event->data.size;
    for (size_t at = event->offset; at < end;) {
        size_t boundary = (at / SECTOR_BYTES + 1) * SECTOR_BYTES;
        size_t size = (boundary < end ? boundary : end) - at;
        if (random_one_in(&random, 2))
            write_range(file, at, event->data.data + (at - event->offset), size);
        at += size;
    }
    if (end > file->size && random_one_in(&random, 2))
        file->size = end;
}

static void apply(struct file *file, const struct event *event, uint64_t fate)
{
    if (event->kind == EVENT_METADATA) {
        file->metadata = event->metadata;
    } else if (event->kind == EVENT_SIZE) {
        file->size = event->offset;
        if (file->content.size > file->size)
            buffer_resize(&file->content, file->size);
    } else if (fate == FATE_KEPT) {
        write_range(file, event->offset, event->data.data, event->data.size);
    } else {
        write_torn(file, event, fate);
    }
}

/* Several times as quick as hash_short(). A collision can only leave a disk out. */
static uint64_t digest_content(struct bytes content, uint64_t digest)
{
    for (uint64_t word; content.size >= sizeof word; content.size -= sizeof word) {
        memcpy(&word, content.data, sizeof word);
        content.data += sizeof word;
        digest = (digest ^ word) * 0x9e3779b97f4a7c15U;
        digest ^= digest >> 32;
    }
    return hash_short(content, digest);
}

/* A sum, so that the order of a folder's entries does not count. */
static void add_to_digest(struct image *image, const struct file *file)
{
    uint64_t facts[] = {file->inode->index, file->size, file->metadata.mode, file->metadata.owner,
                        file->metadata.group};
    uint64_t digest = hash_short((struct bytes){(const char *)facts, sizeof facts}, 0);
    digest = hash_short(bytes_of(file->path), digest);
    digest = hash_short(file->metadata.attributes, digest);
    image->digest += digest_content(buffer_bytes(&file->content), digest);
}

static void add_file(struct replay *replay, const struct inode *inode, const char *path)
{
    struct image *image = replay->image;
    struct outcome *outcome = &replay->outcomes[inode->index];
    struct file *file = arena_alloc(&image->arena, sizeof *file);
    assert_true(list_add(&image->files, &image->arena, file));
    *file = (struct file){path, inode, inode->metadata, {0}, inode->size, outcome->path};
    outcome->path = path;
    buffer_append(&file->content, inode->content.data, inode->content.size);
    for (size_t i = 0; i < outcome->changes.count; i++) {
        const uint64_t *fate = outcome->changes.items[i];
        apply(file, image->recording->events.items[fate - replay->fates], *fate);
    }
    add_to_digest(image, file);

    /* With syncs missing, two moves of folders can add up to a loop. */
    outcome->on_path = true;
    for (size_t i = 0; i < outcome->entries.count; i++) {
        const struct entry *entry = outcome->entries.items[i];
        const struct outcome *below = entry->inode ? &replay->outcomes[entry->inode->index] : NULL;
        if (below && !below->freed && !below->on_path)
            add_file(replay, entry->inode, path_join(&image->arena, path, entry->name));
    }
    outcome->on_path = false;
}

struct image image_make(const struct recording *recording, const uint64_t *fates, size_t count)
{
    struct image image = {.recording = recording};
    struct replay replay = {
        &image, fates, arena_alloc(&image.arena, recording->inodes.count * sizeof(struct outcome))};
    assert_non_null(replay.outcomes);
    for (size_t i = 0; i < count; i++) {
        const struct event *event = recording->events.items[i];
        if (fates[i] == FATE_LOST || event->kind >= EVENT_SYNC)
            continue;
        if (event->kind != EVENT_NAMES)
            list_add(&replay.outcomes[event->inode->index].changes, &image.arena, &fates[i]);
        else if (event->inode)
            replay.outcomes[event->inode->index].freed = true;
        /* A torn move sets the new name and leaves the old. */
        size_t first = fates[i] == FATE_KEPT ? 0 : 1;
        for (size_t j = first; j < COUNT_OF(event->entries) && event->entries[j].folder; j++)
            set_entry(&replay, &event->entries[j]);
    }
    add_file(&replay, recording->inodes.items[0], recording->scene->fixture->base);
    assert_false(image.arena.failed);
    return image;
}

void image_release(struct image *image)
{
    for (size_t i = 0; i < image->files.count; i++)
        buffer_release(&((struct file *)image->files.items[i])->content);
    arena_release(&image->arena);
}

static void install(const struct file *file)
{
    const struct metadata_copy *metadata = &file->metadata;
    bool folder = S_ISDIR(metadata->mode);
    if (file->earlier_path && !folder) {
        assert_system(link(file->earlier_path, file->path) == 0);
        return;
    }
    if (S_ISLNK(metadata->mode)) {
        assert_system(symlink(buffer_text(&file->content), file->path) == 0);
        assert_system(lchown(file->path, metadata->owner, metadata->group) == 0);
        return;
    }
    if (folder)
        assert_system(mkdir(file->path, 0700) == 0);
    AUTO_CLOSE int fd = open(file->path, folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL, 0600);
    assert_system(fd >= 0);
    assert_true(os_write_all(fd, buffer_bytes(&file->content)) == 0);
    if (file->size > file->content.size)
        assert_system(ftruncate(fd, (off_t)file->size) == 0);
    assert_system(fchown(fd, metadata->owner, metadata->group) == 0);
    if (metadata->attributes.size > 0)
        assert_true(attributes_apply(fd, metadata->attributes) == 0);
    assert_system(fchmod(fd, metadata->mode & 07777) == 0);
}

static struct file *file_at(const struct image *image, const char *path)
{
    for (size_t i = 0; i < image->files.count; i++)
        if (strcmp(((const struct file *)image->files.items[i])->path, path) == 0)
            return image->files.items[i];
    return NULL;
}

/* Whether what is at its path can become it by a change of contents alone. */
static bool can_be_reused(const struct file *file)
{
    const struct metadata_copy *wanted = &file->metadata;
    struct stat info;
    assert_system(lstat(file->path, &info) == 0);
    return info.st_mode == wanted->mode && info.st_uid == wanted->owner &&
           info.st_gid == wanted->group && wanted->attributes.size == 0 && !file->earlier_path &&
           (S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && info.st_nlink == 1));
}

static void overwrite(const struct file *file)
{
    AUTO_CLOSE int fd = open(file->path, O_WRONLY | O_CLOEXEC);
    assert_system(fd >= 0 && ftruncate(fd, (off_t)file->content.size) == 0);
    assert_true(os_write_all(fd, buffer_bytes(&file->content)) == 0);
    if (file->size > file->content.size)
        assert_system(ftruncate(fd, (off_t)file->size) == 0);
}

/*
 * Turns what is at a path in the store into the image's, or else removes it. That is quicker than
 * making all afresh. The project is, since its files are known by their inodes.
 */
static void reuse(const struct image *image, const char *path, struct arena *arena,
                  struct map *reused)
{
    const struct file *file = file_at(image, path);
    if (!file || !can_be_reused(file)) {
        remove_tree(path);
        return;
    }
    assert_true(map_put(reused, arena, bytes_of(path), file));
    if (S_ISREG(file->metadata.mode)) {
        overwrite(file);
        return;
    }
    AUTO_CLOSE int fd = os_open_path(path);
    struct list entries = {0};
    assert_true(os_list(fd, arena, &entries) == 0);
    for (size_t i = 0; i < entries.count; i++)
        reuse(image, path_join(arena, path, ((const struct os_entry *)entries.items[i])->name),
              arena, reused);
}

void image_install(const struct image *image)
{
    const struct fixture *fixture = image->recording->scene->fixture;
    AUTO(arena_release) struct arena arena = {0};
    struct map reused = {0};
    scene_clear_project();
    if (file_exists(fixture->home))
        reuse(image, fixture->home, &arena, &reused);
    /* The base and the project's own folder stay, and so need no alias. */
    for (size_t i = 1; i < image->files.count; i++) {
        const struct file *file = image->files.items[i];
        if (strcmp(file->path, fixture->root) == 0 || map_get(&reused, bytes_of(file->path)))
            continue;
        install(file);
        if (path_within(file->path, fixture->root))
            identity_assign(file->path, &file->inode->identity);
    }
}
