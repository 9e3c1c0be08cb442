#include "engine/workspace/common/layer.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"

enum {
    COPY_CHUNK_BYTES = 8 << 20,
};

bool layer_is_whiteout(const struct os_info *info)
{
    return S_ISCHR(info->mode) && info->special_device == 0;
}

int layer_make_whiteout(int folder_fd, const char *name)
{
    return mknodat(folder_fd, name, S_IFCHR, 0) == 0 ? 0 : -errno;
}

bool layer_is_opaque(int fd)
{
    char value = 0;
    return fgetxattr(fd, OPAQUE, &value, 1) == 1 && value == 'y';
}

int layer_make_opaque(int folder_fd, const char *name)
{
    AUTO_CLOSE int fd = os_open_directory(folder_fd, name);
    return fd < 0 ? fd : os_attribute_set(fd, OPAQUE, bytes_of("y"));
}

void layer_clear_opaque(int fd)
{
    fremovexattr(fd, OPAQUE);
}

bool layer_is_copied_up(int fd)
{
    return fgetxattr(fd, "user.overlay.origin", NULL, 0) >= 0;
}

bool layer_fits(int fd)
{
    struct os_volume volume;
    return os_volume(fd, &volume) == 0 && !volume.overlay && !volume.network &&
           fsetxattr(fd, "user.subtx", "", 0, 0) == 0;
}

int layer_open_parent(int layer_fd, const char *path)
{
    struct bytes above = path_parent(bytes_of(path));
    AUTO_FREE char *parent = text_format("%.*s", (int)above.size, above.data);
    return parent ? os_open_beneath(layer_fd, parent) : -ENOMEM;
}

int layer_stat(int layer_fd, const char *path, struct os_info *info)
{
    AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, path);
    return parent_fd < 0 ? parent_fd : os_stat(parent_fd, path_name(path), info);
}

bool layer_clone(int from_fd, int to_fd)
{
    return ioctl(to_fd, FICLONE, from_fd) == 0;
}

ssize_t layer_copy_more(int from_fd, int to_fd, off_t *offset)
{
    ssize_t size = TEMP_FAILURE_RETRY(sendfile(to_fd, from_fd, offset, COPY_CHUNK_BYTES));
    return size < 0 ? -errno : size;
}

int layer_copy(int from_fd, int folder_fd, const char *name)
{
    AUTO_CLOSE int fd = os_open(folder_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || layer_clone(from_fd, fd))
        return take_fd(&fd);
    off_t offset = 0;
    for (ssize_t size; (size = layer_copy_more(from_fd, fd, &offset)) != 0;)
        if (size < 0)
            return (int)size;
    return take_fd(&fd);
}

int layer_open(int folder_fd, const char *name, const struct os_info *info)
{
    mode_t needed = S_ISDIR(info->mode) ? S_IRWXU : S_IRUSR;
    if ((info->mode & needed) != needed && geteuid() != 0)
        fchmodat(folder_fd, name, (info->mode & ALLPERMS) | needed, 0);
    return os_open(folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
}

bool layer_is_shut(const struct os_info *info)
{
    return (info->mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR) && geteuid() != 0;
}

int layer_open_folder(int parent_fd, const char *name, const struct os_info *info)
{
    return layer_is_shut(info) ? layer_open(parent_fd, name, info)
                               : os_open_directory(parent_fd, name);
}

int layer_remove(int layer_fd, const char *path)
{
    struct os_info info;
    AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, path);
    int rc = parent_fd < 0 ? parent_fd : os_stat(parent_fd, "", &info);
    if (rc < 0)
        return os_is_missing(rc) ? 0 : rc;
    fchmod(parent_fd, (info.mode & ALLPERMS) | S_IRWXU);
    rc = os_remove_tree(parent_fd, path_name(path));
    fchmod(parent_fd, info.mode & ALLPERMS);
    return rc;
}

int layer_renew(int folder_fd, const char *name)
{
    int rc = os_remove_tree(folder_fd, name);
    return rc < 0 ? rc : os_make_directory(folder_fd, name, 0700);
}

int layer_open_new(int folder_fd, const char *name)
{
    int rc = layer_renew(folder_fd, name);
    return rc < 0 ? rc : os_open_directory(folder_fd, name);
}

void layer_strip(int fd)
{
    AUTO(buffer_release) struct buffer names = {0};
    int rc = os_attribute_names(fd, &names);
    for (size_t at = 0; rc >= 0 && at < names.size; at += strlen(names.data + at) + 1)
        fremovexattr(fd, names.data + at);
}

int layer_dress(int fd, uint32_t mode, uid_t owner, gid_t group)
{
    /* Only root's namespace has other ids than its own. EINVAL means that root lacks that one too.
     */
    if (geteuid() == 0 && fchown(fd, owner, group) != 0 && errno != EINVAL && errno != EPERM)
        return -errno;
    return fchmod(fd, mode & ALLPERMS) == 0 ? 0 : -errno;
}

struct drafted_file {
    const char *path;
    int64_t modified_ns;
};

static int compare_ages(const void *a, const void *b)
{
    int64_t x = (*(const struct drafted_file *const *)a)->modified_ns;
    int64_t y = (*(const struct drafted_file *const *)b)->modified_ns;
    return (x > y) - (x < y);
}

int layer_renew_times(int layer_fd, const struct draft_view *view, int64_t now_ns)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list paths = {0};
    struct list drafted = {0};
    draft_view_changes(view, &arena, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct view_entry entry;
        if (draft_view_entry(view, paths.items[i], &arena, &entry) < 0 || !entry.drafted ||
            S_ISDIR(entry.info.mode))
            continue;
        struct drafted_file *file = arena_alloc(&arena, sizeof *file);
        if (list_add(&drafted, &arena, file))
            *file = (struct drafted_file){paths.items[i], entry.info.modified_ns};
    }
    if (arena.failed)
        return -ENOMEM;
    list_sort(&drafted, compare_ages);
    int64_t time_ns = now_ns - (int64_t)drafted.count;
    for (size_t i = 0; i < drafted.count; i++) {
        const struct drafted_file *file = drafted.items[i];
        time_ns += i > 0 && compare_ages(&drafted.items[i - 1], &drafted.items[i]) != 0;
        AUTO_CLOSE int parent_fd = layer_open_parent(layer_fd, file->path);
        if (parent_fd >= 0)
            os_touch(parent_fd, path_name(file->path), time_ns);
        else if (!os_is_missing(parent_fd)) /* as a hidden folder is */
            return parent_fd;
    }
    return 0;
}
