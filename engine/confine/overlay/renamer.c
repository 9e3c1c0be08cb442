#include "engine/confine/overlay/renamer.h"

#include "engine/confine/overlay/rebuild.h"
#include "engine/confine/process/trap.h"
#include "journal/os/process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The most that root's command has. */
#define COMMAND_RIGHTS (1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_CHOWN)
/* To read a caller's arguments, and to stand where it stands. */
#define LOOKING_RIGHTS (1U << CAP_SYS_PTRACE)
#define OWN_RIGHTS (COMMAND_RIGHTS | LOOKING_RIGHTS | 1U << CAP_SYS_CHROOT | 1U << CAP_SYS_ADMIN)

enum {
    LINE_FD,
    PROC_FD,
    NOT_OURS = 1,
};

static const struct trap_rule rules[] = {
    {.name = "rename", .action = TRAP_NOTIFY},
    {.name = "renameat", .action = TRAP_NOTIFY},
    {.name = "renameat2", .action = TRAP_NOTIFY},
};

struct operand {
    int dir_fd; /* the caller's */
    char path[PATH_MAX];
};

struct order {
    struct operand from;
    struct operand to;
    unsigned flags;
};

static bool use_rights(uint32_t rights)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{.effective = rights, .permitted = OWN_RIGHTS}};
    return syscall(SYS_capset, &header, sets) == 0;
}

static uint32_t rights_of(const struct trap_call *call)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, call->thread};
    struct __user_cap_data_struct sets[2] = {0};
    bool has_some = geteuid() == 0 && syscall(SYS_capget, &header, sets) == 0;
    return has_some ? sets[0].effective & COMMAND_RIGHTS : 0;
}

static bool read_order(const struct trap_call *call, struct order *order)
{
    const uint64_t *given = call->arguments;
#ifdef SYS_rename
    const uint64_t as_renameat[] = {(uint64_t)AT_FDCWD, given[0], (uint64_t)AT_FDCWD, given[1]};
    if (call->number == SYS_rename)
        given = as_renameat;
#endif
    order->from.dir_fd = (int)given[0];
    order->to.dir_fd = (int)given[2];
    order->flags = call->number == SYS_renameat2 ? (unsigned)call->arguments[4] : 0;
    return trap_read_text(call, given[1], order->from.path, PATH_MAX) == 0 &&
           trap_read_text(call, given[3], order->to.path, PATH_MAX) == 0 && *order->from.path &&
           *order->to.path;
}

static bool enter_root(const struct trap_call *call)
{
    AUTO_CLOSE int fd = trap_open_own(call, "root", O_PATH);
    return fd >= 0 && fchdir(fd) == 0 && chroot(".") == 0;
}

/* From another namespace, the kernel would let us rename what the caller has as a mount point. */
static bool enter_mounts(const struct trap_call *call)
{
    AUTO_CLOSE int fd = trap_open_own(call, "ns/mnt", O_RDONLY);
    return fd >= 0 && setns(fd, CLONE_NEWNS) == 0 && enter_root(call);
}

static bool is_folder(const struct trap_call *call, const struct operand *operand)
{
    AUTO_CLOSE int fd = trap_open(call, operand->dir_fd, operand->path, O_NOFOLLOW | O_DIRECTORY);
    return fd >= 0;
}

/*
 * Cuts the path before its last name, and opens the folder that this leaves, if that is on the
 * overlay. `*slashed` is set if the path ended in a slash.
 */
static int open_parent(const struct trap_call *call, struct operand *operand, dev_t overlay,
                       const char **name, bool *slashed)
{
    char *path = operand->path;
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; *slashed = true)
        path[--end] = '\0';
    char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    if (slash)
        *slash = '\0';
    const char *parent = !slash ? "." : slash == path ? "/" : path;
    AUTO_CLOSE int fd = trap_open(call, operand->dir_fd, parent, O_DIRECTORY);
    struct stat info;
    return **name && fd >= 0 && fstat(fd, &info) == 0 && info.st_dev == overlay ? take_fd(&fd) : -1;
}

static bool is_really_folder(struct rebuild_name at)
{
    struct stat info;
    return fstatat(at.folder_fd, at.name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode);
}

static bool is_awaited(const void *call)
{
    return trap_is_waiting(call);
}

static int rename_as_caller(const struct trap_call *call, struct order *order, dev_t overlay)
{
    uint32_t rights = rights_of(call);
    if (!enter_mounts(call) || !use_rights(rights | LOOKING_RIGHTS))
        return NOT_OURS;
    struct rebuild rebuild = {.flags = order->flags, .is_wanted = is_awaited, .context = call};
    bool from_slashed = false;
    bool to_slashed = false;
    AUTO_CLOSE int from_fd = rebuild.from.folder_fd =
        open_parent(call, &order->from, overlay, &rebuild.from.name, &from_slashed);
    AUTO_CLOSE int to_fd = rebuild.to.folder_fd =
        open_parent(call, &order->to, overlay, &rebuild.to.name, &to_slashed);
    if (from_fd < 0 || to_fd < 0 || !use_rights(rights))
        return NOT_OURS;
    /* Such as "link/", which the kernel refuses. */
    if ((from_slashed && !is_really_folder(rebuild.from)) ||
        (to_slashed && (order->flags & RENAME_EXCHANGE) && !is_really_folder(rebuild.to)))
        return NOT_OURS;
    return rebuild_rename(&rebuild);
}

/* Whatever is unclear is left to the kernel, which then knows the right error. */
static void serve(const struct trap_call *call, dev_t overlay)
{
    struct order order;
    bool moves_folder = read_order(call, &order) && enter_root(call) &&
                        (is_folder(call, &order.from) ||
                         ((order.flags & RENAME_EXCHANGE) && is_folder(call, &order.to)));
    int rc = moves_folder ? rename_as_caller(call, &order, overlay) : NOT_OURS;
    if (rc == REBUILD_HALF_DONE || (moves_folder && !use_rights(OWN_RIGHTS)))
        _exit(EXIT_FAILURE);
    if (rc == NOT_OURS)
        trap_continue(call);
    else
        trap_answer(call, rc);
}

static _Noreturn void serve_all(dev_t overlay)
{
    umask(0);
    if (!use_rights(OWN_RIGHTS))
        _exit(EXIT_FAILURE);
    struct pollfd watched[] = {{LINE_FD, POLLIN, 0}, {trap_take_fd(LINE_FD), POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents) {
        struct trap_call call;
        if (watched[1].revents & POLLHUP) {
            watched[1].fd = -1;
        } else if ((watched[1].revents & POLLIN) && trap_receive(watched[1].fd, &call) == 0) {
            call.proc_fd = PROC_FD;
            serve(&call, overlay);
        }
    }
    _exit(EXIT_SUCCESS);
}

bool renamer_start(struct renamer *renamer, const char *overlay, const int held_fds[2])
{
    struct stat info;
    int line[2];
    AUTO_CLOSE int proc_fd = open("/proc", O_PATH | O_CLOEXEC);
    if (proc_fd < 0 || stat(overlay, &info) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
        return false;
    const int kept[] = {[LINE_FD] = line[1], [PROC_FD] = proc_fd, held_fds[0], held_fds[1]};
    *renamer = (struct renamer){process_fork(kept, COUNT_OF(kept)), line[0]};
    if (renamer->process == 0)
        serve_all(info.st_dev);
    close(line[1]);
    errno = renamer->process < 0 ? -renamer->process : 0;
    return renamer->process > 0;
}

void renamer_attach(const struct renamer *renamer)
{
    struct trap_filter filter;
    AUTO_CLOSE int listener = -1;
    /* With a filter and nobody listening, no rename would work. */
    if (trap_compile(rules, COUNT_OF(rules), 0, &filter) == 0 &&
        trap_install(&filter, &listener) == 0 && trap_send_fd(renamer->line_fd, listener) < 0)
        _exit(EXIT_FAILURE);
}

bool renamer_finish(struct renamer *renamer)
{
    drop_fd(&renamer->line_fd);
    return process_wait(renamer->process) == EXIT_SUCCESS;
}
