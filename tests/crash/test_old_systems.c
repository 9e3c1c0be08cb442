/* Kernels, file systems and seccomp filters that lack a call, and signals that interrupt one. */
#include "journal/os/os.h"
#include "tests/crash/rig/disk.h"
#include "tests/crash/rig/suite.h"

#include <errno.h>
#include <limits.h>
#include <sys/xattr.h>

static int finish_without(struct tracee *tracee, const char *call, int error)
{
    size_t refused = 0;
    while (tracee_next(tracee))
        if (strcmp(tracee->call.kind->name, call) == 0) {
            tracee_fail(tracee, error);
            refused++;
        }
    assert_true(refused > 0);
    return tracee_finish(tracee);
}

static void work_goes_on_without_the_optional_calls(void **state)
{
    static const struct {
        const char *call;
        int error;
    } gaps[] = {
        {"openat2", ENOSYS},
        {"openat2", EPERM},
        {"openat2", EAGAIN},
        {"name_to_handle_at", EOPNOTSUPP},
        {"name_to_handle_at", ENOSYS},
        {"name_to_handle_at", EPERM},
        {"name_to_handle_at", EOVERFLOW},
    };
    static const char *const names[] = {"commit", "moves", "recovery"};
    const struct suite *suite = *state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(scene_release)
        struct scene scene = scene_open(suite->fixture, scenario_named(names[i]));
        scene.watch = WATCH_LOOKS_TOO;
        for (size_t j = 0; j < COUNT_OF(gaps); j++) {
            scene_reset(&scene);
            assert_int_equal(finish_without(scene_start(&scene), gaps[j].call, gaps[j].error), 0);
            assert_recovers(&scene, "without %s", gaps[j].call);
        }
    }
}

static void work_goes_on_without_the_flags_of_rename(void **state)
{
    static const int errors[] = {EINVAL, ENOSYS};
    const struct suite *suite = *state;
    AUTO(scene_release) struct scene scene = scene_open(suite->fixture, scenario_named("commit"));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        scene_reset(&scene);
        struct tracee *tracee = scene_start(&scene);
        while (tracee_next(tracee))
            if (strcmp(tracee->call.kind->name, "renameat2") == 0 && tracee->call.arguments[4] != 0)
                tracee_fail(tracee, errors[i]);
        assert_int_equal(tracee_finish(tracee), 0);
        assert_recovers(&scene, "with error %d", errors[i]);
    }
}

static void without_hard_links_too_nothing_is_changed(void **state)
{
    static const char *const acts[] = {"write a new; commit", "write c new; commit",
                                       "delete a; commit", "move a c; commit"};
    const struct suite *suite = *state;
    for (size_t i = 0; i < COUNT_OF(acts); i++) {
        struct scenario scenario = {.name = acts[i], .acts = {acts[i]}};
        disk_in_use = DISK_USUAL;
        AUTO(scene_release) struct scene scene = scene_open(suite->fixture, &scenario);
        scene_reset(&scene);
        disk_in_use = DISK_NO_FLAGS_OR_LINKS;
        assert_int_not_equal(tracee_finish(scene_start(&scene)), 0);
        assert_int_equal(scene.progress->err.status, SUBTX_UNSUPPORTED);
        assert_tree(".", &scene.milestones[0].tree);
    }
}

static int walk_beneath(const void *context)
{
    (void)context;
    AUTO_FREE char *too_long = text_format("d/%0*d", NAME_MAX + 1, 0);
    assert_true(os_open_beneath(AT_FDCWD, "d/e") >= 0);
    assert_int_equal(os_open_beneath(AT_FDCWD, "d/../.."), -EXDEV);
    assert_int_equal(os_open_beneath(AT_FDCWD, "link/e"), -ENOTDIR);
    assert_int_equal(os_open_beneath(AT_FDCWD, too_long), -ENAMETOOLONG);
    return 0;
}

static void without_openat2_no_path_leaves_the_project(void **state)
{
    (void)state;
    make_folder("d/e");
    make_link("link", "d");
    struct tracee *tracee = tracee_start_watching(WATCH_LOOKS_TOO, walk_beneath, NULL);
    assert_int_equal(finish_without(tracee, "openat2", ENOSYS), 0);
}

static void use_attributes(int fd)
{
    AUTO(buffer_release) struct buffer read = {0};
    int rc = os_attribute_set(fd, "user.a", LITERAL("1"));
    if (rc == -ENOTSUP)
        return;
    assert_int_equal(rc, 0);
    assert_int_equal(os_attribute_get(fd, "user.a", &read), 0);
    assert_int_equal(os_attribute_names(fd, &read), 0);
    assert_non_null(memmem(read.data, read.size, "user.a", 7));
    assert_int_equal(os_attribute_remove(fd, "user.a"), 0);
}

static int use_each_call(const void *context)
{
    (void)context;
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer text = {0};
    AUTO_CLOSE int root = os_open_path(".");
    assert_int_equal(os_make_directory(root, "d", 0700), 0);
    AUTO_CLOSE int folder = os_open_beneath(root, "d");
    AUTO_CLOSE int fd = os_open(folder, "a", O_RDWR | O_CREAT | O_EXCL, 0600);
    assert_int_equal(os_write_all(fd, LITERAL("text")), 0);
    assert_int_equal(os_set_owner(fd, "", geteuid(), getegid()), 0);
    assert_int_equal(os_set_mode(fd, 0640), 0);
    use_attributes(fd);
    assert_int_equal(os_sync(fd), 0);
    assert_int_equal(os_try_lock_byte(fd, 0), 0);
    char data[8];
    assert_int_equal(os_read_at(fd, data, sizeof data, 0), 4);
    assert_int_equal(os_volume(fd, &(struct os_volume){0}), 0);
    assert_int_equal(os_rename(folder, "a", root, "b", OS_RENAME_NO_REPLACE), 0);
    assert_int_equal(os_make_link(folder, "l", "b"), 0);
    assert_int_equal(os_read_link(folder, "l", &text), 0);
    assert_int_not_equal(os_file_handle(folder, "l", &text), -EINTR);
    struct os_info info;
    assert_int_equal(os_stat(folder, "l", &info), 0);
    struct list entries = {0};
    assert_int_equal(os_list(root, &arena, &entries), 0);
    assert_int_equal(entries.count, 2);
    assert_int_equal(os_remove_tree(root, "d"), 0);
    return 0;
}

static void an_interrupted_call_is_made_again(void **state)
{
    (void)state;
    struct tracee *tracee = tracee_start_watching(WATCH_LOOKS_TOO, use_each_call, NULL);
    for (bool interrupted = false; tracee_next(tracee);) {
        /* Nothing depends on the result of that one. */
        interrupted = !interrupted && strcmp(tracee->call.kind->name, "fchmodat") != 0;
        if (interrupted)
            tracee_fail(tracee, EINTR);
    }
    assert_int_equal(tracee_finish(tracee), 0);
    assert_file("b", "text");
    assert_absent("d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crash_test(work_goes_on_without_the_optional_calls),
        crash_test(work_goes_on_without_the_flags_of_rename),
        crash_test(without_hard_links_too_nothing_is_changed),
        crash_test(without_openat2_no_path_leaves_the_project),
        crash_test(an_interrupted_call_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
