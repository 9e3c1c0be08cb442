#include "journal/tree/tree.h"

#include "journal/base/path.h"
#include "journal/tree/spellings.h"

#include <errno.h>
#include <string.h>

enum subtx_status tree_open(struct tree *tree, const char *path, struct subtx_error *err)
{
    tree->spellings = calloc(1, sizeof *tree->spellings);
    if (!tree->spellings)
        return error_memory(err);
    int rc = os_real_path(path, &tree->path);
    if (rc == 0)
        rc = tree->fd = os_open_path(tree->path);
    if (rc == -ENOENT || rc == -ENOTDIR)
        return error_path(err, SUBTX_INVALID, "no_project", path,
                          "the project root %s is not a folder; name one that exists", path);

    struct os_info info;
    if (rc >= 0)
        rc = os_volume(tree->fd, &tree->volume);
    if (rc == 0)
        rc = os_stat(tree->fd, "", &info);
    if (rc == 0) {
        tree->device = info.device;
        rc = tree_identify(tree, tree->fd, "", &info, &tree->identity);
    }
    return rc < 0 ? error_io(err, rc, "open the project", path) : SUBTX_OK;
}

void tree_close(struct tree *tree)
{
    cleanup_close(&tree->fd);
    free(tree->path);
    if (tree->spellings)
        spellings_release(tree->spellings);
    free(tree->spellings);
    *tree = (struct tree)TREE_CLOSED;
}

int tree_open_folder(const struct tree *tree, struct bytes path)
{
    char text[SUBTX_PATH_MAX + 1];
    if (path.size >= sizeof text)
        return -ENAMETOOLONG;
    if (path.size > 0)
        memcpy(text, path.data, path.size);
    text[path.size] = '\0';
    return os_open_beneath(tree->fd, text);
}

int tree_open_parent(const struct tree *tree, const char *path)
{
    return tree_open_folder(tree, path_parent(bytes_of(path)));
}

int tree_stat(const struct tree *tree, const char *path, struct os_info *info)
{
    AUTO_CLOSE int parent_fd = tree_open_parent(tree, path);
    return parent_fd < 0 ? parent_fd : os_stat(parent_fd, path_name(path), info);
}

int tree_list(const struct tree *tree, const char *path, struct arena *arena, struct list *entries)
{
    AUTO_CLOSE int fd = tree_open_folder(tree, bytes_of(path));
    return fd < 0 ? fd : os_list(fd, arena, entries);
}

int tree_identify(const struct tree *tree, int dir_fd, const char *name, const struct os_info *info,
                  struct identity *identity)
{
    AUTO(buffer_release) struct buffer handle = {0};
    struct os_volume volume = tree->volume;
    int rc = info->device != tree->device && dir_fd != AT_FDCWD ? os_volume(dir_fd, &volume) : 0;
    if (rc < 0)
        return rc;
    /* A handle on FUSE lasts only for as long as the kernel caches the name. */
    rc = volume.overlay || volume.fuse ? -EOPNOTSUPP : os_file_handle(dir_fd, name, &handle);
    if (rc < 0 && rc != -EOPNOTSUPP && rc != -ENOSYS && rc != -EPERM && rc != -EOVERFLOW)
        return rc;

    *identity = (struct identity){.inode = info->inode, .provisional = volume.overlay};
    if (rc == 0)
        identity->handle = hash_short(buffer_bytes(&handle), 0) | 1;
    identity->birth_ns = info->birth_ns;
    return 0;
}
