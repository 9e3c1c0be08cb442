#include "engine/confine/stand_in.h"

#include "engine/workspace/layer.h"
#include "journal/base/path.h"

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

static int fill(const struct fence *fence, const char *real, int fd)
{
    struct reach *reach = fence->reach;
    int rc = 0;
    for (const struct reach_entry *entry = reach_list(reach, real); rc == 0 && entry->path; entry++)
        rc = stand_in_make(fence, entry->path, fd, entry->name);
    for (size_t i = 0; rc == 0 && i < reach->rules.count; i++) {
        const struct reach_rule *rule = reach->rules.items[i];
        if (rule->is_missing && bytes_equal(path_parent(bytes_of(rule->path)), bytes_of(real)))
            rc = stand_in_make(fence, rule->path, fd, path_name(rule->path));
    }
    return rc == -EEXIST ? 0 : rc; /* what was missing has appeared */
}

int stand_in_make(const struct fence *fence, const char *real, int folder_fd, const char *name)
{
    const struct reach_rule *rule = reach_at(fence->reach, real);
    if (path_within(real, fence->root))
        return link_to(
            arena_format(fence->reach->arena, "%s%s", fence->mirror, real + strlen(fence->root)),
            folder_fd, name);
    bool has_own_rule = rule && strcmp(rule->path, real) == 0;
    bool is_made = has_rule_under(fence->reach, real) ||
                   (has_own_rule && rule->is_folder &&
                    (reach_is_blank(rule) || rule->kind == REACH_THROWAWAY));
    if (!is_made || (rule && rule->kind == REACH_SHARED))
        return reach_is_blank(rule) && !has_own_rule ? 0 : link_to(real, folder_fd, name);
    int rc = os_make_directory(folder_fd, name, 0700);
    AUTO_CLOSE int fd = rc < 0 ? rc : os_open(folder_fd, name, O_PATH | O_DIRECTORY, 0);
    return fd < 0 ? fd : fill(fence, real, fd);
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
    if (!rule || rule->kind != REACH_THROWAWAY)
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
        if (S_ISLNK(info.st_mode) && (next || write == WRITES_CONTENT))
            replace_link(fence, fd, name, next ? S_IFDIR : S_IFREG);
        AUTO_CLOSE int above_fd = fd;
        fd = os_open(above_fd, name, O_PATH | O_DIRECTORY, 0);
    }
}
