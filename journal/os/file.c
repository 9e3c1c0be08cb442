#include "journal/os/file.h"

#include "journal/os/os.h"

#include <stdio.h>

enum {
    FILE_BYTES_MAX = 1 << 30,
};

struct bytes file_read(struct arena *arena, const char *path, int flags)
{
    const struct bytes none = {0};
    /* Not through os.h, which follows no link: settings are often reached through one. */
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags) : -1;
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size > FILE_BYTES_MAX)
        return none;
    char *data = arena_alloc(arena, (size_t)info.st_size + 1);
    ssize_t size = data ? read(fd, data, (size_t)info.st_size) : -1;
    return size < 0 ? none : (struct bytes){data, (size_t)size};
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
