#include "engine/confine/namespace.h"

#include "engine/confine/system.h"
#include "journal/os/os.h"
#include "journal/os/process.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* The founder is a process that makes the namespaces, and lives until they are held. */

static void tell_and_wait(int cause)
{
    char go = 0;
    if (write(0, &cause, sizeof cause) < 0 || cause != 0 || read(0, &go, 1) != 1)
        _exit(EXIT_SUCCESS);
}

static _Noreturn void found(const char *stage)
{
    /* Otherwise, after a change of user, its files in /proc would be root's. */
    prctl(PR_SET_DUMPABLE, 1);
    tell_and_wait(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 ? 0 : errno);
    bool mounted = mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
                   mount("subtx", stage, "tmpfs", MS_NOSUID, "mode=0700,size=50%") == 0;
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

static int open_of(pid_t founder, const char *name, const char *rest, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s%s", (int)founder, name, rest);
    int fd = path ? open(path, flags | O_CLOEXEC) : -1;
    return fd < 0 ? -errno : fd;
}

static int set(pid_t founder, const char *name, const char *value)
{
    AUTO_CLOSE int fd = open_of(founder, name, "", O_WRONLY);
    return fd < 0 ? fd : os_write_all(fd, bytes_of(value));
}

/* Root keeps every id that it has, so that it can change anybody's files, as it can outside. */
static int map_every_id(pid_t founder, const char *name)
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
    return rc < 0 ? rc : map.failed ? -ENOMEM : set(founder, name, buffer_text(&map));
}

static int map_ids(pid_t founder, const char *name, unsigned own)
{
    if (geteuid() == 0 && map_every_id(founder, name) == 0)
        return 0;
    char line[32];
    snprintf(line, sizeof line, "%u %u 1\n", own, own);
    int rc = set(founder, "setgroups", "deny");
    return rc < 0 ? rc : set(founder, name, line);
}

static int furnish(struct room *room, pid_t founder, int line_fd)
{
    int rc = hear(line_fd);
    if (rc == 0)
        rc = map_ids(founder, "uid_map", geteuid());
    if (rc == 0)
        rc = map_ids(founder, "gid_map", getegid());
    if (rc == 0)
        rc = send(line_fd, "", 1, MSG_NOSIGNAL) == 1 ? hear(line_fd) : -errno;
    if (rc < 0)
        return rc;
    room->user_fd = open_of(founder, "ns/user", "", O_RDONLY);
    room->mount_fd = open_of(founder, "ns/mnt", "", O_RDONLY);
    room->stage_fd = open_of(founder, "root", room->stage, O_RDONLY | O_DIRECTORY);
    if (room->user_fd < 0 || room->mount_fd < 0)
        return room->user_fd < 0 ? room->user_fd : room->mount_fd;
    return room->stage_fd < 0 ? room->stage_fd : os_make_directory(room->stage_fd, "run", 0700);
}

enum subtx_status room_open(struct room *room, const char *stage, struct subtx_error *err)
{
    room->stage = stage;
    int line[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
        return error_io(err, -errno, "start", "the sandbox");
    pid_t founder = process_fork(&line[1], 1);
    if (founder == 0)
        found(stage);
    close(line[1]);
    int rc = founder < 0 ? founder : furnish(room, founder, line[0]);
    shutdown(line[0], SHUT_RDWR);
    close(line[0]);
    if (founder > 0)
        process_wait(founder);
    if (founder < 0 || rc == -ENOMEM || rc == -EMFILE)
        return error_io(err, rc, "start", "the sandbox");
    return rc < 0 ? system_refused(NEED_NAMESPACE, strerror(-rc), err) : SUBTX_OK;
}

void room_close(struct room *room)
{
    drop_fd(&room->stage_fd);
    drop_fd(&room->mount_fd);
    drop_fd(&room->user_fd);
}
