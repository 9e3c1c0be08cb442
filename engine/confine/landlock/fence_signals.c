#include "engine/confine/landlock/fence_signals.h"

#include "engine/confine/process/reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

/* The descriptor comes first, so that the id cannot pass to another process after the check. */
static int send_to(pid_t process, int number)
{
    AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, process, 0);
    if (fd < 0)
        return -ESRCH;
    bool is_ours = reaper_has(process);
    if (syscall(SYS_pidfd_send_signal, fd, is_ours ? number : 0, NULL, 0) != 0)
        return -errno;
    return is_ours ? 0 : -EPERM;
}

static bool is_in_group(pid_t process, void *group)
{
    return getpgid(process) == *(const pid_t *)group;
}

struct broadcast {
    pid_t sender;
    int number;
    int rc;
};

static bool send_unless_sender(pid_t process, void *context)
{
    struct broadcast *broadcast = context;
    if (process != broadcast->sender && send_to(process, broadcast->number) == 0)
        broadcast->rc = 0;
    return false;
}

int64_t fence_kill(const struct trap_call *call)
{
    pid_t target = (pid_t)call->arguments[0];
    int number = (int)call->arguments[1];
    pid_t sender = reaper_process_of(call->thread);
    if (target >= 0)
        return target == 0 || target == sender ? FENCE_CONTINUE : send_to(target, number);
    if (target == -1) {
        struct broadcast broadcast = {sender, number, -ESRCH};
        reaper_find(send_unless_sender, &broadcast);
        return broadcast.rc;
    }
    pid_t group = target == INT_MIN ? 0 : -target;
    if (!reaper_find(is_in_group, &group))
        return -ESRCH;
    return kill(target, number) == 0 ? 0 : -errno;
}

int64_t fence_kill_thread(const struct trap_call *call)
{
    pid_t target = (pid_t)call->arguments[0];
    if (target == call->thread)
        return FENCE_CONTINUE;
    pid_t process = reaper_process_of(call->thread);
    if (!trap_is_waiting(call))
        return -ESRCH;
    return tgkill(process, target, (int)call->arguments[1]) == 0 ? 0 : -errno;
}

int64_t fence_kill_by_descriptor(const struct trap_call *call)
{
    char text[512];
    snprintf(text, sizeof text, "fdinfo/%d", (int)call->arguments[0]);
    AUTO_CLOSE int fd = trap_open_own(call, text, O_RDONLY);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    text[size < 0 ? 0 : size] = '\0';
    const char *line = strstr(text, "\nPid:");
    if (!line)
        return -EBADF;
    if (call->arguments[2] || (unsigned)call->arguments[3])
        return -EINVAL;
    return send_to((pid_t)strtol(line + strlen("\nPid:"), NULL, 10), (int)call->arguments[1]);
}

/* The id is in a register, and is the caller's for as long as the call can go on. */
int64_t fence_only_self(const struct trap_call *call, unsigned argument)
{
    pid_t target = (pid_t)call->arguments[argument];
    if (target == 0 || target == call->thread)
        return FENCE_CONTINUE;
    pid_t process = reaper_process_of(call->thread);
    return process > 0 && reaper_process_of(target) == process ? FENCE_CONTINUE : -EPERM;
}
