#include "engine/confine/landlock/stand_in.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"
#include "journal/os/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define UNFOLDING ".subtx-unfolding"

static bool has_rule_under(const struct reach *reach, const char *folder)
{
    for (size_t i = 0; i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (path_within(rule->path, folder) && strcmp(rule->path, folder) != 0)
            return true;
    }
    return false;
}

static int link_to(const char *target, int folder_fd, const char *name)
{
    return !target ? -ENOMEM : symlinkat(target, folder_fd, name) == 0 ? 0 : -errno;
}

/* A link would give the real file's size, and libgit2 reads just as much as stat() tells. */
static int write_text(const char *text, int folder_fd, const char *name)
{
    AUTO_CLOSE int fd = os_open(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL, 0400);
    return fd < 0 ? fd : os_write_all(fd, bytes_of(text));
}

static bool is_cache(const struct reach_rule *rule)
{
    return rule && (rule->kind == REACH_THROWAWAY || rule->kind == REACH_PRIVATE);
}

/* The cache or replaced file that a link leads to, as into ~/dotfiles; else the entry itself. */
static const char *follow(struct reach *reach, const struct reach_entry *entry)
{
    const char *real = S_ISLNK(entry->type) ? reach_resolve(reach, entry->path) : NULL;
    const struct reach_rule *rule = reach_at(reach, real);
    if (!real || !rule)
        return entry->path;
    if (rule->kind == REACH_REPLACED)
        return real;
    if (!is_cache(rule) || strcmp(rule->path, real) != 0 ||
        (rule->kind == REACH_PRIVATE && !rule->is_personal))
        return entry->path;
    return real;
}

static int make(struct fence *fence, const char *real, int folder_fd, const char *name,
                bool in_cache);

static int fill(struct fence *fence, const char *real, int fd, bool in_cache)
{
    struct reach *reach = fence->reach;
    int rc = 0;
    for (const struct reach_entry *entry = reach_list(reach, real); rc == 0 && entry->path; entry++)
        rc = make(fence, in_cache ? entry->path : follow(reach, entry), fd, entry->name, in_cache);
    for (size_t i = 0; rc == 0 && i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (rule->is_missing && bytes_equal(path_parent(bytes_of(rule->path)), bytes_of(real)))
            rc = make(fence, rule->path, fd, path_name(rule->path), in_cache);
        rc = rc == -EEXIST ? 0 : rc; /* it has appeared */
    }
    return rc;
}

static int make(struct fence *fence, const char *real, int folder_fd, const char *name,
                bool in_cache)
{
    struct arena *arena = fence->reach->arena;
    const struct reach_rule *rule = reach_at(fence->reach, real);
    if (path_within(real, fence->root))
        return link_to(arena_format(arena, "%s%s", fence->mirror, real + strlen(fence->root)),
                       folder_fd, name);
    bool has_own_rule = rule && strcmp(rule->path, real) == 0;
    if (has_own_rule && !rule->is_folder &&
        (rule->kind == REACH_REPLACED || rule->kind == REACH_EMPTY))
        return write_text(rule->kind == REACH_EMPTY ? "" : rule->text, folder_fd, name);
    bool is_made = has_rule_under(fence->reach, real) ||
                   (has_own_rule && rule->is_folder && (reach_is_blank(rule) || is_cache(rule)));
    if (!is_made || (rule && rule->kind == REACH_SHARED))
        return reach_is_blank(rule) && !has_own_rule ? 0 : link_to(real, folder_fd, name);
    int rc = os_make_directory(folder_fd, name, 0700);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open(folder_fd, name, O_PATH | O_DIRECTORY, 0);
    if (fd < 0)
        return fd;
    if (is_cache(rule) && !in_cache)
        list_add(&fence->writable, arena, file_path_of(arena, fd));
    return fill(fence, real, fd, in_cache || is_cache(rule));
}

int stand_in_make(struct fence *fence, const char *real, int folder_fd, const char *name)
{
    return make(fence, real, folder_fd, name, false);
}

static int make_links(const char *real, int folder_fd)
{
    AUTO(arena_release) struct arena arena = {0};
    struct reach lister = {.arena = &arena};
    int rc = os_make_directory(folder_fd, UNFOLDING, 0700);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open(folder_fd, UNFOLDING, O_PATH | O_DIRECTORY, 0);
    rc = fd < 0 ? fd : 0;
    for (const struct reach_entry *entry = reach_list(&lister, real); rc == 0 && entry->path;
         entry++)
        rc = link_to(entry->path, fd, entry->name);
    return arena.failed ? -ENOMEM : rc;
}

static int make_copy(int path_fd, const struct stat *info, int folder_fd)
{
    AUTO_CLOSE int from_fd = open(fence_link_to(path_fd).path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int fd = from_fd < 0 ? -errno : layer_copy(from_fd, folder_fd, UNFOLDING);
    return fd < 0 ? fd : fchmod(fd, info->st_mode & ACCESSPERMS) == 0 ? 0 : -errno;
}

/* The command may have made the link, so only where it leads counts. */
static void replace_link(const struct fence *fence, int folder_fd, const char *name, mode_t type)
{
    AUTO_CLOSE int fd = openat(folder_fd, name, O_PATH | O_CLOEXEC);
    char real[PATH_MAX];
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || (info.st_mode & S_IFMT) != type ||
        !fence_path_of(fd, real))
        return;
    const struct reach_rule *rule = reach_at(fence->reach, real);
    /* The path of a file that has been replaced ends in " (deleted)", and so misses its rule. */
    struct stat named;
    if (!rule || rule->kind != REACH_THROWAWAY || lstat(real, &named) != 0 ||
        named.st_dev != info.st_dev || named.st_ino != info.st_ino)
        return;
    if ((type == S_IFDIR ? make_links(real, folder_fd) : make_copy(fd, &info, folder_fd)) == 0)
        renameat2(folder_fd, UNFOLDING, folder_fd, name, RENAME_EXCHANGE);
    unlinkat(folder_fd, UNFOLDING, 0);
}

void stand_in_unfold(const struct fence *fence, const char *path, enum stand_in_write write)
{
    if (!path_within(path, fence->private_folder))
        return;
    char names[PATH_MAX];
    snprintf(names, sizeof names, "%s", path + strlen(fence->private_folder));
    AUTO_CLOSE int fd = os_open_path(fence->private_folder);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest), *next; fd >= 0 && name; name = next) {
        next = strtok_r(NULL, "/", &rest);
        struct stat info;
        if (strcmp(name, "..") == 0 || fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            return;
        if (S_ISLNK(info.st_mode) && (next || write != REMOVES_NAME))
            replace_link(fence, fd, name, next || write == MAKES_NAME ? S_IFDIR : S_IFREG);
        AUTO_CLOSE int above_fd = fd;
        fd = os_open(above_fd, name, O_PATH | O_DIRECTORY, 0);
    }
}
