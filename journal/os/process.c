#include "journal/os/process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    KEPT_MAX = 16,
};

/* Numbered `count` or more, since one descriptor may stand where another belongs. */
static int copy_aside(int fd, int count)
{
    AUTO_CLOSE int null_fd = fd < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    return fcntl(fd < 0 ? null_fd : fd, F_DUPFD_CLOEXEC, count);
}

pid_t process_spawn(const char *program, char *const *words, const int *kept, int count)
{
    assert(count <= KEPT_MAX);
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int copies[KEPT_MAX];
    int copied = 0;
    int cause = 0;
    for (; cause == 0 && copied < count; copied++) {
        int fd = copies[copied] = copy_aside(kept[copied], count);
        cause = fd < 0 ? errno : posix_spawn_file_actions_adddup2(&actions, fd, copied);
    }
    pid_t process = 0;
    if (cause == 0)
        cause = posix_spawn_file_actions_addclosefrom_np(&actions, count);
    if (cause == 0)
        cause = posix_spawn(&process, program, &actions, &attributes, words, environ);
    while (copied > 0)
        cleanup_close(&copies[--copied]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause == 0 ? process : -cause;
}

static void keep_only(const int *kept, int count)
{
    int copies[KEPT_MAX];
    for (int i = 0; i < count; i++)
        copies[i] = copy_aside(kept[i], count);
    for (int i = 0; i < count; i++)
        if (copies[i] < 0 || dup3(copies[i], i, O_CLOEXEC) < 0)
            _exit(EXIT_FAILURE);
    closefrom(count);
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

pid_t process_fork_answering(int *answer_fd)
{
    int error_fd = fcntl(STDERR_FILENO, F_GETFD) < 0 ? -1 : STDERR_FILENO;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    pid_t parent = getpid();
    pid_t process = process_fork((const int[]){-1, ends[1], error_fd}, 3);
    if (process == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        sigset_t ours;
        sigemptyset(&ours);
        sigaddset(&ours, SIGINT);
        sigaddset(&ours, SIGTERM);
        sigaddset(&ours, SIGHUP);
        pthread_sigmask(SIG_SETMASK, &ours, NULL);
        return 0;
    }
    close(ends[1]);
    if (process < 0)
        close(ends[0]);
    else
        *answer_fd = ends[0];
    return process;
}

int process_wait(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
