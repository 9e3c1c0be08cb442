#include "journal/os/os.h"

#include "journal/os/stops.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#define CALL(expression) checked((long)TEMP_FAILURE_RETRY(expression))

enum {
    READ_CHUNK_BYTES = 64 * 1024,
    REMOVAL_DEPTH = 32,
};

static int checked(long result)
{
    if (result >= 0)
        return (int)result;
    int cause = errno;
    return cause > 0 ? -cause : -EIO;
}

static int at_flags(const char *name)
{
    return AT_SYMLINK_NOFOLLOW | (name[0] ? 0 : AT_EMPTY_PATH);
}

int os_open(int dir_fd, const char *name, int flags, mode_t mode)
{
    return CALL(openat(dir_fd, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY, mode));
}

int os_open_directory(int dir_fd, const char *name)
{
    return os_open(dir_fd, name, O_RDONLY | O_DIRECTORY, 0);
}

static int open_each_component(int dir_fd, const char *path)
{
    int fd = os_open_directory(dir_fd, ".");
    while (fd >= 0 && *path) {
        char name[NAME_MAX + 1];
        size_t length = strcspn(path, "/");
        AUTO_CLOSE int parent = fd;
        if (length >= sizeof name)
            return -ENAMETOOLONG;
        memcpy(name, path, length);
        name[length] = '\0';
        fd = strcmp(name, "..") == 0 ? -EXDEV : os_open_directory(parent, name);
        path += length + (path[length] == '/');
    }
    return fd;
}

static int open_without_links(int dir_fd, const char *path, unsigned flags)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | flags,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return CALL(syscall(SYS_openat2, dir_fd, path, &how, sizeof how));
}

int os_open_file_beneath(int dir_fd, const char *path)
{
    return open_without_links(dir_fd, path, O_NONBLOCK | O_NOCTTY);
}

int os_open_beneath(int dir_fd, const char *path)
{
    int fd = open_without_links(dir_fd, path[0] ? path : ".", O_DIRECTORY);
    /* Old kernels and some seccomp filters lack openat2. */
    if (fd == -ENOSYS || fd == -EPERM || fd == -EAGAIN)
        return open_each_component(dir_fd, path);
    return fd;
}

bool os_is_breakdown(int rc)
{
    return rc == -EIO || rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE;
}

bool os_is_missing(int rc)
{
    return rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP;
}

int os_open_path(const char *path)
{
    return CALL(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int os_real_path(const char *path, char **real)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return checked(-1);
    *real = text_format("%s", resolved);
    return *real ? 0 : -ENOMEM;
}

int os_fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) < 0)
            return checked(-1);
    return 0;
}

int os_close_on_exec(int fd)
{
    return CALL(fcntl(fd, F_SETFD, FD_CLOEXEC));
}

/* A time past the year 2262 wraps around, and is still equal only to itself. */
static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int os_stat(int dir_fd, const char *name, struct os_info *info)
{
    struct statx found;
    /* Otherwise FUSE tells the size of a second ago, and a read stops there. */
    int rc = CALL(statx(dir_fd, name, at_flags(name) | AT_STATX_FORCE_SYNC,
                        STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &found));
    if (rc < 0)
        return rc;
    *info = (struct os_info){
        .mode = found.stx_mode,
        .names = found.stx_nlink,
        .owner = found.stx_uid,
        .group = found.stx_gid,
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .mount = found.stx_mask & STATX_MNT_ID ? found.stx_mnt_id : 0,
        .special_device = makedev(found.stx_rdev_major, found.stx_rdev_minor),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .disk_bytes = found.stx_blocks * 512,
        .modified_ns = (int64_t)nanoseconds(found.stx_mtime),
        .changed_ns = (int64_t)nanoseconds(found.stx_ctime),
        .birth_ns = found.stx_mask & STATX_BTIME ? nanoseconds(found.stx_btime) : 0,
        .is_mount_point = found.stx_attributes & STATX_ATTR_MOUNT_ROOT,
    };
    return 0;
}

int os_file_handle(int dir_fd, const char *name, struct buffer *handle)
{
    alignas(struct file_handle) char storage[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    struct file_handle *found = (struct file_handle *)storage;
    found->handle_bytes = MAX_HANDLE_SZ;
    int mount_id = 0;
    int rc = CALL(name_to_handle_at(dir_fd, name, found, &mount_id, name[0] ? 0 : AT_EMPTY_PATH));
    if (rc < 0)
        return rc;
    buffer_append(handle, found->f_handle, found->handle_bytes);
    return handle->failed ? -ENOMEM : 0;
}

/* Takes in what a call wrote to reserved room. */
static int received(struct buffer *buffer, int size)
{
    buffer_resize(buffer, buffer->size + (size > 0 ? (size_t)size : 0));
    return size < 0 ? size : 0;
}

int os_read_link(int dir_fd, const char *name, struct buffer *text)
{
    char *room = buffer_reserve(text, PATH_MAX);
    return room ? received(text, CALL(readlinkat(dir_fd, name, room, PATH_MAX))) : -ENOMEM;
}

bool os_has_writer(int fd)
{
    /* A writer that arrives during the lease signals us: SIGIO would kill, SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0)
        return false;
    /* That writer's open() waits until the lease is given up. */
    struct stops stops = stops_defer();
    int rc = CALL(fcntl(fd, F_SETLEASE, F_RDLCK));
    if (rc == 0)
        fcntl(fd, F_SETLEASE, F_UNLCK);
    stops_allow(&stops);
    return rc == -EAGAIN;
}

bool os_may_own(uid_t owner, gid_t group)
{
    uid_t user = geteuid();
    return user == 0 || (owner == user && (group == getegid() || group_member(group)));
}

int os_open_bytes(struct bytes content)
{
    AUTO_CLOSE int fd = CALL(memfd_create("subtx", MFD_CLOEXEC));
    int rc = fd < 0 ? fd : os_write_all(fd, content);
    if (rc == 0 && lseek(fd, 0, SEEK_SET) < 0)
        rc = -errno;
    return rc < 0 ? rc : take_fd(&fd);
}

gid_t os_group(void)
{
    return getegid();
}

/* What follows `label` near the top of /proc/PROCESS/status, in `text`; or NULL. */
static const char *find_status(const char *process, const char *label, char *text, size_t size)
{
    snprintf(text, size, "/proc/%s/status", process);
    AUTO_CLOSE int fd = os_open(AT_FDCWD, text, O_RDONLY, 0);
    ssize_t got = fd < 0 ? fd : os_read_at(fd, text, size - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

mode_t os_umask(void)
{
    char text[256];
    const char *mask = find_status("self", "\nUmask:\t", text, sizeof text);
    return mask ? (mode_t)strtoul(mask, NULL, 8) : 022;
}

bool os_is_stopped(int pid)
{
    char process[16];
    char text[256];
    snprintf(process, sizeof process, "%d", pid);
    const char *state = find_status(process, "\nState:\t", text, sizeof text);
    return state && (*state == 'T' || *state == 't');
}

const char *os_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

uid_t os_user(void)
{
    return geteuid();
}

int os_volume(int fd, struct os_volume *volume)
{
    static const uint32_t networks[] = {
        NFS_SUPER_MAGIC,       SMB_SUPER_MAGIC,
        AFS_SUPER_MAGIC,       AFS_FS_MAGIC,
        CODA_SUPER_MAGIC,      V9FS_MAGIC,
        0xFF534D42 /* cifs */, 0xFE534D42 /* smb2 */,
        0x00C36400 /* ceph */, 0x0BD00BD0 /* lustre */,
    };
    struct statfs info;
    int rc = CALL(fstatfs(fd, &info));
    if (rc < 0)
        return rc;
    *volume = (struct os_volume){.overlay = info.f_type == OVERLAYFS_SUPER_MAGIC,
                                 .fuse = info.f_type == FUSE_SUPER_MAGIC,
                                 .read_only = info.f_flags & ST_RDONLY,
                                 .free_bytes = (uint64_t)info.f_bavail * (uint64_t)info.f_bsize};
    for (size_t i = 0; i < COUNT_OF(networks); i++)
        volume->network |= (uint32_t)info.f_type == networks[i];
    return 0;
}

static int add_entry(int dir_fd, const struct dirent64 *found, struct arena *arena,
                     struct list *entries)
{
    if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0)
        return 0;
    mode_t type = DTTOIF((mode_t)found->d_type);
    if (found->d_type == DT_UNKNOWN) {
        struct os_info info;
        int rc = os_stat(dir_fd, found->d_name, &info);
        if (rc < 0)
            return rc == -ENOENT ? 0 : rc;
        type = info.mode & S_IFMT;
    }
    size_t size = strlen(found->d_name) + 1;
    struct os_entry *entry = arena_alloc(arena, sizeof *entry + size);
    if (!entry)
        return -ENOMEM;
    entry->type = type;
    memcpy(entry->name, found->d_name, size);
    return list_add(entries, arena, entry) ? 0 : -ENOMEM;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(struct os_entry *const *)a)->name, (*(struct os_entry *const *)b)->name);
}

int os_list(int dir_fd, struct arena *arena, struct list *entries)
{
    /* A description of its own, so that the caller's keeps its position. */
    AUTO_CLOSE int fd = os_open_directory(dir_fd, ".");
    if (fd < 0)
        return fd;
    alignas(struct dirent64) char chunk[16 * 1024];
    int size = 0;
    while ((size = CALL(getdents64(fd, chunk, sizeof chunk))) > 0)
        for (int at = 0; at < size;) {
            const struct dirent64 *found = (const struct dirent64 *)(chunk + at);
            int rc = add_entry(fd, found, arena, entries);
            if (rc < 0)
                return rc;
            at += found->d_reclen;
        }
    list_sort(entries, compare_entries);
    return size;
}

ssize_t os_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        int got = CALL(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return got;
        if (got == 0)
            break;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

int os_read_all(int fd, size_t limit, struct buffer *content)
{
    for (size_t done = 0; done <= limit;) {
        char *room = buffer_reserve(content, READ_CHUNK_BYTES);
        if (!room)
            return -ENOMEM;
        int got = CALL(read(fd, room, READ_CHUNK_BYTES));
        if (received(content, got) < 0 || got == 0)
            return got;
        done += (size_t)got;
    }
    return -EFBIG;
}

int os_write_all(int fd, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        int put = CALL(write(fd, content.data + done, content.size - done));
        if (put <= 0)
            return put < 0 ? put : -EIO;
        done += (size_t)put;
    }
    return 0;
}

int os_allocate(int fd, uint64_t size)
{
    return -posix_fallocate(fd, 0, (off_t)size);
}

int os_punch_hole(int fd, uint64_t offset, uint64_t size)
{
    return CALL(
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size));
}

void os_start_sync(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

int os_sync(int fd)
{
    return CALL(fsync(fd));
}

int os_set_owner(int dir_fd, const char *name, uid_t owner, gid_t group)
{
    return CALL(fchownat(dir_fd, name, owner, group, at_flags(name)));
}

int os_set_mode(int fd, mode_t mode)
{
    return CALL(fchmod(fd, mode));
}

void os_touch(int dir_fd, const char *name, int64_t modified_ns)
{
    /* Older FUSE programs set both times or neither. */
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW},
                                     {modified_ns / 1000000000, modified_ns % 1000000000}};
    utimensat(dir_fd, name, modified_ns ? times : NULL, AT_SYMLINK_NOFOLLOW);
}

bool os_may_have_attributes(const char *path)
{
    int size = CALL(llistxattr(path, NULL, 0));
    return size != 0 && size != -ENOTSUP;
}

int os_attribute_names(int fd, struct buffer *names)
{
    int size = CALL(flistxattr(fd, NULL, 0));
    if (size <= 0)
        return size == -ENOTSUP ? 0 : size;
    char *room = buffer_reserve(names, XATTR_LIST_MAX);
    return room ? received(names, CALL(flistxattr(fd, room, XATTR_LIST_MAX))) : -ENOMEM;
}

int os_attribute_get(int fd, const char *attribute, struct buffer *value)
{
    char *room = buffer_reserve(value, XATTR_SIZE_MAX);
    return room ? received(value, CALL(fgetxattr(fd, attribute, room, XATTR_SIZE_MAX))) : -ENOMEM;
}

int os_attribute_set(int fd, const char *attribute, struct bytes value)
{
    return CALL(fsetxattr(fd, attribute, value.data, value.size, 0));
}

int os_attribute_remove(int fd, const char *attribute)
{
    return CALL(fremovexattr(fd, attribute));
}

int os_rename(int from_fd, const char *from, int to_fd, const char *to, enum os_rename how)
{
    static const unsigned flags[] = {
        [OS_RENAME_NO_REPLACE] = RENAME_NOREPLACE, [OS_RENAME_EXCHANGE] = RENAME_EXCHANGE};
    return CALL(renameat2(from_fd, from, to_fd, to, flags[how]));
}

bool os_lacks_rename(int rc)
{
    return rc == -EINVAL || rc == -ENOSYS || rc == -EOPNOTSUPP;
}

int os_make_directory(int dir_fd, const char *name, mode_t mode)
{
    return CALL(mkdirat(dir_fd, name, mode));
}

int os_make_link(int dir_fd, const char *name, const char *text)
{
    return CALL(symlinkat(text, dir_fd, name));
}

int os_link(int from_fd, const char *from, int to_fd, const char *to)
{
    return CALL(linkat(from_fd, from, to_fd, to, 0));
}

int os_unlink(int dir_fd, const char *name)
{
    return CALL(unlinkat(dir_fd, name, 0));
}

int os_remove_directory(int dir_fd, const char *name)
{
    return CALL(unlinkat(dir_fd, name, AT_REMOVEDIR));
}

static int empty_folder(int fd, int top_fd, int depth, bool *moved_up);

/* Each level holds a descriptor, so a folder that is too deep moves up to `top_fd` for later. */
static int remove_entry(int dir_fd, const char *name, int top_fd, int depth, bool *moved_up)
{
    int rc = os_unlink(dir_fd, name);
    if (rc != -EISDIR)
        return rc;
    fchmodat(dir_fd, name, S_IRWXU, 0);
    AUTO_CLOSE int fd = os_open_directory(dir_fd, name);
    if (fd < 0)
        return fd;
    if (depth < REMOVAL_DEPTH) {
        rc = empty_folder(fd, top_fd, depth + 1, moved_up);
        return rc < 0 ? rc : os_remove_directory(dir_fd, name);
    }

    struct os_info info;
    rc = os_stat(fd, "", &info);
    if (rc < 0)
        return rc;
    char unique[32];
    snprintf(unique, sizeof unique, "deep-%llu", (unsigned long long)info.inode);
    *moved_up = true;
    return os_rename(dir_fd, name, top_fd, unique, OS_RENAME_REPLACE);
}

static int empty_folder(int fd, int top_fd, int depth, bool *moved_up)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = os_list(fd, &arena, &entries);
    for (size_t i = 0; (rc == 0 || rc == -ENOENT) && i < entries.count; i++)
        rc = remove_entry(fd, ((const struct os_entry *)entries.items[i])->name, top_fd, depth,
                          moved_up);
    return rc == -ENOENT ? 0 : rc;
}

int os_remove_tree(int dir_fd, const char *name)
{
    int rc = os_unlink(dir_fd, name);
    if (rc != -EISDIR)
        return rc == -ENOENT ? 0 : rc;

    fchmodat(dir_fd, name, S_IRWXU, 0);
    AUTO_CLOSE int fd = os_open_directory(dir_fd, name);
    rc = fd < 0 ? fd : 0;
    for (bool again = true; rc == 0 && again;) {
        again = false;
        rc = empty_folder(fd, fd, 0, &again);
    }
    if (rc == 0)
        rc = os_remove_directory(dir_fd, name);
    return rc == -ENOENT ? 0 : rc;
}

static struct flock range(short type, uint64_t start, uint64_t length)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)length};
}

int os_try_lock_range(int fd, uint64_t start, uint64_t length)
{
    struct flock lock = range(F_WRLCK, start, length);
    int rc = CALL(fcntl(fd, F_OFD_SETLK, &lock));
    return rc == -EACCES ? -EAGAIN : rc;
}

int os_try_lock_byte(int fd, uint64_t offset)
{
    return os_try_lock_range(fd, offset, 1);
}

void os_unlock_ranges(int fd)
{
    struct flock all = range(F_UNLCK, 0, 0);
    fcntl(fd, F_OFD_SETLK, &all);
}

int64_t os_locked_length(int fd, uint64_t offset)
{
    struct flock lock = range(F_WRLCK, offset, 1);
    int rc = CALL(fcntl(fd, F_OFD_GETLK, &lock));
    if (rc < 0)
        return rc;
    return lock.l_type == F_UNLCK ? 0 : lock.l_len > 0 ? lock.l_len : INT64_MAX;
}

int os_probe_byte(int fd, uint64_t offset)
{
    int64_t length = os_locked_length(fd, offset);
    return length < 0 ? (int)length : length > 0;
}
