/* Replacing an agent's settings while the agent writes them, at each moment that it could. */
#include "tests/support/test.h"

#include "engine/setup/dotfile.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* What the agent saves just before each of the next renames; then NULL. */
static const char *const *rivals = (const char *const[]){NULL};

/* Takes the place of the C library's. */
int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    if (*rivals) {
        write_file("next", *rivals++);
        assert_system(rename("next", "settings") == 0);
    }
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

static enum subtx_status rewrite(const struct fixture *fixture, const struct bytes *contents)
{
    struct subtx_error err;
    AUTO(arena_release) struct arena arena = {0};
    struct dotfile file;
    assert_ok(
        dotfile_read(arena_format(&arena, "%s/settings", fixture->root), &arena, &file, &err));
    enum subtx_status status = dotfile_write(&file, contents, &err);
    assert_int_equal(run_shell("test \"$(ls -A)\" = settings"), 0);
    return status;
}

static void a_write_at_the_last_moment_stays(void **state)
{
    static const char *const saves[] = {"made", NULL, "first", NULL, "a", "b", NULL, "kept", NULL};
    const struct bytes *contents[] = {&LITERAL("ours"), &LITERAL("ours"), &LITERAL("ours"), NULL};
    const char *const *next = saves;
    for (size_t i = 0; i < COUNT_OF(contents); i++, next = rivals + 1) {
        rivals = next;
        assert_int_equal(rewrite(*state, contents[i]), SUBTX_CONFLICT);
        assert_null(*rivals);
        assert_file("settings", rivals[-1]);
    }
}

static void a_file_that_is_open_for_writing_is_not_replaced(void **state)
{
    write_file("settings", "old");
    int reader = open("settings", O_RDONLY | O_CLOEXEC);
    bool has_leases = fcntl(reader, F_SETLEASE, F_RDLCK) == 0;
    close(reader);
    if (!has_leases)
        skip();
    AUTO_CLOSE int writer = open("settings", O_WRONLY | O_CLOEXEC);
    assert_system(writer >= 0);
    assert_int_equal(rewrite(*state, &LITERAL("ours")), SUBTX_CONFLICT);
    assert_file("settings", "old");
}

static void the_owner_the_mode_and_the_attributes_stay(void **state)
{
    write_file("settings", "old");
    assert_system(chmod("settings", 0664) == 0);
    uid_t owner = chown("settings", 1, 1) == 0 ? 1 : getuid();
    bool has_attribute = setxattr("settings", "user.note", "n", 1, 0) == 0;
    assert_int_equal(rewrite(*state, &LITERAL("ours")), SUBTX_OK);
    assert_file("settings", "ours");
    struct stat status;
    assert_system(stat("settings", &status) == 0);
    assert_int_equal(status.st_mode & 07777, 0664);
    assert_int_equal(status.st_uid, owner);
    assert_int_equal(getxattr("settings", "user.note", NULL, 0) == 1, has_attribute);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_write_at_the_last_moment_stays),
        fixture_test(a_file_that_is_open_for_writing_is_not_replaced),
        fixture_test(the_owner_the_mode_and_the_attributes_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
