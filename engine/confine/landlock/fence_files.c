#include "engine/confine/landlock/fence_files.h"

#include "engine/confine/landlock/stand_in.h"
#include "engine/confine/process/reaper.h"
#include "journal/base/path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* The supervisor must never wait for a FIFO, nor get a terminal for its own. */
static int64_t reopen(const struct trap_call *call, int path_fd, int flags)
{
    int kept = flags & (O_ACCMODE | O_DIRECTORY);
    int fd = open(fence_link_to(path_fd).path, kept | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, flags & O_NONBLOCK);
    return fence_hand_over(call, fd, flags);
}

/* libgit2 fails on /etc/gitconfig unless it can read as much as stat() told. */
static int64_t open_replaced(const struct trap_call *call, const struct reach_rule *rule, int flags)
{
    AUTO(buffer_release) struct buffer text = {0};
    struct stat info;
    if (rule->kind == REACH_REPLACED) {
        buffer_append_text(&text, rule->text);
        if (path_within(rule->path, "/etc") && stat(rule->path, &info) == 0)
            while (!text.failed && text.size < (size_t)info.st_size)
                buffer_append_byte(&text, '\n');
    }
    AUTO_CLOSE int fd = memfd_create("replaced", MFD_CLOEXEC);
    if (fd < 0 || text.failed || write(fd, buffer_text(&text), text.size) != (ssize_t)text.size)
        return -EIO;
    return reopen(call, fd, flags);
}

/* As in sem_open() and shm_open(). NULL for any other path. */
static const char *shared_memory_name(const char *path)
{
    const char *name = text_starts_with(path, "/dev/shm/") ? path + strlen("/dev/shm/") : "";
    return *name && !strchr(name, '/') && strcmp(name, "..") != 0 ? name : NULL;
}

static int open_shared_memory(const struct fence *fence)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" FENCE_SHARED_MEMORY, fence->private_folder);
    return open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The C library's tmpfile() ignores TMPDIR. */
static int64_t open_nameless(const struct fence *fence, const struct trap_call *call, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" FENCE_TEMPORARY, fence->private_folder);
    int kept = flags & (O_TMPFILE | O_ACCMODE | O_EXCL | O_APPEND);
    return fence_hand_over(call, open(path, kept | O_NOFOLLOW | O_CLOEXEC, 0600), flags);
}

static bool holds_terminal(pid_t process, void *line)
{
    AUTO(arena_release) struct arena arena = {0};
    struct reach lister = {.arena = &arena};
    const char *folder = arena_format(&arena, "/proc/%d/fdinfo", (int)process);
    for (const struct reach_entry *entry = reach_list(&lister, folder); entry->path; entry++) {
        char text[256] = "";
        AUTO_CLOSE int fd = open(entry->path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, line))
            return true;
    }
    return false;
}

/* One whose other end the command has. */
static int64_t open_terminal(const struct trap_call *call, int fd, const char *number, int flags)
{
    char line[64];
    snprintf(line, sizeof line, "\ntty-index:\t%.20s\n", number);
    return reaper_find(holds_terminal, line) ? reopen(call, fd, flags) : FENCE_CONTINUE;
}

static int open_absolute(const char *path, int flags)
{
    struct open_how how = {(unsigned)(flags | O_PATH | O_CLOEXEC),
                           .resolve = RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* `rest` is what follows /proc/self. */
static int open_in_own_process(const struct trap_call *call, const char *rest, int flags)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d%s", (int)reaper_process_of(call->thread), rest);
    return open_absolute(path, flags);
}

/* An O_PATH descriptor of what the caller means, and where that is. Negative if there is none. */
static int find(const struct trap_call *call, int dir_fd, const char *path, int flags,
                char real[PATH_MAX])
{
    flags &= O_NOFOLLOW | O_DIRECTORY;
    char ours[64];
    AUTO_CLOSE int fd = -1;
    if (path_within(path, "/proc/self")) {
        fd = open_in_own_process(call, path + strlen("/proc/self"), flags);
    } else if (path_within(path, "/proc/thread-self")) {
        char rest[PATH_MAX + 32];
        snprintf(rest, sizeof rest, "/task/%d%s", (int)call->thread,
                 path + strlen("/proc/thread-self"));
        fd = open_in_own_process(call, rest, flags);
    } else {
        fd = *path == '/' ? open_absolute(path, flags) : trap_open(call, dir_fd, path, flags);
    }
    if (fd < 0 || !fence_path_of(fd, real))
        return -1;
    if (!path_within(real, "/proc"))
        return take_fd(&fd);
    /* A link to /proc/self, such as /proc/mounts or /dev/fd, has led to this process. */
    snprintf(ours, sizeof ours, "/proc/%d", (int)getpid());
    if (path_within(real, ours) && !path_within(path, ours)) {
        drop_fd(&fd);
        fd = open_in_own_process(call, real + strlen(ours), flags);
    }
    return fd >= 0 && fence_path_of(fd, real) ? take_fd(&fd) : -1;
}

/* If a process has ended and its id is another's by now, the descriptor opens nothing. */
static bool may_read_in_proc(const char *real)
{
    const char *name = real + strlen("/proc");
    return !*name || !isdigit((unsigned char)name[1]) ||
           reaper_has((pid_t)strtol(name + 1, NULL, 10));
}

static int64_t open_for_reading(const struct fence *fence, const struct trap_call *call, int fd,
                                const char *real, int flags)
{
    if (path_within(real, "/proc"))
        return may_read_in_proc(real) ? reopen(call, fd, flags) : FENCE_CONTINUE;
    if (path_within(real, fence->mirror) || path_within(real, fence->private_folder))
        return FENCE_CONTINUE;
    const struct reach_rule *rule = reach_at(fence->reach, real);
    if (rule && !rule->is_folder && (rule->kind == REACH_REPLACED || rule->kind == REACH_EMPTY))
        return open_replaced(call, rule, flags);
    if (!fence_closes(rule) && fence_narrows_under(fence, real))
        return reopen(call, fd, (flags & ~O_ACCMODE) | O_DIRECTORY);
    return FENCE_CONTINUE;
}

static int folder_of(const struct trap_call *call, struct path_argument at)
{
    return at.has_folder ? (int)call->arguments[at.index - 1] : AT_FDCWD;
}

static void prepare_write(const struct fence *fence, const struct trap_call *call, int dir_fd,
                          const char *path, enum stand_in_write write)
{
    AUTO_CLOSE int fd = *path == '/' ? -1 : trap_open(call, dir_fd, "", 0);
    char whole[PATH_MAX] = "";
    if (*path != '/' && (fd < 0 || !fence_path_of(fd, whole)))
        return;
    size_t used = strlen(whole);
    if (snprintf(whole + used, PATH_MAX - used, "%s%s", used ? "/" : "", path) <
        (int)(PATH_MAX - used))
        stand_in_unfold(fence, whole, write);
}

/* A build opens little else, and finding where each leads would double what the trap costs. */
static bool is_plain_file(const struct fence *fence, const char *path, int flags)
{
    if (flags & O_DIRECTORY)
        return false;
    const char *ending = strrchr(path, '.');
    if (ending && strcmp(ending, ".h") == 0)
        return true;
    return path_within(path, fence->mirror) ||
           ((text_starts_with(path, "/usr/") || text_starts_with(path, "/lib")) &&
            !reach_at(fence->reach, path));
}

int64_t fence_open(const struct fence *fence, const struct trap_call *call, struct path_argument at)
{
    int flags = (int)call->arguments[at.index + 1];
    char path[PATH_MAX];
    if (flags & O_PATH || trap_read_text(call, call->arguments[at.index], path, sizeof path) < 0 ||
        !*path)
        return FENCE_CONTINUE;
    const char *name = shared_memory_name(path);
    if (name && !path_within(fence->root, path)) {
        AUTO_CLOSE int folder_fd = open_shared_memory(fence);
        int kept = flags & (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND);
        return fence_hand_over(
            call, openat(folder_fd, name, kept | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600), flags);
    }
    if ((flags & O_TMPFILE) == O_TMPFILE && strcmp(path, P_tmpdir) == 0)
        return open_nameless(fence, call, flags);
    bool writes = flags & (O_ACCMODE | O_CREAT | O_TRUNC);
    if (writes)
        prepare_write(fence, call, folder_of(call, at), path,
                      flags & O_EXCL ? MAKES_NAME : WRITES_CONTENT);
    if (writes ? !text_starts_with(path, "/dev/pts/") : is_plain_file(fence, path, flags))
        return FENCE_CONTINUE;
    char real[PATH_MAX];
    AUTO_CLOSE int fd = find(call, folder_of(call, at), path, flags, real);
    if (fd < 0)
        return FENCE_CONTINUE;
    if (text_starts_with(real, "/dev/pts/"))
        return open_terminal(call, fd, path_name(real), flags);
    return writes ? FENCE_CONTINUE : open_for_reading(fence, call, fd, real, flags);
}

/* Whether it is in /dev/shm. Any other path is made ready for the change. */
static bool read_name(const struct fence *fence, const struct trap_call *call,
                      struct path_argument at, enum stand_in_write write, char path[PATH_MAX])
{
    if (trap_read_text(call, call->arguments[at.index], path, PATH_MAX) < 0)
        return false;
    prepare_write(fence, call, folder_of(call, at), path, write);
    return shared_memory_name(path) != NULL;
}

int64_t fence_unlink(const struct fence *fence, const struct trap_call *call,
                     struct path_argument at)
{
    char path[PATH_MAX];
    if (!read_name(fence, call, at, REMOVES_NAME, path))
        return FENCE_CONTINUE;
    AUTO_CLOSE int fd = open_shared_memory(fence);
    return unlinkat(fd, path_name(path), 0) == 0 ? 0 : -errno;
}

int64_t fence_link(const struct fence *fence, const struct trap_call *call, struct path_argument at)
{
    struct path_argument first = {at.has_folder ? 1 : 0, at.has_folder};
    char from[PATH_MAX];
    char to[PATH_MAX];
    if (!read_name(fence, call, at, MAKES_NAME, to) ||
        !read_name(fence, call, first, REMOVES_NAME, from))
        return FENCE_CONTINUE;
    AUTO_CLOSE int fd = open_shared_memory(fence);
    return linkat(fd, path_name(from), fd, path_name(to), 0) == 0 ? 0 : -errno;
}

int64_t fence_make_name(const struct fence *fence, const struct trap_call *call,
                        struct path_argument at)
{
    char path[PATH_MAX];
    read_name(fence, call, at, MAKES_NAME, path);
    return FENCE_CONTINUE;
}
