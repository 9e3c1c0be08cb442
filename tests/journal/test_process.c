/* What a helper process gets of ours. */
#include "journal/os/process.h"

#include "journal/os/os.h"
#include "tests/support/test.h"

#include <errno.h>
#include <signal.h>

enum {
    OTHER_FD = 50,
};

static void assert_reads(int fd, const char *expected)
{
    AUTO(buffer_release) struct buffer text = {0};
    assert_int_equal(os_read_all(fd, 100, &text), 0);
    assert_string_equal(buffer_text(&text), expected);
}

static void a_program_gets_only_the_descriptors_that_are_kept(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    AUTO_CLOSE int other_fd = dup2(ends[1], OTHER_FD);
    char *words[] = {"sh", "-c", "cat; test -e /proc/$$/fd/50 || echo alone >&3; exit 7", NULL};
    pid_t process = process_spawn("/bin/sh", words, (const int[]){-1, -1, -1, ends[1]}, 4);
    assert_true(process > 0);
    drop_fd(&other_fd);
    drop_fd(&ends[1]);
    assert_reads(ends[0], "alone\n");
    drop_fd(&ends[0]);
    assert_int_equal(process_wait(process), 7);
    assert_int_equal(process_spawn("/no/such/program", words, (const int[]){-1}, 1), -ENOENT);
}

static void an_answering_helper_outlasts_an_interrupt_and_not_other_signals(void **state)
{
    (void)state;
    AUTO_CLOSE int other_fd = dup2(STDERR_FILENO, OTHER_FD);
    AUTO_CLOSE int answer_fd = -1;
    pid_t process = process_fork_answering(&answer_fd);
    if (process == 0) {
        kill(getpid(), SIGINT);
        const char *answer = fcntl(other_fd, F_GETFD) < 0 ? "alone" : "inherited";
        if (os_write_all(STDOUT_FILENO, bytes_of(answer)) == 0)
            kill(getpid(), SIGUSR1);
        _exit(EXIT_SUCCESS);
    }
    assert_true(process > 0);
    assert_reads(answer_fd, "alone");
    assert_int_equal(process_wait(process), 128 + SIGUSR1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_gets_only_the_descriptors_that_are_kept),
        cmocka_unit_test(an_answering_helper_outlasts_an_interrupt_and_not_other_signals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
