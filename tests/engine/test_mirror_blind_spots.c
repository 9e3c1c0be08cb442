/* The mirror, where looking at a name or a ctime tells less than it usually does. */
#include "tests/engine/mirror_bench.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

/* Stands in for a file system that ignores case, as far as this one name goes. */
int statx(int fd, const char *name, int flags, unsigned mask, struct statx *info)
{
    long rc = syscall(SYS_statx, fd, name, flags, mask, info);
    if (rc < 0 && errno == ENOENT && strcmp(name, "Docs") == 0)
        rc = syscall(SYS_statx, fd, "docs", flags, mask, info);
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

int main(void)
{
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        fixture_test(a_change_of_case_is_not_taken_for_a_deletion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
