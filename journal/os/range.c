#include "journal/os/range.h"

#include <errno.h>
#include <fcntl.h>

static struct flock range(short type, uint64_t start, uint64_t length)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)length};
}

int os_try_lock_range(int fd, uint64_t start, uint64_t length)
{
    struct flock lock = range(F_WRLCK, start, length);
    if (TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLK, &lock)) == 0)
        return 0;
    return errno == EACCES ? -EAGAIN : -errno;
}

void os_unlock_ranges(int fd)
{
    struct flock all = range(F_UNLCK, 0, 0);
    fcntl(fd, F_OFD_SETLK, &all);
}

int64_t os_locked_length(int fd, uint64_t offset)
{
    struct flock lock = range(F_WRLCK, offset, 1);
    if (TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_GETLK, &lock)) < 0)
        return -errno;
    return lock.l_type == F_UNLCK ? 0 : lock.l_len > 0 ? lock.l_len : INT64_MAX;
}
