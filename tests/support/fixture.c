#include "tests/support/test.h"

#include <malloc.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    ROOM_BYTES = 96 << 20,
};

static void isolate_environment(const struct fixture *fixture)
{
    static const char *const unset[] = {
        "XDG_CONFIG_HOME", "XDG_STATE_HOME",    "XDG_CACHE_HOME",
        "GIT_DIR",         "GIT_WORK_TREE",     "GIT_INDEX_FILE",
        "SUBTX_MODEL",     "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"};
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        assert_system(unsetenv(unset[i]) == 0);
    assert_system(setenv("SUBTX_HOME", fixture->home, 1) == 0);
    assert_system(setenv("HOME", fixture->user, 1) == 0);
    assert_system(setenv("GIT_CONFIG_NOSYSTEM", "1", 1) == 0);
}

struct fixture *fixture_new(void)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *name =
        text_format("%s/subtx-test-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    assert_system(mkdtemp(name) != NULL);

    struct fixture *fixture = calloc(1, sizeof *fixture);
    if (!fixture)
        fail_test("out of memory");
    fixture->base = realpath(name, NULL);
    fixture->root = text_format("%s/project", fixture->base);
    fixture->home = text_format("%s/state", fixture->base);
    fixture->user = text_format("%s/user", fixture->base);

    umask(022);
    make_folder(fixture->root);
    make_folder(fixture->user);
    assert_system(chdir(fixture->root) == 0);
    isolate_environment(fixture);
    return fixture;
}

void fixture_free(struct fixture *fixture)
{
    if (!fixture)
        return;
    assert_system(chdir("/") == 0);
    remove_tree(fixture->base);
    free(fixture->base);
    free(fixture->root);
    free(fixture->home);
    free(fixture->user);
    free(fixture);
}

void fixture_prefer_memory(void)
{
    struct statvfs info;
    if (access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &info) == 0 &&
        info.f_bavail * info.f_bsize >= ROOM_BYTES)
        assert_system(setenv("TMPDIR", "/dev/shm", 0) == 0);
    /* Otherwise every opening of a store would clear 2 MiB of reused heap for LMDB. */
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
}

void fixture_ignore_tmpdir(void)
{
    assert_system(unsetenv("TMPDIR") == 0);
    fixture_prefer_memory();
}

int fixture_setup(void **state)
{
    *state = fixture_new();
    return 0;
}

int fixture_teardown(void **state)
{
    fixture_free(*state);
    return 0;
}
