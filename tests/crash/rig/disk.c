#include "tests/crash/rig/disk.h"

#include "journal/base/path.h"
#include "journal/os/os.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    EXIT_SKIPPED = 77,
};

int __real_os_rename(int from_fd, const char *from, int to_fd, const char *to, enum os_rename how);
int __wrap_os_rename(int from_fd, const char *from, int to_fd, const char *to, enum os_rename how);
int __real_os_link(int from_fd, const char *from, int to_fd, const char *to);
int __wrap_os_link(int from_fd, const char *from, int to_fd, const char *to);

enum disk disk_in_use;
static size_t *refusals; /* in shared memory */

static int refuse(int error)
{
    ++*refusals;
    return -error;
}

size_t disk_refusals(void)
{
    return *refusals;
}

int __wrap_os_rename(int from_fd, const char *from, int to_fd, const char *to, enum os_rename how)
{
    bool refused = disk_in_use == DISK_NO_FLAGS || disk_in_use == DISK_NO_FLAGS_OR_LINKS
                       ? how != OS_RENAME_REPLACE
                       : disk_in_use == DISK_NO_EXCHANGE && how == OS_RENAME_EXCHANGE;
    return refused ? refuse(EINVAL) : __real_os_rename(from_fd, from, to_fd, to, how);
}

int __wrap_os_link(int from_fd, const char *from, int to_fd, const char *to)
{
    bool refused = disk_in_use == DISK_NO_EXCHANGE || disk_in_use == DISK_NO_FLAGS_OR_LINKS;
    return refused ? refuse(EPERM) : __real_os_link(from_fd, from, to_fd, to);
}

static enum disk chosen_disk(void)
{
    static const char *const names[] = {
        [DISK_BINDFS] = "bindfs", [DISK_NO_FLAGS] = "no_flags", [DISK_NO_EXCHANGE] = "no_exchange"};
    const char *name = os_variable("SUBTX_TEST_DISK");
    for (size_t i = DISK_BINDFS; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum disk)i;
    if (name)
        fail_test("there is no disk called %s", name);
    return DISK_USUAL;
}

void disk_set_up(const struct fixture *fixture)
{
    if (!refusals)
        refusals =
            mmap(NULL, sizeof *refusals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_system(refusals != MAP_FAILED);
    disk_in_use = chosen_disk();
    if (disk_in_use != DISK_BINDFS)
        return;
    if (run_shell("cd '%s' && mkdir -p behind && bindfs --no-allow-other behind '%s'",
                  fixture->base, fixture->root) != 0) {
        print_message("SKIPPED: bindfs cannot be mounted here\n");
        remove_tree(fixture->base);
        fflush(NULL);
        _exit(EXIT_SKIPPED);
    }
    assert_system(chdir(fixture->root) == 0);
}

void disk_tear_down(const struct fixture *fixture)
{
    assert_system(chdir("/") == 0);
    if (disk_in_use == DISK_BINDFS)
        assert_int_equal(run_shell("fusermount -uz '%s'", fixture->root), 0);
}

bool disk_is_in_mid_swap(const char *path)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO_CLOSE int folder_fd =
        os_open_beneath(AT_FDCWD, arena_bytes(&arena, path_parent(bytes_of(path))));
    struct list entries = {0};
    struct os_info info;
    if (disk_in_use == DISK_USUAL || folder_fd < 0 ||
        os_stat(folder_fd, path_name(path), &info) == 0)
        return false;
    assert_int_equal(os_list(folder_fd, &arena, &entries), 0);
    for (size_t i = 0; i < entries.count; i++)
        if (path_is_temporary(((const struct os_entry *)entries.items[i])->name))
            return true;
    return false;
}
