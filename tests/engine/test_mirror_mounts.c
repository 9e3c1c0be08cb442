/* The mirror among mounts: in the project, and under the store. */
#include "tests/engine/mirror_bench.h"
#include "tests/support/namespace.h"

#include <sys/mount.h>
#include <sys/statvfs.h>

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

static bool may_mount;
static char *mounted[8];
static size_t mounted_count;

/* Without a type, it is a bind mount. */
static void mount_at(const char *place, const char *source, const char *type, const char *options)
{
    if (!file_exists(place))
        make_folder(place);
    if (!may_mount || mount(source, place, type, type ? 0 : MS_BIND | MS_REC, options) != 0) {
        print_message("%s cannot be mounted here\n", source);
        skip();
    }
    mounted[mounted_count++] = realpath(place, NULL);
}

static int unmount(void **state)
{
    while (mounted_count > 0) {
        AUTO_FREE char *place = mounted[--mounted_count];
        assert_system(umount2(place, MNT_DETACH) == 0);
    }
    return fixture_teardown(state);
}

static void copies_through_mounts_but_not_the_kernels_files_or_itself(void **state)
{
    const struct fixture *fixture = *state;
    run_alone("true");
    mount_at("loop", ".", NULL, NULL);
    mount_at("volume", "tmpfs", "tmpfs", NULL);
    mount_at("kernel", "/proc", NULL, NULL);
    mount_at("stores", fixture->home, NULL, NULL);
    write_file("volume/a", "a\n");
    run_alone("test -z \"$(find loop kernel stores -type f)\" && echo b >>volume/a");
    assert_file("volume/a", "a\nb\n");
}

static uint64_t free_bytes(const char *path)
{
    struct statvfs volume;
    assert_system(statvfs(path, &volume) == 0);
    return volume.f_bavail * volume.f_frsize;
}

static void a_full_disk_is_named_and_nothing_is_left_on_it(void **state)
{
    const struct fixture *fixture = *state;
    struct subtx_error err;
    mount_at(fixture->home, "tmpfs", "tmpfs", "size=4m,mode=700");
    project_make_store();
    run_shell("mkdir d && head -c 1M /dev/zero >a && head -c 4M /dev/zero >d/large");
    struct bench bench = begin();
    uint64_t before = free_bytes(fixture->home);
    assert_error(prepare(&bench, WORKSPACE_WORK, &err), SUBTX_IO, "disk_full");
    assert_contains(err.message, "no room for a copy of the project");
    assert_true(free_bytes(fixture->home) + (64 << 10) > before);
    assert_int_equal(run_shell("test -z \"$(find '%s' -path '*/mirrors/*')\"", fixture->home), 0);

    remove_tree("d/large");
    run(&bench, "echo small >a");
    commit(&bench);
    assert_file("a", "small\n");
}

static void works_with_the_store_on_overlayfs(void **state)
{
    const struct fixture *fixture = *state;
    run_shell("mkdir ../lower ../upper ../work d && echo a >d/a && echo b >b");
    mount_at(fixture->home, "overlay", "overlay",
             "lowerdir=../lower,upperdir=../upper,workdir=../work,userxattr");
    run_alone("rm b && mv d e && mkdir d");
    run_alone("test ! -e b -a ! -e d/a && echo more >>e/a");
    assert_file("e/a", "a\nmore\n");
    assert_absent("b");
}

/* A power cut can lose a copy's bytes and keep its inode, its ctime and its size. */
static void trusts_no_copy_after_a_restart(void **state)
{
    const struct fixture *fixture = *state;
    write_file("a", "a\n");
    AUTO_FREE char *note = text_format("stat -c '%%i %%z' a >>%s/seen", fixture->base);
    run_alone(note);
    run_alone(note);
    write_file("../boot", "another\n");
    mount_at(BOOT_ID, "../boot", NULL, NULL);
    run_alone(note);
    assert_int_equal(run_shell("test \"$(uniq -c ../seen | cut -c7 | xargs)\" = '2 1'"), 0);
}

#define mount_test(test) cmocka_unit_test_setup_teardown(test, fixture_setup, unmount)

int main(void)
{
    may_mount = namespace_enter();
    fixture_prefer_memory();
    const struct CMUnitTest tests[] = {
        mount_test(copies_through_mounts_but_not_the_kernels_files_or_itself),
        mount_test(a_full_disk_is_named_and_nothing_is_left_on_it),
        mount_test(works_with_the_store_on_overlayfs),
        mount_test(trusts_no_copy_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
