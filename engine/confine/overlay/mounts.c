#include "engine/confine/overlay/mounts.h"

#include "engine/confine/process/system.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <string.h>

enum {
    /* Each costs time at every start. Past it, only the sockets that exist by then are masked. */
    SHIELDS_MAX = 64,
};

/* Programs and libraries, which are quicker without an overlay, and the kernel's own folders. */
static const char unshielded[] = "/bin /boot /dev /etc /lib /lib32 /lib64 /libx32 /lost+found "
                                 "/nix /proc /sbin /snap /sys /usr";

struct planner {
    struct reach *reach;
    struct arena *arena;
    const struct list *points;
    const char *run;
    struct list mounts;
    size_t prepared_count;
    size_t shields;
};

static struct mount *mount_around(const struct planner *planner, const char *path)
{
    struct mount *nearest = NULL;
    for (size_t i = 0; i < planner->mounts.count; i++) {
        struct mount *mount = planner->mounts.items[i];
        if (path_within(path, mount->target) &&
            (!nearest || path_within(mount->target, nearest->target)))
            nearest = mount;
    }
    return nearest;
}

static void add(struct planner *planner, struct mount mount)
{
    struct mount *copy = arena_alloc(planner->arena, sizeof *copy);
    if (mount.target && list_add(&planner->mounts, planner->arena, copy))
        *copy = mount;
}

static void add_prepared(struct planner *planner, const char *target, struct prepared prepared)
{
    struct prepared *copy = arena_alloc(planner->arena, sizeof *copy);
    prepared.name = arena_format(planner->arena, "%zu", planner->prepared_count++);
    if (!copy)
        return;
    *copy = prepared;
    add(planner, (struct mount){prepared.text ? "--ro-bind" : "--bind",
                                reach_join(planner->reach, planner->run, prepared.name), target,
                                .prepared = copy});
}

static void add_empty_file(struct planner *planner, const char *path)
{
    add(planner,
        (struct mount){"--ro-bind", reach_join(planner->reach, planner->run, MOUNTS_EMPTY_FILE),
                       .target = path});
}

static bool has_rule(const struct planner *planner, const char *path)
{
    const struct reach_rule *rule = reach_at(planner->reach, path);
    return rule && strcmp(rule->path, path) == 0;
}

/* A socket that is mounted from another system, as in a container, is listed as the file under it.
 */
static bool is_socket(const struct planner *planner, const struct reach_entry *entry)
{
    const char *path = entry->path;
    struct stat info;
    for (size_t i = 0; S_ISREG(entry->type) && i < planner->points->count; i++)
        if (strcmp(planner->points->items[i], path) == 0)
            return stat(path, &info) == 0 && S_ISSOCK(info.st_mode);
    return S_ISSOCK(entry->type);
}

/* Lays overlays on the folders in one that is already in sight, and masks its sockets. */
static void shield_parts(struct planner *planner, const char *folder)
{
    struct list split = {0};
    for (const struct reach_entry *entry = reach_list(planner->reach, folder);
         entry->path && planner->shields < SHIELDS_MAX; entry++) {
        const char *path = entry->path;
        if (reach_is_among(unshielded, path) || has_rule(planner, path))
            continue;
        if (is_socket(planner, entry)) {
            add_empty_file(planner, path);
        } else if (S_ISDIR(entry->type) && system_mount_under(planner->points, path)) {
            list_add(&split, planner->arena, path);
        } else if (S_ISDIR(entry->type) && access(path, X_OK) == 0) {
            planner->shields++;
            add_prepared(planner, path, (struct prepared){.folder = path});
        }
    }
    for (size_t i = 0; i < split.count; i++)
        shield_parts(planner, split.items[i]);
}

static void add_overlay(struct planner *planner, const char *folder, bool is_writable);

/* Makes the folder anew from its entries, so that it can take more. */
static void rebuild(struct planner *planner, const char *folder, bool is_writable)
{
    add(planner, (struct mount){"--tmpfs", .target = folder, .is_sealed = !is_writable});
    for (const struct reach_entry *entry = reach_list(planner->reach, folder); entry->path;
         entry++) {
        const char *path = entry->path;
        AUTO(buffer_release) struct buffer link = {0};
        if (has_rule(planner, path))
            continue;
        if (S_ISLNK(entry->type) && os_read_link(AT_FDCWD, path, &link) == 0)
            add(planner,
                (struct mount){"--symlink", arena_bytes(planner->arena, buffer_bytes(&link)),
                               .target = path});
        else if (S_ISDIR(entry->type))
            add_overlay(planner, path, is_writable);
        else if (S_ISREG(entry->type) && !is_socket(planner, entry))
            add(planner, (struct mount){"--ro-bind-try", path, .target = path});
    }
}

static bool lacks_entry(const struct planner *planner, const char *folder)
{
    for (size_t i = 0; i < planner->reach->rules.count; i++) {
        const struct reach_rule *rule = planner->reach->rules.items[i];
        if (rule->is_missing && bytes_equal(path_parent(bytes_of(rule->path)), bytes_of(folder)))
            return true;
    }
    return false;
}

/* The kernel allows no overlay on a folder that holds a mount point, so that is done in parts. */
static void add_overlay(struct planner *planner, const char *folder, bool is_writable)
{
    if (!system_mount_under(planner->points, folder)) {
        add_prepared(planner, folder,
                     (struct prepared){.folder = folder, .is_writable = is_writable});
    } else if (is_writable || lacks_entry(planner, folder)) {
        rebuild(planner, folder, is_writable);
    } else {
        add(planner, (struct mount){"--ro-bind-try", folder, .target = folder});
        shield_parts(planner, folder);
    }
}

static bool is_tmpfs(const struct mount *mount)
{
    return mount && strcmp(mount->option, "--tmpfs") == 0;
}

/* Bubblewrap cannot make a place for it in what is read-only. */
static void add_missing(struct planner *planner, const char *path)
{
    struct mount *around = mount_around(planner, path);
    if (is_tmpfs(around))
        add(planner, (struct mount){"--tmpfs", .target = path});
    else if (around && around->prepared && !around->prepared->is_writable)
        list_add(&around->prepared->added, planner->arena, path + strlen(around->target) + 1);
}

static void add_rule(struct planner *planner, const struct reach_rule *rule, const char *root)
{
    const char *path = rule->path;
    switch (rule->kind) {
    case REACH_EMPTY:
    case REACH_PRIVATE:
        if (rule->is_missing)
            add_missing(planner, path);
        else if (rule->is_folder)
            add(planner,
                (struct mount){"--tmpfs", .target = path, .is_sealed = rule->kind == REACH_EMPTY});
        else
            add_empty_file(planner, path);
        break;
    case REACH_READ:
    case REACH_THROWAWAY:
        if (rule->is_folder)
            add_overlay(planner, path, rule->kind == REACH_THROWAWAY);
        else
            add(planner, (struct mount){"--ro-bind-try", path, .target = path});
        break;
    case REACH_EXPOSED:
    case REACH_SHARED:
        add(planner, (struct mount){rule->kind == REACH_SHARED ? "--bind" : "--ro-bind", path,
                                    .target = path});
        break;
    case REACH_REPLACED:
        add_prepared(planner, path, (struct prepared){.text = rule->text});
        break;
    case REACH_STAND_IN:
        if (path_within(path, REACH_SHOWN) && !is_tmpfs(mount_around(planner, REACH_SHOWN)))
            add(planner, (struct mount){"--tmpfs", .target = REACH_SHOWN, .is_sealed = true});
        add(planner,
            (struct mount){rule->is_writable ? "--bind" : "--ro-bind", rule->text, .target = path});
        break;
    case REACH_LINK:
        add(planner, (struct mount){"--symlink", rule->text, .target = path});
        break;
    case REACH_PROJECT:
    case REACH_PROJECT_READ:
        add(planner, (struct mount){rule->kind == REACH_PROJECT ? "--bind" : "--ro-bind-try",
                                    arena_format(planner->arena, "%s/" MOUNTS_PROJECT "%s",
                                                 planner->run, path + strlen(root)),
                                    .target = path});
        break;
    }
}

/* Those that are bound by now where there is no overlay. */
static void mask_other_sockets(struct planner *planner)
{
    struct list paths = {0};
    system_sockets(planner->arena, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (reach_is_blank(reach_at(planner->reach, paths.items[i])))
            continue;
        const char *real = reach_resolve(planner->reach, paths.items[i]);
        const struct mount *around = real ? mount_around(planner, real) : NULL;
        const struct reach_rule *rule = reach_at(planner->reach, real);
        bool is_bare = !around || (strcmp(around->option, "--ro-bind-try") == 0 &&
                                   (!rule || rule->kind == REACH_READ));
        struct stat info;
        if (real && is_bare && stat(real, &info) == 0 && S_ISSOCK(info.st_mode))
            add_empty_file(planner, real);
    }
}

/* Outer before inner. Stable, so that of two at one path the later is on top. */
static void sort(struct list *mounts)
{
    for (size_t i = 1; i < mounts->count; i++) {
        struct mount *mount = mounts->items[i];
        size_t at = i;
        for (; at > 0 && strcmp(((struct mount *)mounts->items[at - 1])->target, mount->target) > 0;
             at--)
            mounts->items[at] = mounts->items[at - 1];
        mounts->items[at] = mount;
    }
}

struct list mounts_plan(struct reach *reach, const struct list *points, const char *run,
                        const char *root)
{
    struct planner planner = {reach, reach->arena, points, .run = run};
    add(&planner, (struct mount){"--dev", .target = "/dev"});
    add(&planner, (struct mount){"--proc", .target = "/proc"});
    if (!reach->sockets)
        shield_parts(&planner, "/");
    for (size_t i = 0; i < reach->rules.count; i++)
        add_rule(&planner, reach->rules.items[i], root);
    if (!reach->sockets)
        mask_other_sockets(&planner);
    sort(&planner.mounts);
    return planner.mounts;
}
