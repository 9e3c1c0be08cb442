#include "journal/os/file.h"

#include "journal/os/os.h"

#include <errno.h>
#include <stdio.h>

enum {
    FILE_BYTES_MAX = 1 << 30,
};

/* Otherwise a HEAD that the disk failed to give would mean that nothing was committed. */
static struct bytes unread(struct arena *arena)
{
    arena->failed |= os_is_breakdown(-errno);
    return (struct bytes){0};
}

struct bytes file_read(struct arena *arena, const char *path, int flags)
{
    const struct bytes none = {0};
    if (!path)
        return none;
    /* Not through os.h, which follows no link: settings are often reached through one. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return unread(arena);
    bool is_readable = S_ISREG(info.st_mode) && info.st_size <= FILE_BYTES_MAX;
    char *data = is_readable ? arena_alloc(arena, (size_t)info.st_size + 1) : NULL;
    if (!data)
        return none;
    ssize_t size = read(fd, data, (size_t)info.st_size);
    return size < 0 ? unread(arena) : (struct bytes){data, (size_t)size};
}

int file_write(int dir_fd, const char *name, int flags, struct bytes content)
{
    AUTO_CLOSE int fd = os_open(dir_fd, name, O_WRONLY | O_CREAT | flags, 0600);
    return fd < 0 ? fd : os_write_all(fd, content);
}

const char *file_path_of(struct arena *arena, int fd)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    AUTO(buffer_release) struct buffer path = {0};
    return os_read_link(AT_FDCWD, link, &path) < 0 ? NULL : arena_bytes(arena, buffer_bytes(&path));
}
