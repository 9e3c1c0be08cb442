#include "journal/tree/mounts.h"

#include "journal/base/path.h"

static int open_nearest_folder(const struct tree *tree, const char *path)
{
    for (struct bytes above = path_parent(bytes_of(path));; above = path_parent(above)) {
        int fd = tree_open_folder(tree, above);
        if (!os_is_missing(fd) || above.size == 0)
            return fd;
    }
}

static bool stat_nearest_folder(const struct tree *tree, const char *path, struct os_info *info)
{
    AUTO_CLOSE int fd = open_nearest_folder(tree, path);
    return fd >= 0 && os_stat(fd, "", info) == 0;
}

bool mounts_differ(const struct tree *tree, const char *path, const char *other)
{
    /* A bind mount shares its device with the rest, and a subvolume of btrfs its mount. */
    struct os_info one;
    struct os_info two;
    return stat_nearest_folder(tree, path, &one) && stat_nearest_folder(tree, other, &two) &&
           (one.mount != two.mount || one.device != two.device);
}

static struct os_volume volume_of(const struct tree *tree, const char *path)
{
    AUTO_CLOSE int fd = open_nearest_folder(tree, path);
    struct os_volume volume;
    return fd >= 0 && os_volume(fd, &volume) == 0 ? volume : (struct os_volume){0};
}

bool mounts_is_on_overlay(const struct tree *tree, const char *path)
{
    return volume_of(tree, path).overlay;
}

bool mounts_is_read_only(const struct tree *tree, const char *path)
{
    return volume_of(tree, path).read_only;
}

enum subtx_status mounts_refuse(const char *path, bool is_folder, struct subtx_error *err)
{
    if (is_folder)
        return error_path(err, SUBTX_UNSUPPORTED, "mount_point", path,
                          "%s is a mount point, so neither it nor a folder that holds it can be "
                          "removed or moved; change what is in it, or unmount it first",
                          path);
    return error_path(err, SUBTX_UNSUPPORTED, "mount_point", path,
                      "%s is a file that is mounted by itself, so it cannot be swapped, removed or "
                      "moved; mount its folder instead, or change it by hand",
                      path);
}
