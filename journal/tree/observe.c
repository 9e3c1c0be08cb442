#include "journal/tree/observe.h"

#include "journal/base/limits.h"
#include "journal/base/path.h"
#include "journal/os/clock.h"
#include "journal/tree/attributes.h"
#include "journal/tree/mounts.h"

#include <errno.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    WRITER_WAITS = 5, /* most writers are gone in a moment */
    WRITER_WAIT_MS = 10,
    LOOK_ATTEMPTS = 8,
};

int observe_content(int fd, const struct sink *sink, struct state *state)
{
    char chunk[CHUNK_BYTES];
    struct hasher hasher;
    hasher_start(&hasher);
    uint64_t size = 0;
    for (ssize_t got = CHUNK_BYTES; got == CHUNK_BYTES;) {
        got = os_read_at(fd, chunk, sizeof chunk, size);
        if (got < 0)
            return (int)got;
        struct bytes bytes = {chunk, (size_t)got};
        size += bytes.size;
        if (size > JOURNAL_FILE_LIMIT_BYTES)
            return -EFBIG;
        hasher_add(&hasher, bytes);
        int rc = sink ? sink->take(sink->context, bytes) : 0;
        if (rc < 0)
            return rc;
    }
    state->size = size;
    state->content = hasher_finish(&hasher);
    return 0;
}

static bool stays_busy(int fd)
{
    for (int wait = 0; os_has_writer(fd); wait++) {
        if (wait == WRITER_WAITS)
            return true;
        clock_sleep_ms(WRITER_WAIT_MS);
    }
    return false;
}

/*
 * On FUSE a lease sees only the writers of one name. When an open file loses that name, as it does
 * when it is put back by link(), libfuse keeps it beside the others under a hidden one. That may
 * have an inode number of its own, so any such file counts that has a link left besides the hidden
 * one.
 */
static int find_hidden_writer(int dir_fd, bool *found)
{
    AUTO(arena_release) struct arena arena = {0};
    struct os_volume volume;
    struct list entries = {0};
    int rc = os_volume(dir_fd, &volume);
    if (rc == 0 && volume.fuse)
        rc = os_list(dir_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && !*found && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        struct os_info info;
        if (!text_starts_with(name, ".fuse_hidden") || os_stat(dir_fd, name, &info) < 0 ||
            info.names == 0)
            continue;
        AUTO_CLOSE int fd = os_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);
        *found = fd >= 0 && stays_busy(fd);
    }
    return rc;
}

int observe_writer(int dir_fd, const char *name, bool *busy)
{
    struct os_info info;
    int rc = os_stat(dir_fd, name, &info);
    if (rc < 0 || !S_ISREG(info.mode))
        return rc;
    AUTO_CLOSE int fd = os_open(dir_fd, name, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd;
    *busy = stays_busy(fd);
    return *busy || info.names < 2 ? 0 : find_hidden_writer(dir_fd, busy);
}

static bool may_own(int dir_fd, const struct os_info *info)
{
    if (os_may_own(info->owner, info->group))
        return true;
    /* A set-group-id folder gives new files its group, whether or not we are in it. */
    struct os_info folder;
    return info->owner == os_user() && os_stat(dir_fd, "", &folder) == 0 &&
           (folder.mode & S_ISGID) && folder.group == info->group;
}

static void describe(int dir_fd, const struct os_info *info, enum kind kind,
                     struct observation *seen)
{
    seen->version.state = (struct state){.kind = kind,
                                         .mode = kind == KIND_LINK ? 0 : info->mode & 07777U,
                                         .owner = info->owner,
                                         .group = info->group};
    seen->names = info->names;
    seen->changed_ns = info->changed_ns;
    seen->is_mount_point = info->is_mount_point;
    seen->replaceable = may_own(dir_fd, info);
}

static int observe_opened(const struct tree *tree, int dir_fd, const char *name,
                          struct capture *capture, struct observation *seen)
{
    AUTO_CLOSE int fd = os_open(dir_fd, name[0] ? name : ".", O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd;
    /* Before reading, so that all that a departed writer wrote is read. */
    seen->busy = stays_busy(fd);
    struct os_info info;
    int rc = os_stat(fd, "", &info);
    if (rc == 0 && S_ISREG(info.mode) && info.names > 1 && !seen->busy)
        rc = find_hidden_writer(dir_fd, &seen->busy);
    if (rc < 0)
        return rc;
    if (!S_ISREG(info.mode) && !S_ISDIR(info.mode))
        return -EAGAIN;
    describe(dir_fd, &info, S_ISREG(info.mode) ? KIND_FILE : KIND_DIRECTORY, seen);

    AUTO(buffer_release) struct buffer unwanted = {0};
    struct buffer *attributes = capture ? &capture->attributes : &unwanted;
    rc = tree_identify(tree, fd, "", &info, &seen->version.identity);
    if (rc == 0)
        rc = attributes_read(fd, attributes);
    if (rc == 0 && attributes->size > 0) {
        seen->version.state.attributes = hash_of(buffer_bytes(attributes));
        seen->replaceable &= attributes_may_apply(buffer_bytes(attributes));
    }
    if (rc < 0 || S_ISDIR(info.mode))
        return rc;
    const struct sink *sink = capture && capture->content.take ? &capture->content : NULL;
    return info.size > JOURNAL_FILE_LIMIT_BYTES ? -EFBIG
                                                : observe_content(fd, sink, &seen->version.state);
}

static int observe_link(const struct tree *tree, int dir_fd, const char *name,
                        const struct os_info *info, struct capture *capture,
                        struct observation *seen)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = os_read_link(dir_fd, name, &text);
    if (rc == 0)
        rc = tree_identify(tree, dir_fd, name, info, &seen->version.identity);
    if (rc < 0)
        return rc == -EINVAL ? -EAGAIN : rc;
    describe(dir_fd, info, KIND_LINK, seen);
    seen->version.state.size = text.size;
    seen->version.state.content = hash_of(buffer_bytes(&text));
    if (capture && capture->content.take)
        return capture->content.take(capture->content.context, buffer_bytes(&text));
    return 0;
}

static int opaque(enum opacity opacity, struct observation *seen)
{
    *seen = (struct observation){.version.state.kind = KIND_OPAQUE, .opacity = opacity};
    return 0;
}

static int observe_once(const struct tree *tree, int dir_fd, const char *name,
                        struct capture *capture, struct observation *seen)
{
    /* The type comes first: opening a device or a FIFO can have effects. */
    struct os_info info;
    int rc = os_stat(dir_fd, name, &info);
    if (rc < 0)
        return rc;
    if (S_ISLNK(info.mode))
        return observe_link(tree, dir_fd, name, &info, capture, seen);
    if (!S_ISREG(info.mode) && !S_ISDIR(info.mode))
        return opaque(OPAQUE_SPECIAL, seen);
    return observe_opened(tree, dir_fd, name, capture, seen);
}

int observe_at(const struct tree *tree, int dir_fd, const char *name, struct capture *capture,
               struct observation *observation)
{
    int rc = -EAGAIN;
    /* These two mean that the name changed hands between two calls, or was leased. */
    for (int attempt = 0; attempt < LOOK_ATTEMPTS && (rc == -EAGAIN || rc == -ELOOP); attempt++) {
        if (attempt > 0)
            clock_sleep_ms(WRITER_WAIT_MS);
        *observation = (struct observation){0};
        rc = observe_once(tree, dir_fd, name, capture, observation);
    }
    if (rc == -ENOENT) {
        *observation = (struct observation){0};
        return 0;
    }
    if (rc == -EACCES || rc == -EFBIG)
        return opaque(rc == -EFBIG ? OPAQUE_TOO_LARGE : OPAQUE_UNREADABLE, observation);
    return rc;
}

enum subtx_status observe_path(const struct tree *tree, const char *path, struct capture *capture,
                               struct observation *observation, struct subtx_error *err)
{
    *observation = (struct observation){0};
    AUTO_CLOSE int parent_fd = tree_open_parent(tree, path);
    int rc = parent_fd;
    if (parent_fd >= 0)
        rc = observe_at(tree, parent_fd, path_name(path), capture, observation);
    else if (os_is_missing(parent_fd))
        rc = 0;
    else if (parent_fd == -EACCES)
        rc = opaque(OPAQUE_UNREADABLE, observation);
    return rc < 0 ? error_io(err, rc, "read", path) : SUBTX_OK;
}

enum subtx_status observation_check_readable(const struct observation *observation,
                                             const char *path, struct subtx_error *err)
{
    if (observation->version.state.kind != KIND_OPAQUE)
        return SUBTX_OK;
    if (observation->opacity == OPAQUE_UNREADABLE)
        return error_io(err, -EACCES, "read", path);
    if (observation->opacity == OPAQUE_TOO_LARGE)
        return error_path(err, SUBTX_LIMIT, "file_too_large", path,
                          "%s is larger than the limit of 1 GiB for one file; handle it by hand",
                          path);
    return error_path(err, SUBTX_INVALID, "special_file", path,
                      "%s is a FIFO, socket or device, which could not be put back; leave it alone",
                      path);
}

enum subtx_status observation_check_unmounted(const struct observation *observation,
                                              const char *path, struct subtx_error *err)
{
    return observation->is_mount_point
               ? mounts_refuse(path, observation->version.state.kind == KIND_DIRECTORY, err)
               : SUBTX_OK;
}

enum subtx_status observation_refuse_busy(const char *path, struct subtx_error *err)
{
    return error_path(err, SUBTX_CONFLICT, "busy", path,
                      "another program has %s open for writing; try again once it has closed it",
                      path);
}

enum subtx_status observation_check_replaceable(const struct observation *observation,
                                                const char *path, struct subtx_error *err)
{
    TRY(observation_check_readable(observation, path, err));
    TRY(observation_check_unmounted(observation, path, err));
    if (observation->busy)
        return observation_refuse_busy(path, err);
    if (observation->version.state.kind != KIND_ABSENT && !observation->replaceable)
        return error_path(err, SUBTX_DENIED, "foreign_owner", path,
                          "%s has an owner, group or attribute that this user could not put back; "
                          "change its ownership, or run as its owner",
                          path);
    return SUBTX_OK;
}
