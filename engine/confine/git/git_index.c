#include "engine/confine/git/git_index.h"

#include "engine/confine/git/sha1.h"
#include "journal/base/hash.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    AT_ONCE_BYTES = 16 * 1024, /* some 200 entries, which cost less to copy than to wait for */
    NS_PER_S = 1000 * 1000 * 1000,
    /* From gitformat-index(5). */
    HEADER_BYTES = 12,
    ASSUME_VALID = 0x80, /* in the first byte of an entry's flags */
    EXTENDED = 0x40,
};

/* How an entry starts. All is big-endian. */
struct entry_stat {
    uint32_t changed[2];
    uint32_t modified[2];
    uint32_t device;
    uint32_t inode;
    uint32_t mode;
    uint32_t owner;
    uint32_t group;
    uint32_t size;
};

static struct entry_stat with_stat(struct entry_stat entry, const struct os_info *info)
{
    return (struct entry_stat){
        {htobe32((uint32_t)(info->changed_ns / NS_PER_S)),
         htobe32((uint32_t)(info->changed_ns % NS_PER_S))},
        {htobe32((uint32_t)(info->modified_ns / NS_PER_S)),
         htobe32((uint32_t)(info->modified_ns % NS_PER_S))},
        entry.device, /* which git does not compare */
        htobe32((uint32_t)info->inode),
        entry.mode,
        htobe32(info->owner),
        htobe32(info->group),
        htobe32((uint32_t)info->size),
    };
}

/* As git judges it, which as a rule is built to pass over nanoseconds. */
static bool is_true_of(struct entry_stat entry, const struct os_info *info)
{
    struct entry_stat now = with_stat(entry, info);
    return now.changed[0] == entry.changed[0] && now.modified[0] == entry.modified[0] &&
           now.inode == entry.inode && now.size == entry.size;
}

static void adapt_entry(const struct index_origin *origin, const char *name, char *start,
                        char *flags)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", origin->top, name);
    size_t root_size = strlen(origin->root);
    if (!path_within(path, origin->root) || !path[root_size]) {
        /* The mirror lacks what is beside the project, and git would take it for deleted. */
        *flags = (char)(*flags | (*name ? ASSUME_VALID : 0));
        return;
    }
    const char *clean = path + root_size + 1;
    char mirrored[3 * PATH_MAX];
    snprintf(mirrored, sizeof mirrored, "%s/%s", origin->mirror, clean);
    struct entry_stat entry;
    memcpy(&entry, start, sizeof entry);
    struct os_info real;
    struct os_info copy;
    if (*name && draft_view_stat(transaction_view(origin->transaction), clean, &real) == 0 &&
        is_true_of(entry, &real) && os_stat(AT_FDCWD, mirrored, &copy) == 0 &&
        copy.changed_ns < origin->since_ns && copy.modified_ns == real.modified_ns &&
        copy.size == real.size) {
        entry = with_stat(entry, &copy);
        memcpy(start, &entry, sizeof entry);
    }
}

/* In version 4 a name starts with the number of bytes to take off the end of the one before. */
static size_t take_number(const char **at, const char *end)
{
    size_t number = 0;
    for (; *at < end; number++) {
        unsigned char byte = (unsigned char)*(*at)++;
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80)
            break;
    }
    return number;
}

/* Stops at whatever it does not understand, which costs git only time. */
static void adapt_entries(const struct index_origin *origin, char *data, size_t size,
                          size_t hash_size)
{
    uint32_t header[HEADER_BYTES / sizeof(uint32_t)];
    memcpy(header, data, sizeof header);
    uint32_t version = be32toh(header[1]);
    const char *end = data + size;
    char *start = data + HEADER_BYTES;
    char name[PATH_MAX] = "";
    size_t fixed = sizeof(struct entry_stat) + hash_size;
    for (uint32_t left = version <= 4 ? be32toh(header[2]) : 0; left > 0; left--) {
        if (end - start < (ptrdiff_t)fixed + 4)
            return;
        char *flags = start + fixed;
        const char *at = flags + (*flags & EXTENDED ? 4 : 2);
        size_t kept = version == 4 ? strlen(name) - take_number(&at, end) : 0;
        size_t added = strnlen(at, (size_t)(end - at));
        if (kept > strlen(name) || kept + added >= sizeof name)
            return;
        memcpy(name + kept, at, added);
        name[kept + added] = '\0';
        adapt_entry(origin, name, start, flags);
        size_t used = (size_t)(at - start) + added;
        start += version == 4 ? used + 1 : (used + 8) & ~(size_t)7;
    }
}

/* A shared index is named by its checksum, which therefore stays. Git does not verify it. */
static void adapt(const struct index_origin *origin, struct buffer *index, bool is_shared)
{
    size_t hash_size = origin->is_sha256 ? HASH_BYTES : SHA1_BYTES;
    if (!origin->mirror || index->size < HEADER_BYTES + hash_size)
        return;
    struct bytes body = {index->data, index->size - hash_size};
    adapt_entries(origin, index->data, body.size, hash_size);
    if (!is_shared && origin->is_sha256)
        memcpy(index->data + body.size, hash_of(body).bytes, hash_size);
    else if (!is_shared)
        sha1_of(body, index->data + body.size);
}

static int transfer(const struct index_origin *origin, int real_fd, int fd, bool is_shared)
{
    AUTO(buffer_release) struct buffer index = {0};
    struct stat info;
    int rc = fstat(real_fd, &info) == 0 ? os_read_all(real_fd, INT32_MAX, &index) : -errno;
    if (rc < 0)
        return rc;
    adapt(origin, &index, is_shared);
    rc = os_write_all(fd, buffer_bytes(&index));
    /* Git reads every file that is not older than the index. */
    futimens(fd, (struct timespec[]){info.st_mtim, info.st_mtim});
    return rc;
}

static int copy_shared(const struct index_copy *copy)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int from_fd = os_open_path(copy->origin.folder);
    int rc = from_fd < 0 ? from_fd : os_list(from_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        AUTO_CLOSE int real_fd =
            text_starts_with(name, "sharedindex.") ? os_open(from_fd, name, O_RDONLY, 0) : -1;
        if (real_fd < 0)
            continue;
        AUTO_CLOSE int fd = os_open(copy->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
        rc = fd == -EEXIST ? 0 : fd < 0 ? fd : transfer(&copy->origin, real_fd, fd, true);
    }
    return rc;
}

static void close_all(struct index_copy *copy)
{
    drop_fd(&copy->real_fd);
    drop_fd(&copy->folder_fd);
    drop_fd(&copy->fd);
}

static int fill(struct index_copy *copy)
{
    int rc = copy_shared(copy);
    if (rc == 0)
        rc = transfer(&copy->origin, copy->real_fd, copy->fd, false);
    if (rc < 0 && ftruncate(copy->fd, 0) != 0)
        rc = -errno;
    fcntl(copy->fd, F_SETLEASE, F_UNLCK);
    close_all(copy);
    return rc;
}

int index_copy_begin(struct index_copy *copy, struct index_origin origin, int folder_fd)
{
    *copy = INDEX_COPY_NONE;
    copy->origin = origin;
    AUTO_FREE char *path = text_format("%s/index", origin.folder);
    AUTO_CLOSE int real_fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat info;
    if (real_fd < 0 && errno == ENOENT)
        return 0;
    AUTO_CLOSE int fd = os_open(folder_fd, "index", O_WRONLY | O_CREAT | O_EXCL, 0600);
    /* One that cannot be read is left too short: without any, git would take all for deleted. */
    if (fd < 0 || real_fd < 0 || fstat(real_fd, &info) != 0 || !S_ISREG(info.st_mode))
        return fd < 0 ? fd : 0;
    /* libgit2 asks for the size first. */
    if (ftruncate(fd, info.st_size) != 0 ||
        (copy->folder_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    copy->real_fd = take_fd(&real_fd);
    copy->fd = take_fd(&fd);
    futimens(copy->fd, (struct timespec[]){info.st_mtim, info.st_mtim});
    /* With no owner, nobody gets a signal when the lease is to be given up. */
    bool waits = info.st_size > AT_ONCE_BYTES && fcntl(copy->fd, F_SETSIG, SIGURG) == 0 &&
                 fcntl(copy->fd, F_SETLEASE, F_WRLCK) == 0 && fcntl(copy->fd, F_SETOWN, 0) == 0;
    return waits ? 0 : fill(copy);
}

void index_copy_serve(struct index_copy *copy)
{
    if (copy->fd >= 0 && fcntl(copy->fd, F_GETLEASE) != F_WRLCK)
        fill(copy);
}

void index_copy_end(struct index_copy *copy)
{
    struct os_info made;
    struct os_info there;
    if (copy->fd >= 0 && os_stat(copy->fd, "", &made) == 0 &&
        os_stat(copy->folder_fd, "index", &there) == 0 && made.inode == there.inode)
        unlinkat(copy->folder_fd, "index", 0);
    close_all(copy);
}
