#include "tests/crash/rig/recording.h"

#include "journal/base/path.h"
#include "journal/tree/attributes.h"
#include "tests/crash/rig/identity.h"
#include "tests/crash/rig/site.h"

#include <limits.h>
#include <sys/syscall.h>

static struct event *add_event(struct recording *recording, enum event_kind kind,
                               const struct inode *inode)
{
    struct event *event = arena_alloc(&recording->arena, sizeof *event);
    assert_true(list_add(&recording->events, &recording->arena, event));
    *event = (struct event){.kind = kind,
                            .inode = inode,
                            .reported = recording->reported,
                            .flushed = recording->flushed};
    return event;
}

static struct bytes keep(struct recording *recording, const struct buffer *buffer)
{
    return (struct bytes){arena_bytes(&recording->arena, buffer_bytes(buffer)), buffer->size};
}

static struct metadata_copy read_metadata(struct recording *recording, int fd)
{
    struct stat info;
    AUTO(buffer_release) struct buffer attributes = {0};
    assert_system(fstat(fd, &info) == 0);
    assert_true(attributes_read(fd, &attributes) == 0);
    return (struct metadata_copy){info.st_mode, info.st_uid, info.st_gid,
                                  keep(recording, &attributes)};
}

static struct bytes number_key(const struct stat *info, uint64_t key[2])
{
    key[0] = info->st_dev;
    key[1] = info->st_ino;
    return (struct bytes){(const char *)key, 2 * sizeof *key};
}

static const struct inode *add_inode(struct recording *recording, const char *path)
{
    struct stat info;
    assert_system(lstat(path, &info) == 0);
    struct inode *inode = arena_alloc(&recording->arena, sizeof *inode);
    assert_true(list_add(&recording->inodes, &recording->arena, inode));
    *inode = (struct inode){.index = recording->inodes.count - 1,
                            .identity = identity_at(AT_FDCWD, path),
                            .metadata = {info.st_mode, info.st_uid, info.st_gid, {0}},
                            .size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0};
    uint64_t key[2];
    assert_true(map_put(&recording->by_number, &recording->arena, number_key(&info, key), inode));

    AUTO(buffer_release) struct buffer content = {0};
    AUTO_CLOSE int fd = os_open(AT_FDCWD, path, O_RDONLY, 0);
    if (S_ISLNK(info.st_mode))
        assert_true(os_read_link(AT_FDCWD, path, &content) == 0);
    else
        inode->metadata = read_metadata(recording, fd);
    if (inode->size > 0 && lseek(fd, 0, SEEK_DATA) >= 0)
        content = read_file(path);
    inode->content = keep(recording, &content);
    return inode;
}

/* NULL if there is nothing at the path, or it is not in the project or the store. */
static const struct inode *inode_at(const struct recording *recording, const char *path, int flags)
{
    struct stat info;
    uint64_t key[2];
    return fstatat(AT_FDCWD, path, &info, flags) == 0
               ? map_get(&recording->by_number, number_key(&info, key))
               : NULL;
}

static void scan(struct recording *recording, const struct inode *folder, const char *path)
{
    AUTO_CLOSE int fd = os_open_path(path);
    struct list entries = {0};
    assert_true(os_list(fd, &recording->arena, &entries) == 0);
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *found = entries.items[i];
        const char *below = path_join(&recording->arena, path, found->name);
        if (strcmp(below, recording->scene->fixture->user) == 0)
            continue;
        const struct inode *inode = inode_at(recording, below, AT_SYMLINK_NOFOLLOW);
        if (!inode)
            inode = add_inode(recording, below);
        add_event(recording, EVENT_NAMES, NULL)->entries[0] =
            (struct entry){folder, found->name, inode};
        if (S_ISDIR(found->type))
            scan(recording, inode, below);
    }
}

void recording_start(struct recording *recording, const struct scene *scene, size_t reported)
{
    *recording = (struct recording){
        .scene = scene, .reported = reported, .flushed = scene->progress->flushed};
    scan(recording, add_inode(recording, scene->fixture->base), scene->fixture->base);
    recording->settled = recording->events.count;
}

void recording_release(struct recording *recording)
{
    arena_release(&recording->arena);
}

/* A path by which this process reaches what the tracee named. */
static const char *locate(struct recording *recording, const struct tracee *tracee,
                          struct operand operand)
{
    static const char self[] = "/proc/self/";
    struct arena *arena = &recording->arena;
    char path[PATH_MAX] = "";
    if (operand.path)
        tracee_read(tracee, tracee->call.arguments[operand.path - 1], path, sizeof path - 1);
    if (strncmp(path, self, strlen(self)) == 0)
        return arena_format(arena, "/proc/%d/%s", tracee->pid, path + strlen(self));
    if (path[0] == '/')
        return arena_text(arena, path);
    int fd = operand.fd ? (int)tracee->call.arguments[operand.fd - 1] : AT_FDCWD;
    if (fd == AT_FDCWD)
        return arena_format(arena, "/proc/%d/cwd/%s", tracee->pid, path);
    return arena_format(arena, "/proc/%d/fd/%d%s%s", tracee->pid, fd, path[0] ? "/" : "", path);
}

static void record_names(struct recording *recording, struct tracee *tracee)
{
    const struct call_kind *kind = tracee->call.kind;
    size_t count = kind->operands[1].path ? 2 : 1;
    const char *paths[2];
    for (size_t i = 0; i < count; i++)
        paths[i] = locate(recording, tracee, kind->operands[i]);
    const struct inode *before = inode_at(recording, paths[0], AT_SYMLINK_NOFOLLOW);
    struct stat info;
    bool only_name =
        lstat(paths[count - 1], &info) == 0 && (S_ISDIR(info.st_mode) || info.st_nlink == 1);
    const struct inode *displaced =
        only_name ? inode_at(recording, paths[count - 1], AT_SYMLINK_NOFOLLOW) : NULL;
    if (tracee_perform(tracee) < 0)
        return;
    if (kind->effect == EFFECT_OPEN && before) {
        if (tracee->call.arguments[2] & O_TRUNC)
            add_event(recording, EVENT_SIZE, before);
        return;
    }

    struct event *event = add_event(recording, EVENT_NAMES, NULL);
    /* A link leaves its first name as it is. */
    if (kind->number == SYS_linkat)
        paths[0] = paths[--count];
    for (size_t i = 0; i < count; i++) {
        const char *parent = arena_bytes(&recording->arena, path_parent(bytes_of(paths[i])));
        event->entries[i] =
            (struct entry){inode_at(recording, parent, 0), path_name(paths[i]),
                           before ? inode_at(recording, paths[i], AT_SYMLINK_NOFOLLOW)
                                  : add_inode(recording, paths[i])};
        assert_non_null(event->entries[i].folder);
    }
    if (displaced != event->entries[0].inode && displaced != event->entries[1].inode)
        event->inode = displaced;
}

static void record_write(struct recording *recording, const struct tracee *tracee,
                         const struct inode *inode, int fd, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", tracee->pid, (int)tracee->call.arguments[0]);
    AUTO(buffer_release) struct buffer info = read_file(path);
    char *rest = NULL;
    uint64_t position = strtoull(buffer_text(&info) + strlen("pos:"), &rest, 10);
    unsigned long flags = strtoul(rest + strlen("\nflags:"), NULL, 8);

    struct event *event = add_event(recording, EVENT_WRITE, inode);
    char *data = arena_alloc(&recording->arena, size);
    event->offset =
        tracee->call.kind->effect == EFFECT_WRITE_AT ? tracee->call.arguments[3] : position - size;
    event->data = (struct bytes){data, size};
    assert_int_equal(os_read_at(fd, data, size, event->offset), size);
    if (flags & O_DSYNC)
        add_event(recording, EVENT_SYNC_WRITE, inode)->site = SITE_LMDB_META;
}

static void record_hole(struct recording *recording, const struct call *call,
                        const struct inode *inode, uint64_t file_size)
{
    uint64_t offset = call->arguments[2];
    if (offset >= file_size)
        return;
    size_t size = call->arguments[3] < file_size - offset ? call->arguments[3] : file_size - offset;
    struct event *event = add_event(recording, EVENT_WRITE, inode);
    event->offset = offset;
    event->data = (struct bytes){arena_alloc(&recording->arena, size), size};
}

static void record_change(struct recording *recording, struct tracee *tracee)
{
    enum effect effect = tracee->call.kind->effect;
    const char *path = locate(recording, tracee, tracee->call.kind->operands[0]);
    int64_t result = tracee_perform(tracee);
    /* A descriptor is itself a link in /proc, and only that kind is followed. */
    const struct inode *inode = inode_at(recording, path, AT_SYMLINK_NOFOLLOW);
    if (!inode)
        inode = inode_at(recording, path, 0);
    if (result < 0 || !inode)
        return;
    if (effect == EFFECT_SYNC) {
        add_event(recording, EVENT_SYNC, inode)->site = site_of(tracee);
        return;
    }
    if (effect == EFFECT_SYNC_DATA) {
        add_event(recording, EVENT_SYNC_DATA, inode)->site = SITE_LMDB_PAGES;
        return;
    }

    struct stat info = {0};
    if (S_ISLNK(inode->metadata.mode)) {
        /* A link cannot be synced, so its owner is taken to arrive with its name. */
        assert_system(lstat(path, &info) == 0);
        struct inode *link = recording->inodes.items[inode->index];
        link->metadata.owner = info.st_uid;
        link->metadata.group = info.st_gid;
        return;
    }
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_system(fd >= 0 && fstat(fd, &info) == 0);
    if (tracee->call.kind->number == SYS_fallocate &&
        (tracee->call.arguments[1] & FALLOC_FL_PUNCH_HOLE))
        record_hole(recording, &tracee->call, inode, (uint64_t)info.st_size);
    else if (effect == EFFECT_SIZE)
        add_event(recording, EVENT_SIZE, inode)->offset = (uint64_t)info.st_size;
    else if (effect == EFFECT_METADATA)
        add_event(recording, EVENT_METADATA, inode)->metadata = read_metadata(recording, fd);
    else
        record_write(recording, tracee, inode, fd, (size_t)result);
}

static void note_reports(struct recording *recording)
{
    recording->flushed = recording->scene->progress->flushed;
    if (recording->scene->progress->marked && recording->mark == 0)
        recording->mark = recording->events.count;
    if (recording->scene->progress->ended > recording->reported)
        recording->reported = recording->scene->progress->ended;
}

bool recording_follow(struct recording *recording, struct tracee *tracee, size_t count)
{
    bool stopped = tracee->call.kind || tracee_next(tracee);
    for (; stopped && count > 0; count--) {
        note_reports(recording);
        enum effect effect = tracee->call.kind->effect;
        if (effect == EFFECT_UNKNOWN)
            fail_test("a recording cannot hold %s", tracee->call.kind->name);
        if (effect == EFFECT_OPEN || effect == EFFECT_NAMES)
            record_names(recording, tracee);
        else if (effect != EFFECT_TIMES)
            record_change(recording, tracee);
        stopped = tracee_next(tracee);
    }
    note_reports(recording);
    return stopped;
}
