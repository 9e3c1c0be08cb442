/* System calls that are interrupted or refused, and file systems that tell less than most. */
#include "journal/os/file.h"
#include "journal/os/os.h"
#include "journal/os/process.h"
#include "tests/journal/meddler.h"
#include "tests/support/test.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

static bool hides_types;

ssize_t real_getdents64(int fd, char *entries, size_t size) __asm__("__real_getdents64");
ssize_t wrap_getdents64(int fd, char *entries, size_t size) __asm__("__wrap_getdents64");

ssize_t wrap_getdents64(int fd, char *entries, size_t size)
{
    ssize_t got = real_getdents64(fd, entries, size);
    for (ssize_t at = 0; hides_types && at < got;) {
        struct dirent64 *entry = (struct dirent64 *)(entries + at);
        entry->d_type = DT_UNKNOWN;
        at += entry->d_reclen;
    }
    return got;
}

/* The result of `expression`, while the next `call` fails with `cause`. */
#define DESPITE(call, cause, expression) \
    (meddle((struct meddling){call, .error = (cause)}), ended(expression))

static int64_t ended(int64_t result)
{
    meddle_end();
    return result;
}

static int open_file(void)
{
    int fd = open("file", O_RDWR | O_CREAT, 0600);
    assert_system(fd >= 0);
    return fd;
}

static void an_interrupted_call_is_made_again(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = open_file();
    assert_int_equal(DESPITE("fcntl64", EINTR, os_close_on_exec(fd)), 0);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(os_close_on_exec(-1), -EBADF);

    AUTO(buffer_release) struct buffer content = {0};
    AUTO_CLOSE int memory = (int)DESPITE("memfd_create", EINTR, os_open_bytes(LITERAL("text")));
    assert_int_equal(DESPITE("read", EINTR, os_read_all(memory, 4, &content)), 0);
    assert_string_equal(buffer_text(&content), "text");
    assert_int_equal(DESPITE("fallocate64", EINTR, os_punch_hole(memory, 0, 2)), 0);
    assert_int_equal(DESPITE("linkat", EINTR, os_link(AT_FDCWD, "file", AT_FDCWD, "twin")), 0);
    assert_true(file_exists("twin"));

    bool has_attributes = os_may_have_attributes("file");
    assert_int_equal(DESPITE("llistxattr", EINTR, os_may_have_attributes("file")), has_attributes);
    int absent = os_attribute_remove(fd, "user.none");
    assert_int_equal(DESPITE("fremovexattr", EINTR, os_attribute_remove(fd, "user.none")), absent);
}

static void an_interrupted_lock_or_lease_still_tells_of_others(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = open_file();
    AUTO_CLOSE int other = open("file", O_RDONLY);
    assert_int_equal(DESPITE("fcntl64", EINTR, os_try_lock_range(fd, 2, 0)), 0);
    assert_true(DESPITE("fcntl64", EINTR, os_locked_length(other, 7)) == INT64_MAX);
    /* POSIX allows either word for a lock that is taken. */
    assert_int_equal(DESPITE("fcntl64", EACCES, os_try_lock_byte(fd, 0)), -EAGAIN);

    bool has_writer = os_has_writer(other);
    meddle((struct meddling){"fcntl64", .skipped = 1, .error = EINTR});
    assert_int_equal(ended(os_has_writer(other)), has_writer);
    /* A lease whose signal could not be changed would let a writer kill us. */
    assert_false(DESPITE("fcntl64", EINVAL, os_has_writer(other)));
}

static void an_interrupted_wait_gives_the_helpers_status(void **state)
{
    (void)state;
    AUTO_CLOSE int answer = -1;
    meddle((struct meddling){"fcntl64", .error = EBADF}); /* as without a standard error */
    pid_t helper = process_fork_answering(&answer);
    if (helper == 0)
        _exit(write(STDERR_FILENO, "unseen", 6) == 6 ? 7 : 1);
    meddle_end();
    assert_true(helper > 0);
    assert_int_equal(DESPITE("waitpid", EINTR, process_wait(helper)), 7);
}

static void refusals_are_told_apart(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = open_file();
    AUTO(buffer_release) struct buffer names = {0};
    assert_false(DESPITE("llistxattr", ENOTSUP, os_may_have_attributes("file")));
    assert_int_equal(DESPITE("flistxattr", ENOTSUP, os_attribute_names(fd, &names)), 0);
    assert_int_equal(DESPITE("lseek64", EIO, os_open_bytes(LITERAL("text"))), -EIO);
    assert_true(os_is_breakdown(-EMFILE) && os_is_breakdown(-ENFILE));
    assert_true(os_lacks_rename(-ENOSYS) && os_lacks_rename(-EOPNOTSUPP));

    struct subtx_error err;
    assert_error(error_io(&err, -EDQUOT, "write", "file"), SUBTX_IO, "disk_full");
    assert_error(error_io(&err, -EPERM, "write", "file"), SUBTX_IO, "permission");
}

static void an_empty_variable_and_a_huge_file_of_settings_count_as_none(void **state)
{
    (void)state;
    assert_system(setenv("XDG_CONFIG_HOME", "", 1) == 0);
    assert_null(os_variable("XDG_CONFIG_HOME"));
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int fd = open_file();
    assert_system(ftruncate(fd, (1 << 30) + 1) == 0);
    assert_null(file_read(&arena, "file", 0).data);
    assert_false(arena.failed);
}

static void a_listing_without_types_looks_them_up(void **state)
{
    (void)state;
    assert_shell("mkdir folder; touch gone; ln -s folder link");
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    hides_types = true;
    meddle((struct meddling){"statx", "gone", .command = "rm gone"});
    assert_int_equal(ended(os_list(AT_FDCWD, &arena, &entries)), 0);
    assert_int_equal(DESPITE("statx", EIO, os_list(AT_FDCWD, &arena, &(struct list){0})), -EIO);
    hides_types = false;
    assert_int_equal(entries.count, 2);
    assert_int_equal(((const struct os_entry *)entries.items[0])->type, S_IFDIR);
    assert_int_equal(((const struct os_entry *)entries.items[1])->type, S_IFLNK);
}

static void two_may_remove_one_tree_at_once(void **state)
{
    (void)state;
    static const char *const rivals[] = {"rm tree/a", "rm -r tree"};
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        write_file("tree/a", "");
        write_file("tree/b", "");
        meddle((struct meddling){"unlinkat", "a", .command = rivals[i]});
        assert_int_equal(ended(os_remove_tree(AT_FDCWD, "tree")), 0);
        assert_absent("tree");
    }
}

static void a_failure_deep_in_a_tree_is_reported(void **state)
{
    (void)state;
    assert_shell("mkdir -p tree/$(seq -s / 40)");
    assert_int_equal(DESPITE("statx", EIO, os_remove_tree(AT_FDCWD, "tree")), -EIO);
    assert_int_equal(os_remove_tree(AT_FDCWD, "tree"), 0);
    assert_absent("tree");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(an_interrupted_call_is_made_again),
        fixture_test(an_interrupted_lock_or_lease_still_tells_of_others),
        fixture_test(an_interrupted_wait_gives_the_helpers_status),
        fixture_test(refusals_are_told_apart),
        fixture_test(an_empty_variable_and_a_huge_file_of_settings_count_as_none),
        fixture_test(a_listing_without_types_looks_them_up),
        fixture_test(two_may_remove_one_tree_at_once),
        fixture_test(a_failure_deep_in_a_tree_is_reported),
    };
    fixture_ignore_tmpdir();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
