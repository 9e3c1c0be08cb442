#include "journal/tree/hard_links.h"

#include "journal/base/path.h"

#include <errno.h>
#include <string.h>

void hard_links_release(struct hard_links *links)
{
    arena_release(&links->arena);
    *links = (struct hard_links){0};
}

/* A new name or a rename changes the ctime, and so the file is no longer found under its key. */
static struct list *paths_of(struct hard_links *links, const struct os_info *info)
{
    const uint64_t key[] = {info->device, info->inode, info->names, (uint64_t)info->changed_ns};
    return map_ensure(&links->files, &links->arena, (struct bytes){(const char *)key, sizeof key},
                      sizeof(struct list));
}

/* A file that cannot be looked at just now may well be another name of a hidden one. */
static enum subtx_status look(const struct tree *tree, const char *path, struct os_info *info,
                              bool *has_several_names, struct subtx_error *err)
{
    int rc = tree_stat(tree, path, info);
    *has_several_names = rc == 0 && S_ISREG(info->mode) && info->names > 1;
    return os_is_breakdown(rc) ? error_io(err, rc, "look at", path) : SUBTX_OK;
}

static enum subtx_status search(struct hard_links *links, const struct tree *tree,
                                const char *folder, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = tree_list(tree, folder, &arena, &entries);
    if (rc < 0 && rc != -EACCES && !os_is_missing(rc))
        return error_io(err, rc, "look for hard links in", *folder ? folder : ".");
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        if (!path)
            return error_memory(err);
        struct os_info info;
        if (path_in_git(entry->name) || strlen(path) > SUBTX_PATH_MAX)
            continue;
        bool has_several_names = false;
        TRY(S_ISDIR(entry->type) ? search(links, tree, path, err)
                                 : look(tree, path, &info, &has_several_names, err));
        if (has_several_names) {
            struct list *paths = paths_of(links, &info);
            if (!paths || !list_add(paths, &links->arena, arena_text(&links->arena, path)))
                return error_memory(err);
        }
    }
    return SUBTX_OK;
}

enum subtx_status hard_links_of(struct hard_links *links, const struct tree *tree, const char *path,
                                struct list *paths, struct subtx_error *err)
{
    *paths = (struct list){0};
    struct os_info info;
    bool has_several_names = false;
    if (*path)
        TRY(look(tree, path, &info, &has_several_names, err));
    if (!has_several_names)
        return SUBTX_OK;
    const struct list *found = paths_of(links, &info);
    if (!found || found->count == 0) {
        hard_links_release(links);
        enum subtx_status status = search(links, tree, "", err);
        if (status != SUBTX_OK) {
            hard_links_release(links);
            return status;
        }
        found = paths_of(links, &info);
    }
    if (!found)
        return error_memory(err);
    *paths = *found;
    return SUBTX_OK;
}
