#include "engine/confine/overlay/namespace.h"

#include "engine/confine/process/system.h"
#include "journal/os/os.h"
#include "journal/os/process.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* The helper is a process that makes the namespaces, and lives until they are held. */

static void tell_and_wait(int cause)
{
    char go = 0;
    if (write(0, &cause, sizeof cause) < 0 || cause != 0 || read(0, &go, 1) != 1)
        _exit(EXIT_SUCCESS);
}

static _Noreturn void make_namespaces(const char *memory)
{
    /* Otherwise, after a change of user, its files in /proc would be root's. */
    prctl(PR_SET_DUMPABLE, 1);
    tell_and_wait(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 ? 0 : errno);
    bool mounted = mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
                   mount("subtx", memory, "tmpfs", MS_NOSUID, "mode=0700,size=50%") == 0;
    tell_and_wait(mounted ? 0 : errno);
    _exit(EXIT_SUCCESS);
}

static int hear(int line_fd)
{
    int cause = 0;
    ssize_t size = 0;
    do
        size = read(line_fd, &cause, sizeof cause);
    while (size < 0 && errno == EINTR);
    return size == sizeof cause ? -cause : -ECHILD;
}

static int open_of(pid_t helper, const char *name, const char *rest, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s%s", (int)helper, name, rest);
    int fd = path ? open(path, flags | O_CLOEXEC) : -1;
    return fd < 0 ? -errno : fd;
}

static int set(pid_t helper, const char *name, const char *value)
{
    AUTO_CLOSE int fd = open_of(helper, name, "", O_WRONLY);
    return fd < 0 ? fd : os_write_all(fd, bytes_of(value));
}

/* Root keeps every id that it has, so that it can change anybody's files, as it can outside. */
static int map_every_id(pid_t helper, const char *name)
{
    AUTO(buffer_release) struct buffer own = {0};
    AUTO(buffer_release) struct buffer map = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/self/%s", name);
    int rc = system_read(path, &own);
    for (char *at = own.data; rc == 0 && at && *at; at += *at != '\0') {
        unsigned long first = strtoul(at, &at, 10);
        (void)strtoul(at, &at, 10);
        buffer_printf(&map, "%lu %lu %lu\n", first, first, strtoul(at, &at, 10));
    }
    return rc < 0 ? rc : map.failed ? -ENOMEM : set(helper, name, buffer_text(&map));
}

static int map_ids(pid_t helper, const char *name, unsigned own)
{
    if (geteuid() == 0 && map_every_id(helper, name) == 0)
        return 0;
    char line[32];
    snprintf(line, sizeof line, "%u %u 1\n", own, own);
    int rc = set(helper, "setgroups", "deny");
    return rc < 0 ? rc : set(helper, name, line);
}

static int take_hold(struct namespace *namespace, pid_t helper, int line_fd)
{
    int rc = hear(line_fd);
    if (rc == 0)
        rc = map_ids(helper, "uid_map", geteuid());
    if (rc == 0)
        rc = map_ids(helper, "gid_map", getegid());
    if (rc == 0)
        rc = send(line_fd, "", 1, MSG_NOSIGNAL) == 1 ? hear(line_fd) : -errno;
    if (rc < 0)
        return rc;
    namespace->user_fd = open_of(helper, "ns/user", "", O_RDONLY);
    namespace->mount_fd = open_of(helper, "ns/mnt", "", O_RDONLY);
    namespace->memory_fd = open_of(helper, "root", namespace->memory, O_RDONLY | O_DIRECTORY);
    if (namespace->user_fd < 0 || namespace->mount_fd < 0)
        return namespace->user_fd < 0 ? namespace->user_fd : namespace->mount_fd;
    return namespace->memory_fd < 0 ? namespace->memory_fd
                                    : os_make_directory(namespace->memory_fd, "run", 0700);
}

enum subtx_status namespace_open(struct namespace *namespace, const char *memory,
                                 struct subtx_error *err)
{
    namespace->memory = memory;
    int line[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
        return error_io(err, -errno, "start", "the sandbox");
    pid_t helper = process_fork(&line[1], 1);
    if (helper == 0)
        make_namespaces(memory);
    close(line[1]);
    int rc = helper < 0 ? helper : take_hold(namespace, helper, line[0]);
    shutdown(line[0], SHUT_RDWR);
    close(line[0]);
    if (helper > 0)
        process_wait(helper);
    if (helper < 0 || rc == -ENOMEM || rc == -EMFILE)
        return error_io(err, rc, "start", "the sandbox");
    return rc < 0 ? system_refused(NEED_NAMESPACE, strerror(-rc), err) : SUBTX_OK;
}

void namespace_await_unmount(struct namespace *namespace)
{
    if (namespace->unmounting)
        process_wait(namespace->unmounting);
    namespace->unmounting = 0;
}

void namespace_close(struct namespace *namespace)
{
    namespace_await_unmount(namespace);
    drop_fd(&namespace->memory_fd);
    drop_fd(&namespace->mount_fd);
    drop_fd(&namespace->user_fd);
}
