#include "engine/confine/overlay/assembly.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define HARMLESS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define BY_DESCRIPTORS (MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH)

/* The root is opened anew each time, since a mount may have covered it. */
static int open_inside(const char *path)
{
    AUTO_CLOSE int root = open(ASSEMBLY_ROOT, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd = -1;
    do /* A rename anywhere makes the kernel doubt a "..". */
        fd = syscall(SYS_openat2, root, *path ? path : "/", &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return (int)fd;
}

static int open_or_make(const char *path, mode_t type);

/* Makes it if need be. */
static int open_parent(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = strndup(path, (size_t)(slash - path));
    *name = slash + 1;
    return parent ? open_or_make(parent, S_IFDIR) : -1;
}

static int open_or_make(const char *path, mode_t type)
{
    int fd = open_inside(path);
    if (fd >= 0 || errno != ENOENT || !*path)
        return fd;
    const char *name = NULL;
    AUTO_CLOSE int parent = open_parent(path, &name);
    bool made = parent >= 0 && (S_ISDIR(type) ? mkdirat(parent, name, 0755)
                                              : mknodat(parent, name, S_IFREG | 0444, 0)) == 0;
    return made ? open_inside(path) : -1;
}

static int copy_tree(const char *source, uint64_t attributes)
{
    AUTO_CLOSE int fd = (int)syscall(SYS_open_tree, AT_FDCWD, source,
                                     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    /* Otherwise what the system mounts later would appear here, and be writable. */
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    return fd >= 0 && syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                              sizeof change) == 0
               ? take_fd(&fd)
               : -1;
}

/* `options` has names and values in turn, and then NULL. */
static int new_tree(const char *type, unsigned attributes, const char *const *options)
{
    AUTO_CLOSE int system = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    bool made = system >= 0;
    for (; made && *options; options += 2)
        made = syscall(SYS_fsconfig, system, FSCONFIG_SET_STRING, options[0], options[1], 0) == 0;
    made = made && syscall(SYS_fsconfig, system, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    return made ? (int)syscall(SYS_fsmount, system, FSMOUNT_CLOEXEC, attributes) : -1;
}

/* Takes over `tree_fd`, which may be -1. */
static bool attach(int tree_fd, const char *target)
{
    AUTO_CLOSE int tree = tree_fd;
    struct stat info;
    if (tree < 0 || fstat(tree, &info) != 0)
        return false;
    AUTO_CLOSE int place = open_or_make(target, info.st_mode);
    return place >= 0 && syscall(SYS_move_mount, tree, "", place, "", BY_DESCRIPTORS) == 0;
}

static bool add_tmpfs(const char *target)
{
    static const char *const options[] = {"source", "tmpfs", "mode", "0755", NULL};
    return attach(new_tree("tmpfs", HARMLESS, options), target);
}

static bool add_folder(const char *target)
{
    AUTO_CLOSE int fd = open_or_make(target, S_IFDIR);
    return fd >= 0;
}

static bool add_link(const char *text, const char *target)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = open_parent(target, &name);
    return parent >= 0 && symlinkat(text, parent, name) == 0;
}

static bool add_device(const char *source, const char *target)
{
    return attach(copy_tree(source, MOUNT_ATTR_NOSUID), target);
}

static bool add_devices(void)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"/proc/self/fd", "/dev/fd"},       {"/proc/self/fd/0", "/dev/stdin"},
        {"/proc/self/fd/1", "/dev/stdout"}, {"/proc/self/fd/2", "/dev/stderr"},
        {"pts/ptmx", "/dev/ptmx"},
    };
    static const char *const options[] = {"source", "devpts", "ptmxmode", "0666",
                                          "mode",   "620",    NULL};
    bool done =
        add_tmpfs("/dev") && add_folder("/dev/shm") &&
        attach(new_tree("devpts", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, options), "/dev/pts");
    for (size_t i = 0; done && i < COUNT_OF(devices); i++)
        done = add_device(devices[i], devices[i]);
    for (size_t i = 0; done && i < COUNT_OF(links); i++)
        done = add_link(links[i][0], links[i][1]);
    /* The command's own terminal is not in the new /dev/pts, and needs a name. */
    char terminal[PATH_MAX];
    return done && (ttyname_r(STDOUT_FILENO, terminal, sizeof terminal) != 0 ||
                    add_device(terminal, "/dev/console"));
}

bool assembly_show(const char *folder, const char *name)
{
    AUTO_CLOSE int tree = copy_tree(folder, HARMLESS | MOUNT_ATTR_RDONLY);
    return tree >= 0 && (mkdir(name, 0700) == 0 || errno == EEXIST) &&
           syscall(SYS_move_mount, tree, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool is(const struct mount *mount, const char *option)
{
    return strcmp(mount->option, option) == 0;
}

bool assembly_add(const struct mount *mount)
{
    if (is(mount, "--symlink"))
        return add_link(mount->source, mount->target);
    if (is(mount, "--dir"))
        return add_folder(mount->target);
    if (is(mount, "--tmpfs"))
        return add_tmpfs(mount->target);
    if (is(mount, "--dev"))
        return add_devices();
    /* Moved and not copied, since bubblewrap reads the whole mount table several times. */
    if (mount->prepared && mount->prepared->folder)
        return attach(open(mount->prepared->name, O_PATH | O_CLOEXEC), mount->target);
    int tree = copy_tree(mount->source, HARMLESS | (is(mount, "--bind") ? 0 : MOUNT_ATTR_RDONLY));
    return (tree < 0 && errno == ENOENT && is(mount, "--ro-bind-try")) ||
           attach(tree, mount->target);
}

bool assembly_seal(const struct mount *mount)
{
    AUTO_CLOSE int fd = open_inside(mount->target);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    return fd >= 0 &&
           syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH, &change, sizeof change) == 0;
}
