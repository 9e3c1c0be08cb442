#include "engine/workspace/common/differences.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"

#include <errno.h>
#include <string.h>

struct search {
    struct differences *differences;
    struct baseline baseline;
    struct buffer path;
    int depth;
};

void differences_release(struct differences *differences)
{
    arena_release(&differences->arena);
    *differences = (struct differences){.ends = differences->ends};
}

static struct difference *ensure(struct differences *differences, struct bytes path)
{
    return map_ensure(&differences->by_path, &differences->arena, path, sizeof(struct difference));
}

/* What is in a folder is added before the folder is. */
static int add(struct differences *differences, struct difference found)
{
    struct arena *arena = &differences->arena;
    const char *name = path_name(found.path);
    struct difference *difference = ensure(differences, bytes_of(found.path));
    struct difference *parent = ensure(differences, path_parent(bytes_of(found.path)));
    struct os_entry *entry = arena_alloc(arena, sizeof *entry + strlen(name) + 1);
    found.path = arena_text(arena, found.path);
    if (!difference || !parent || !entry || !found.path)
        return -ENOMEM;
    found.inside = difference->inside;
    *difference = found;
    entry->type = found.info.mode & S_IFMT;
    memcpy(entry->name, name, strlen(name) + 1);
    list_add(&parent->inside, arena, entry);
    list_add(&differences->all, arena, difference);
    return arena->failed ? -ENOMEM : 0;
}

static int note(struct search *search, struct difference found)
{
    const struct baseline *baseline = &search->baseline;
    const struct difference *earlier =
        map_get(&baseline->earlier->by_path, buffer_bytes(&search->path));
    const struct os_info *info = &found.info;
    bool is_old = earlier && earlier->info.mode == info->mode &&
                  earlier->info.inode == info->inode &&
                  (S_ISDIR(info->mode) || earlier->info.changed_ns == info->changed_ns);
    found.path = buffer_text(&search->path);
    found.made_ns = is_old ? earlier->made_ns : baseline->since_ns;
    return add(search->differences, found);
}

static int compare_entry(struct search *search, int folder_fd, const char *name,
                         const struct manifest_entry *copy);

/* A folder with the ctime that it had has the names that it had. */
static int compare_inside(struct search *search, int fd, const struct os_info *info,
                          const struct manifest_entry *folder)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list present = {0};
    struct list copies = folder ? folder->inside : (struct list){0};
    int rc = manifest_is_intact(folder, info) ? 0 : os_list(fd, &arena, &present);
    for (size_t i = 0, j = 0; rc == 0 && (i < present.count || j < copies.count);) {
        const struct os_entry *entry = i < present.count ? present.items[i] : NULL;
        const struct manifest_entry *copy = j < copies.count ? copies.items[j] : NULL;
        int order = !entry ? 1 : !copy ? -1 : strcmp(entry->name, copy->name);
        i += order <= 0;
        j += order >= 0;
        if (order < 0)
            rc = compare_entry(search, fd, entry->name, NULL);
        else if (copy && (order == 0 || copy->mode != 0))
            rc = compare_entry(search, fd, copy->name, copy);
    }
    return rc;
}

static int compare_folder(struct search *search, int parent_fd, const char *name,
                          const struct os_info *info, const struct manifest_entry *copy)
{
    bool is_new = !copy || !S_ISDIR(copy->mode);
    struct difference found = {.info = *info, .is_own = is_new || copy->mode != info->mode};
    found.is_replaced =
        !is_new && (copy->inode != info->inode || copy->size_or_birth != info->birth_ns);
    if (is_new && (search->depth >= MANIFEST_DEPTH_LIMIT || search->path.size > SUBTX_PATH_MAX)) {
        found.is_unlisted = true;
        return note(search, found);
    }
    bool is_running = search->baseline.is_running;
    bool is_shut = !is_running && layer_is_shut(info);
    AUTO_CLOSE int fd =
        is_shut ? layer_open(parent_fd, name, info) : os_open_directory(parent_fd, name);
    size_t count = search->differences->all.count;
    search->depth++;
    int rc = fd < 0 ? fd : compare_inside(search, fd, info, is_new ? NULL : copy);
    search->depth--;
    if (is_shut && fd >= 0)
        fchmod(fd, info->mode & ALLPERMS);
    if (rc < 0 && (!is_running || rc == -ENOMEM))
        return rc;
    return found.is_own || found.is_replaced || search->differences->all.count > count
               ? note(search, found)
               : 0;
}

/* While a command runs, and after a kill, a link stands for each of the project's `.git`. */
static bool is_link_to_git(const char *name, const struct os_info *info,
                           const struct manifest_entry *copy)
{
    return copy && S_ISLNK(info->mode) && strcmp(name, ".git") == 0;
}

static int compare_entry(struct search *search, int folder_fd, const char *name,
                         const struct manifest_entry *copy)
{
    struct os_info info;
    int rc = os_stat(folder_fd, name, &info);
    if (rc == -ENOENT && copy && copy->mode != 0)
        info = LAYER_WHITEOUT;
    else if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    else if ((!S_ISDIR(info.mode) && manifest_is_intact(copy, &info)) ||
             is_link_to_git(name, &info, copy))
        return 0;

    size_t size = search->path.size;
    buffer_printf(&search->path, "%s%s", size > 0 ? "/" : "", name);
    if (search->path.failed)
        return -ENOMEM;
    rc = S_ISDIR(info.mode) ? compare_folder(search, folder_fd, name, &info, copy)
                            : note(search, (struct difference){.info = info, .is_own = true});
    buffer_resize(&search->path, size);
    return rc;
}

int differences_find(struct differences *differences, struct baseline baseline)
{
    differences_release(differences);
    struct search search = {differences, .baseline = baseline};
    struct os_info top;
    int rc = ensure(differences, bytes_of("")) ? os_stat(baseline.tree_fd, "", &top) : -ENOMEM;
    if (rc == 0)
        rc = compare_inside(&search, baseline.tree_fd, &top, &baseline.manifest->top);
    buffer_release(&search.path);
    return rc;
}

int differences_select(const struct differences *all,
                       bool (*is_wanted)(const void *context, const struct difference *),
                       const void *context, struct differences *kept)
{
    AUTO(differences_release) struct differences next = {.ends = all->ends};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < all->all.count; i++) {
        struct difference difference = *(const struct difference *)all->all.items[i];
        difference.is_own = difference.is_own && is_wanted(context, &difference);
        if (difference.is_own || map_get(&next.by_path, bytes_of(difference.path)))
            rc = add(&next, difference);
    }
    struct differences old = *kept;
    *kept = next;
    next = old;
    return rc;
}
