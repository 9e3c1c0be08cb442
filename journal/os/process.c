#include "journal/os/process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    KEPT_MAX = 12,
};

static void keep_only(const int *kept, int count)
{
    /* First out of the way, since one may stand where another belongs. */
    int copies[KEPT_MAX];
    for (int i = 0; i < count; i++)
        copies[i] = fcntl(kept[i], F_DUPFD, count);
    for (int i = 0; i < count; i++)
        if (copies[i] < 0 || dup3(copies[i], i, O_CLOEXEC) < 0)
            _exit(EXIT_FAILURE);
    if (syscall(SYS_close_range, count, ~0U, 0) != 0)
        for (long fd = sysconf(_SC_OPEN_MAX); fd >= count; fd--)
            close((int)fd);
}

pid_t process_fork(const int *kept, int count)
{
    assert(count <= KEPT_MAX);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t process = fork();
    if (process == 0) {
        keep_only(kept, count);
        for (int number = 1; number < NSIG; number++)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        return 0;
    }
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return process < 0 ? -cause : process;
}

void process_reap(pid_t process)
{
    while (waitpid(process, NULL, 0) < 0 && errno == EINTR)
        continue;
}

int channel_open(struct channel *channel)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    *channel = (struct channel){ends[0], ends[1]};
    return 0;
}

void channel_close(struct channel *channel)
{
    descriptor_drop(&channel->read_fd);
    descriptor_drop(&channel->write_fd);
}

void descriptor_drop(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}
