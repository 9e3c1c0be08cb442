#include "engine/confine/landlock/fence.h"

#include "journal/base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

bool fence_closes(const struct reach_rule *rule)
{
    return reach_is_blank(rule) ||
           (rule && (rule->kind == REACH_PROJECT || rule->kind == REACH_REPLACED));
}

bool fence_narrows_under(const struct fence *fence, const char *folder)
{
    const struct reach_rule *around = reach_at(fence->reach, folder);
    bool is_shared = around && around->kind == REACH_SHARED;
    for (size_t i = 0; i < fence->reach->rules.count; i++) {
        const struct reach_rule *rule = fence->reach->rules.items[i];
        bool narrows = is_shared ? rule->kind != REACH_SHARED && rule->kind != REACH_LINK
                                 : fence_closes(rule) && !rule->is_missing;
        if (narrows && rule != around && path_within(rule->path, folder))
            return true;
    }
    return false;
}

bool fence_lets_write(const struct fence *fence, const char *real)
{
    if (path_within(real, fence->mirror) || path_within(real, fence->private_folder))
        return true;
    const struct reach_rule *rule = reach_at(fence->reach, real);
    return rule && rule->kind == REACH_SHARED;
}

struct fd_link fence_link_to(int fd)
{
    struct fd_link link;
    snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

bool fence_path_of(int fd, char real[PATH_MAX])
{
    ssize_t size = readlink(fence_link_to(fd).path, real, PATH_MAX);
    if (size <= 0 || size == PATH_MAX)
        return false;
    real[size] = '\0';
    return true;
}

int64_t fence_hand_over(const struct trap_call *call, int fd, int flags)
{
    AUTO_CLOSE int given = fd;
    return given < 0 ? -errno : trap_give_fd(call, given, -1, flags & O_CLOEXEC);
}
