#include "engine/verbs/common/pager.h"

#include "journal/base/error.h"
#include "journal/os/process.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

/*
 * The shell must outlive a Ctrl-C that the pager survives, or our wait would end too soon. It gives
 * 126 or 127 for what it cannot run. A system without less is no cause for a complaint.
 */
static const char script[] =
    "trap : INT QUIT\n"
    "export LESS=\"${LESS-FRX}\" LV=\"${LV--c}\"\n"
    "[ \"$1\" != less ] || command -v less >/dev/null || set -- 'command -p cat'\n"
    "eval \"$1\"\n"
    "case $? in 126 | 127) command -p cat ;; esac\n";

static const char *allowed; /* the pager, until it is started */
static pid_t process;
static int output_fd = STDOUT_FILENO;
static volatile sig_atomic_t stop_signal;

void pager_allow(void)
{
    const char *chosen = getenv("SUBTX_PAGER");
    if (!chosen)
        chosen = getenv("PAGER");
    if (!chosen)
        chosen = "less";
    if (isatty(STDOUT_FILENO) && chosen[strspn(chosen, " \t")] && strcmp(chosen, "cat") != 0)
        allowed = chosen;
}

/* Waiting here could keep a read of the store open, so that is left to pager_finish(). */
static void on_stop(int number)
{
    stop_signal = number;
}

/* If we ended first, the shell and the pager would both read the terminal. */
static void put_off_stop_signals(void)
{
    static const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction earlier;
        if (sigaction(signals[i], NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = on_stop}, NULL);
    }
}

static _Noreturn void become_pager(const char *pager)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        fcntl(fd, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execl("/bin/sh", "sh", "-c", script, "subtx", pager, (char *)NULL);
    _exit(EXIT_FAILURE);
}

/* Not by process_spawn(), whose session of its own would take the keyboard from the pager. */
static void start(const char *pager)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    process = process_fork((const int[]){ends[0], STDOUT_FILENO, STDERR_FILENO}, 3);
    if (process == 0)
        become_pager(pager);
    close(ends[0]);
    if (process < 0) {
        close(ends[1]);
        return;
    }
    output_fd = ends[1];
    put_off_stop_signals();
}

int pager_output_fd(void)
{
    if (allowed)
        start(allowed);
    allowed = NULL;
    return output_fd;
}

bool pager_was_interrupted(void)
{
    return stop_signal != 0;
}

void pager_finish(void)
{
    allowed = NULL;
    if (output_fd == STDOUT_FILENO)
        return;
    close(output_fd);
    output_fd = STDOUT_FILENO;
    process_wait(process);
    if (stop_signal) {
        (void)signal(stop_signal, SIG_DFL);
        (void)raise(stop_signal);
    }
}
