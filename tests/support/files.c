#include "tests/support/test.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void make_parents(const char *path)
{
    AUTO_FREE char *parent = text_format("%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        assert_system(mkdir(parent, 0777) == 0 || errno == EEXIST);
        *slash = '/';
    }
}

void write_bytes(const char *path, struct bytes content)
{
    make_parents(path);
    FILE *stream = fopen(path, "we");
    if (!stream)
        fail_test("cannot write %s: %s", path, strerror(errno));
    assert_system(content.size == 0 || fwrite(content.data, content.size, 1, stream) == 1);
    assert_system(fclose(stream) == 0);
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, bytes_of(text));
}

void make_folder(const char *path)
{
    make_parents(path);
    assert_system(mkdir(path, 0777) == 0 || errno == EEXIST);
}

void make_too_deep(const char *path)
{
    char folder[NAME_MAX + 1];
    char file[NAME_MAX + 1];
    snprintf(folder, sizeof folder, "%0*d", NAME_MAX, 0);
    snprintf(file, sizeof file, "%0*d", NAME_MAX, 1);
    make_folder(path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY);
    for (size_t size = 0; size <= PATH_MAX; size += sizeof folder) {
        AUTO_CLOSE int parent_fd = fd;
        AUTO_CLOSE int file_fd = openat(parent_fd, file, O_WRONLY | O_CREAT, 0644);
        assert_system(file_fd >= 0 && mkdirat(parent_fd, folder, 0755) == 0);
        fd = openat(parent_fd, folder, O_RDONLY | O_DIRECTORY);
    }
}

void make_link(const char *path, const char *text)
{
    make_parents(path);
    assert_system(symlink(text, path) == 0);
}

static struct buffer read_or_fail_at(const char *path, const char *file, int line)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        test_fail_at(file, line, "cannot read %s: %s", path, strerror(errno));
    struct buffer content = {0};
    char chunk[65536];
    ssize_t size = 0;
    while ((size = read(fd, chunk, sizeof chunk)) > 0)
        buffer_append(&content, chunk, (size_t)size);
    test_check_system(size == 0 && !content.failed, path, file, line);
    return content;
}

struct buffer read_file(const char *path)
{
    return read_or_fail_at(path, __FILE__, __LINE__);
}

void files_check(const char *path, struct bytes expected, const char *file, int line)
{
    AUTO(buffer_release) struct buffer content = read_or_fail_at(path, file, line);
    test_check_bytes(buffer_bytes(&content), expected, file, line);
}

bool file_exists(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

/* By descriptor, because tests make trees that are deeper than a path can name. */
static void remove_at(int parent_fd, const char *name)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return;
    assert_system(errno == EISDIR);
    assert_system(fchmodat(parent_fd, name, 0700, 0) == 0);
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        fail_test("cannot list %s: %s", name, strerror(errno));
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(fd, entry->d_name);
    closedir(folder);
    assert_system(unlinkat(parent_fd, name, AT_REMOVEDIR) == 0);
}

void remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path);
}

int run_shell(const char *format, ...)
{
    AUTO(buffer_release) struct buffer command = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);

    char *words[] = {"sh", "-c", command.data, NULL};
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ), 0);
    int status = 0;
    assert_system(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
