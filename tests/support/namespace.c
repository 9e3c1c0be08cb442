#include "tests/support/namespace.h"

#include "journal/base/cleanup.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static bool map_to_root(const char *file, unsigned id)
{
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CLOEXEC);
    return dprintf(fd, "0 %u 1", id) > 0;
}

bool namespace_enter(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
        return false;
    AUTO_CLOSE int groups = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
    return dprintf(groups, "deny") > 0 && map_to_root("/proc/self/uid_map", user) &&
           map_to_root("/proc/self/gid_map", group);
}
