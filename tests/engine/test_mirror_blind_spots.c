/* The mirror, where looking at a name or a ctime tells less than it usually does. */
#include "tests/engine/mirror_bench.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Stands in for a file system that ignores case, as far as this one name goes. */
int statx(int fd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    long rc = syscall(SYS_statx, fd, path, flags, mask, buf);
    if (rc < 0 && errno == ENOENT && strcmp(path, "Docs") == 0)
        rc = syscall(SYS_statx, fd, "docs", flags, mask, buf);
    return (int)rc;
}

static void a_change_of_case_is_not_taken_for_a_deletion(void **state)
{
    (void)state;
    struct subtx_error err;
    make_folder("docs");
    struct bench bench = begin();
    start(&bench, WORKSPACE_WORK, "mv docs Docs");
    assert_error(finish(&bench, &err), SUBTX_INVALID, "exists");
    commit(&bench);
    assert_true(file_exists("docs"));
}

/* Only the first write to a mapped page changes the ctime. */
static void a_file_that_was_mapped_for_writing_is_copied_again(void **state)
{
    (void)state;
    write_file("a", "1\n");
    AUTO_CLOSE int fd = open("a", O_RDWR | O_CLOEXEC);
    char *mapped = mmap(NULL, 2, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_system(mapped != MAP_FAILED);
    cleanup_close(&fd);
    mapped[0] = '2';
    run_alone("grep -q 2 a");
    mapped[0] = '3';
    assert_system(munmap(mapped, 2) == 0);
    run_alone("echo more >>a");
    assert_file("a", "3\nmore\n");
}

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        fixture_test(a_change_of_case_is_not_taken_for_a_deletion),
        fixture_test(a_file_that_was_mapped_for_writing_is_copied_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
