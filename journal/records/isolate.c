#include "journal/records/isolate.h"

#include "journal/os/os.h"
#include "journal/records/database.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    /* Of processor time, which only a walk that goes round in circles uses up. */
    WORK_SECONDS = 300,
};

static _Noreturn void work_and_exit(isolated_work *work, void *context, size_t size, int verdict_fd)
{
    static const int fatal[] = {SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        (void)signal(fatal[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){WORK_SECONDS, WORK_SECONDS + 1});

    struct subtx_error err = {0};
    err.status = work(context, &err);
    _exit(os_write_all(verdict_fd, (struct bytes){(const char *)&err, sizeof err}) < 0 ||
          os_write_all(verdict_fd, (struct bytes){context, size}) < 0);
}

enum subtx_status isolate(const char *path, isolated_work *work, void *context, size_t size,
                          struct subtx_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_io(err, -errno, "check the store", path);
    AUTO_CLOSE int verdict_fd = ends[0];
    pid_t child = fork();
    if (child == 0)
        work_and_exit(work, context, size, ends[1]);
    int rc = child < 0 ? -errno : 0;
    close(ends[1]);

    AUTO(buffer_release) struct buffer verdict = {0};
    int ending = 0;
    if (rc == 0) {
        rc = os_read_all(verdict_fd, sizeof *err + size, &verdict);
        close(take_fd(&verdict_fd));
        TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    }
    if (rc < 0)
        return error_io(err, rc, "check the store", path);
    if (verdict.data && verdict.size == sizeof *err + size) {
        memcpy(err, verdict.data, sizeof *err);
        memcpy(context, verdict.data + sizeof *err, size);
        return err->status;
    }
    /* Being killed, or failing to answer, says nothing about the store. */
    if (WIFSIGNALED(ending) ? WTERMSIG(ending) == SIGKILL : WEXITSTATUS(ending) == 1)
        return error_io(err, -EINTR, "check the store", path);
    return database_damaged(path, "data.mdb is cut short or garbled", err);
}
