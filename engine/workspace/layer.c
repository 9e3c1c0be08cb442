#include "engine/workspace/layer.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"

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

int layer_copy(int from_fd, int folder_fd, const char *name)
{
    AUTO_CLOSE int fd = os_open(folder_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || ioctl(fd, FICLONE, from_fd) == 0)
        return take_fd(&fd);
    off_t offset = 0;
    for (ssize_t size; (size = sendfile(fd, from_fd, &offset, INT32_MAX)) != 0;)
        if (size < 0 && errno != EINTR)
            return -errno;
    return take_fd(&fd);
}

int layer_open(int folder_fd, const char *name, const struct os_info *info)
{
    mode_t needed = S_ISDIR(info->mode) ? S_IRWXU : S_IRUSR;
    if ((info->mode & needed) != needed && geteuid() != 0)
        fchmodat(folder_fd, name, (info->mode & ALLPERMS) | needed, 0);
    return os_open(folder_fd, name, O_RDONLY | O_NONBLOCK, 0);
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

int layer_dress(int fd, uint32_t mode, uid_t owner, gid_t group)
{
    /* Only root's namespace has other ids than its own. EINVAL means that root lacks that one too.
     */
    if (geteuid() == 0 && fchown(fd, owner, group) != 0 && errno != EINVAL && errno != EPERM)
        return -errno;
    return fchmod(fd, mode & ALLPERMS) == 0 ? 0 : -errno;
}
