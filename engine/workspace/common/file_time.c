#include "engine/workspace/common/file_time.h"

#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

/* Others, such as ZFS, may read the ticking clock themselves. */
static bool keeps_order(int fd)
{
    struct statfs volume;
    if (fstatfs(fd, &volume) != 0)
        return false;
    uint32_t type = (uint32_t)volume.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == TMPFS_MAGIC;
}

/* The time that a file gets if it is made now, or 0. Changing it then moves that time up to now. */
static int64_t read_and_advance(void)
{
    AUTO_CLOSE int fd = memfd_create("time", MFD_CLOEXEC);
    struct os_info info;
    return fd >= 0 && os_stat(fd, "", &info) == 0 && futimens(fd, NULL) == 0 ? info.changed_ns : 0;
}

void file_time_reach(const struct project_view *view)
{
    /* A project that is mirrored may hold other file systems. */
    bool can_advance =
        view->kind == VIEW_OVERLAY && keeps_order(view->root_fd) && keeps_order(view->layers.fd);
    /* The second file shows whether this kernel does so. */
    for (int i = 0; can_advance && i < 2; i++)
        if (read_and_advance() >= view->since_ns)
            return;
    clock_await_file_time(view->since_ns);
}
