#include "engine/confine/landlock/fence_supervisor.h"

#include "engine/confine/landlock/fence_calls.h"
#include "engine/confine/landlock/landlock.h"
#include "engine/confine/overlay/supervisor.h"
#include "engine/confine/process/reaper.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    WAITING_MAX = 256,
    RETRY_MS = 2,
};

struct service {
    struct fence_calls calls;
    pid_t command;
    int listener;
    int ended_fd;
    pid_t last_caller;
    atomic_bool is_ending;
    struct trap_call waiting[WAITING_MAX]; /* those that would block */
    size_t waiting_count;
};

static int checked(int rc)
{
    if (rc < 0)
        supervisor_report(SUPERVISOR_NO_FENCE, -rc);
    return rc;
}

static _Noreturn void become_command(const struct fence *fence, int rules_fd,
                                     const struct trap_filter *filter, int socket_fd)
{
    supervisor_require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setsid() > 0, SUPERVISOR_NO_FENCE);
    supervisor_require(chdir(fence->start) == 0, SUPERVISOR_NO_FOLDER);
    if (fence->terminal_fd >= 0)
        ioctl(fence->terminal_fd, TIOCSCTTY, 0);
    int listener = -1;
    checked(landlock_enter(rules_fd));
    checked(trap_install(filter, &listener));
    checked(trap_send_fd(socket_fd, listener));
    supervisor_require(write(SUPERVISOR_STARTED_FD, "", 1) == 1 &&
                           dup2(SUPERVISOR_ERROR_FD, STDERR_FILENO) >= 0,
                       SUPERVISOR_NO_FENCE);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    fcntl(STDOUT_FILENO, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    char *const *words = (char *const *)fence->words.items;
    execve(words[0], words, (char *const *)fence->environment.items);
    supervisor_report(SUPERVISOR_NO_FENCE, errno);
}

/* The command's rules are within the supervisor's, so only the one can look into the other. */
static void start(const struct fence *fence, struct service *service)
{
    struct trap_filter filter;
    checked(fence_calls_compile(&service->calls, &filter));
    AUTO_CLOSE int command_rules = checked(landlock_build(fence, LANDLOCK_COMMAND));
    AUTO_CLOSE int own_rules = checked(landlock_build(fence, LANDLOCK_SUPERVISOR));
    checked(landlock_enter(own_rules));
    int ends[2] = {-1, -1};
    service->ended_fd = supervisor_watch_children();
    supervisor_require(service->ended_fd >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
                           socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
                       SUPERVISOR_NO_FENCE);
    service->command = fork();
    supervisor_require(service->command >= 0, SUPERVISOR_NO_FENCE);
    if (service->command == 0)
        become_command(fence, command_rules, &filter, ends[1]);
    close(ends[1]);
    service->listener = trap_take_fd(ends[0]); /* if there is none, the command has said why */
    close(ends[0]);
    for (int fd = 0; fd <= SUPERVISOR_ERROR_FD; fd++)
        close(fd);
}

static void serve(struct service *service, struct trap_call call)
{
    if (fence_calls_serve(&service->calls, &call))
        return;
    if (service->waiting_count < WAITING_MAX)
        service->waiting[service->waiting_count++] = call;
    else
        trap_answer(&call, -EAGAIN);
}

/*
 * A lone caller is served fastest by taking turns with it on one processor. But if every caller
 * were woken there, the compilers of a parallel build would gather on it and leave the others idle.
 */
static void serve_new(struct service *service, struct trap_call call)
{
    bool is_another = call.thread != service->last_caller;
    service->last_caller = call.thread;
    if (is_another)
        trap_set_waking(service->listener, TRAP_WAKE_ANYWHERE);
    serve(service, call);
    if (is_another)
        trap_set_waking(service->listener, TRAP_WAKE_HERE);
}

static void serve_waiting(struct service *service)
{
    size_t count = service->waiting_count;
    service->waiting_count = 0;
    for (size_t i = 0; i < count; i++)
        if (trap_is_waiting(&service->waiting[i]))
            serve(service, service->waiting[i]);
}

/* Reaps the orphans that have ended. The command itself is left, so that its id stays its own. */
static bool has_ended(const struct service *service)
{
    struct signalfd_siginfo heard;
    if (read(service->ended_fd, &heard, sizeof heard) < 0)
        return false;
    for (;;) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL);
        if (info.si_pid == 0 || info.si_pid == service->command)
            return info.si_pid != 0;
        waitpid(info.si_pid, NULL, __WALL);
    }
}

/* A thread of its own, since a command can make a call wait, and must still be ended in time. */
static void *serve_until_end(void *context)
{
    struct service *service = context;
    struct pollfd watched = {service->listener, POLLIN, 0};
    while (!(watched.revents & POLLHUP)) {
        poll(&watched, 1, service->waiting_count ? RETRY_MS : -1);
        if (service->is_ending)
            break;
        serve_waiting(service);
        struct trap_call call;
        if (watched.revents & POLLIN && trap_receive(service->listener, &call) == 0)
            serve_new(service, call);
    }
    return NULL;
}

/* False if the time ran out. */
static bool wait_for_end(const struct service *service, int64_t deadline_ms)
{
    struct pollfd watched[] = {{service->ended_fd, POLLIN, 0}, {SUPERVISOR_STOP_FD, POLLIN, 0}};
    for (int left_ms; (left_ms = clock_left_ms(deadline_ms)) > 0;)
        if (poll(watched, COUNT_OF(watched), left_ms) > 0 &&
            (watched[1].revents || has_ended(service)))
            return true;
    return false;
}

_Noreturn void fence_supervisor_main(const struct fence *fence, int64_t deadline_ms)
{
    setsid();
    struct service service = {.calls.fence = fence};
    start(fence, &service);
    pthread_t server;
    int rc = -pthread_create(&server, NULL, serve_until_end, &service);
    bool in_time = rc < 0 || wait_for_end(&service, deadline_ms);
    service.is_ending = true;
    int status = reaper_end_all(service.command);
    if (fence->shortcut) /* subtx may have been killed */
        unlink(fence->shortcut);
    checked(rc);
    supervisor_report(in_time ? SUPERVISOR_EXITED : SUPERVISOR_TIMED_OUT, status);
}
