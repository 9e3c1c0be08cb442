#include "tests/support/test.h"

#include "engine/confine/process/trap.h"
#include "journal/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Runs `body` under the rules, in a process that exits with 0 if that gives true. */
static pid_t start(const struct trap_rule *rules, size_t count, int otherwise, bool (*body)(void),
                   int *listener)
{
    static struct trap_filter filter;
    assert_int_equal(trap_compile(rules, count, otherwise, &filter), 0);
    int line[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, line), 0);
    pid_t process = fork();
    if (process == 0) {
        int fd = -1;
        bool ready = trap_install(&filter, &fd) == 0 && (fd < 0 || trap_send_fd(line[1], fd) == 0);
        syscall(SYS_exit_group, ready && body() ? 0 : 1);
    }
    close(line[1]);
    *listener = trap_take_fd(line[0]);
    close(line[0]);
    return process;
}

static bool fails(long result, int error)
{
    return result == -1 && errno == error;
}

static bool try_calls(void)
{
    return syscall(SYS_getpid) > 0 && fails(syscall(SYS_getppid), ENOSYS) &&
           fails(syscall(452, -1, "", 0, 0), EROFS) && fails(syscall(SYS_dup, 700L), EBADF) &&
           fails(syscall(SYS_dup, 701L), ENOSYS) && fails(syscall(SYS_close, 0x301L), EPERM) &&
           fails(syscall(SYS_close, 0x201L), ENOSYS);
}

static void an_allow_list_refuses_the_rest(void **state)
{
    (void)state;
    static const struct trap_rule rules[] = {
        {.name = "exit_group"},
        {.name = "sigaltstack"},
        {.name = "getpid"},
        {.name = "chown32"},
        {.name = "fchmodat2", .action = TRAP_REFUSE, .error = EROFS},
        {.name = "dup", .when = {{TRAP_IS, 0, 700, 0}}},
        {"close", TRAP_REFUSE, EPERM, {{TRAP_MASKED, 0, 0x100, 0x100}}},
    };
    int listener = -1;
    assert_int_equal(process_wait(start(rules, COUNT_OF(rules), ENOSYS, try_calls, &listener)), 0);
    assert_int_equal(listener, -EPIPE);
    static struct trap_filter filter;
    assert_int_equal(trap_compile(&(struct trap_rule){.name = "opne"}, 1, 1, &filter), -EINVAL);
}

static bool make_trapped_calls(void)
{
    struct stat info;
    return dup2(open("/dev", O_PATH), 40) == 40 && mkdirat(40, "/dev/fd/40/null", 0) == 50 &&
           fstat(50, &info) == 0 && S_ISCHR(info.st_mode) && fails(mkdirat(40, "x", 0), EDOM) &&
           fails(mkdirat(40, ".", 0), EEXIST);
}

static void a_supervisor_reads_and_answers_calls(void **state)
{
    (void)state;
    static const struct trap_rule rule = {.name = "mkdirat", .action = TRAP_NOTIFY};
    AUTO_CLOSE int listener = -1;
    pid_t process = start(&rule, 1, 0, make_trapped_calls, &listener);
    struct trap_call call;
    char path[PATH_MAX];
    assert_int_equal(trap_receive(listener, &call), 0);
    assert_int_equal(call.number, SYS_mkdirat);
    assert_int_equal(trap_read_text(&call, call.arguments[1], path, 4), -ENAMETOOLONG);
    assert_int_equal(trap_read_text(&call, 0, path, sizeof path), -EFAULT);
    assert_int_equal(trap_read_text(&call, call.arguments[1], path, sizeof path), 0);
    assert_int_equal(trap_open(&call, 41, "null", 0), -EBADF);
    assert_int_equal(trap_open(&call, 40, "/proc/self/cwd", 0), -ELOOP);
    AUTO_CLOSE int fd = trap_open(&call, AT_FDCWD, path, 0);
    assert_true(fd >= 0);
    AUTO_CLOSE int gift = open("/dev/null", O_RDONLY);
    trap_answer(&call, trap_give_fd(&call, gift, 50, 0));
    assert_false(trap_is_waiting(&call));

    assert_int_equal(trap_receive(listener, &call), 0);
    trap_answer(&call, -EDOM);
    assert_int_equal(trap_receive(listener, &call), 0);
    trap_continue(&call);
    assert_int_equal(process_wait(process), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allow_list_refuses_the_rest),
        cmocka_unit_test(a_supervisor_reads_and_answers_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
