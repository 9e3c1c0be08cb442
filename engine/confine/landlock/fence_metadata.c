#include "engine/confine/landlock/fence_metadata.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

/* `values` are the call's arguments after those that name the target. */
struct change {
    const struct trap_call *call;
    const uint64_t *values;
    const char *target;
};

static int outcome_of(int rc)
{
    return rc == 0 ? 0 : -errno;
}

static int set_mode(const struct change *change)
{
    return outcome_of(chmod(change->target, (mode_t)change->values[0]));
}

/* Root's tar and npm fail unless they can give files away, and no owner is ever published. */
static int set_owner(const struct change *change)
{
    int rc = outcome_of(chown(change->target, (uid_t)change->values[0], (gid_t)change->values[1]));
    return rc == -EPERM && geteuid() == 0 ? 0 : rc;
}

static int set_nanoseconds(const struct change *change)
{
    struct timespec times[2];
    uint64_t given = change->values[0];
    int rc = given ? trap_read(change->call, given, times, sizeof times) : 0;
    return rc < 0 ? rc : outcome_of(utimensat(AT_FDCWD, change->target, given ? times : NULL, 0));
}

static int set_microseconds(const struct change *change)
{
    struct timeval times[2];
    uint64_t given = change->values[0];
    int rc = given ? trap_read(change->call, given, times, sizeof times) : 0;
    return rc < 0 ? rc : outcome_of(utimes(change->target, given ? times : NULL));
}

static int set_seconds(const struct change *change)
{
    struct utimbuf times;
    uint64_t given = change->values[0];
    int rc = given ? trap_read(change->call, given, &times, sizeof times) : 0;
    return rc < 0 ? rc : outcome_of(utime(change->target, given ? &times : NULL));
}

static int set_attribute(const struct change *change)
{
    char name[XATTR_NAME_MAX + 1];
    char value[XATTR_SIZE_MAX];
    size_t size = change->values[2];
    if (size > sizeof value)
        return -E2BIG;
    int rc = trap_read_text(change->call, change->values[0], name, sizeof name);
    if (rc == 0 && size > 0)
        rc = trap_read(change->call, change->values[1], value, size);
    return rc < 0 ? rc
                  : outcome_of(setxattr(change->target, name, value, size, (int)change->values[3]));
}

static int remove_attribute(const struct change *change)
{
    char name[XATTR_NAME_MAX + 1];
    int rc = trap_read_text(change->call, change->values[0], name, sizeof name);
    return rc < 0 ? rc : outcome_of(removexattr(change->target, name));
}

enum naming {
    BY_PATH,
    BY_PATH_OF_LINK,
    BY_DESCRIPTOR,
    BY_BOTH,
};

/* Programs fall back on these from setxattrat(), file_setattr() and whatever else is refused. */
static const struct form {
    const char *name;
    int (*make)(const struct change *change);
    enum naming naming;
    unsigned flags_at; /* the index of its AT_ flags, or 0 */
} forms[] = {
    {"chmod", set_mode, BY_PATH, 0},
    {"fchmod", set_mode, BY_DESCRIPTOR, 0},
    {"fchmodat", set_mode, BY_BOTH, 0},
    {"fchmodat2", set_mode, BY_BOTH, 3},
    {"chown", set_owner, BY_PATH, 0},
    {"lchown", set_owner, BY_PATH_OF_LINK, 0},
    {"fchown", set_owner, BY_DESCRIPTOR, 0},
    {"fchownat", set_owner, BY_BOTH, 4},
    {"utime", set_seconds, BY_PATH, 0},
    {"utimes", set_microseconds, BY_PATH, 0},
    {"futimesat", set_microseconds, BY_BOTH, 0},
    {"utimensat", set_nanoseconds, BY_BOTH, 3},
    {"setxattr", set_attribute, BY_PATH, 0},
    {"lsetxattr", set_attribute, BY_PATH_OF_LINK, 0},
    {"fsetxattr", set_attribute, BY_DESCRIPTOR, 0},
    {"removexattr", remove_attribute, BY_PATH, 0},
    {"lremovexattr", remove_attribute, BY_PATH_OF_LINK, 0},
    {"fremovexattr", remove_attribute, BY_DESCRIPTOR, 0},
};

const char *fence_metadata_call(size_t index)
{
    return index < COUNT_OF(forms) ? forms[index].name : NULL;
}

static int open_target(const struct form *form, const struct trap_call *call)
{
    bool has_descriptor = form->naming == BY_DESCRIPTOR || form->naming == BY_BOTH;
    int fd = has_descriptor ? (int)call->arguments[0] : AT_FDCWD;
    uint64_t address = form->naming == BY_DESCRIPTOR ? 0 : call->arguments[has_descriptor];
    if (has_descriptor && !address) /* futimens() is utimensat() with no path */
        return fd < 0 ? -EBADF : trap_open(call, fd, "", 0);
    int flags = form->flags_at ? (int)call->arguments[form->flags_at] : 0;
    char path[PATH_MAX];
    int rc = trap_read_text(call, address, path, sizeof path);
    if (rc < 0)
        return rc;
    if (!*path && !(flags & AT_EMPTY_PATH))
        return -ENOENT;
    bool follows = form->naming != BY_PATH_OF_LINK && !(flags & AT_SYMLINK_NOFOLLOW);
    return trap_open(call, fd, path, follows ? 0 : O_NOFOLLOW);
}

int64_t fence_change_metadata(const struct fence *fence, size_t index, const struct trap_call *call)
{
    const struct form *form = &forms[index];
    AUTO_CLOSE int fd = open_target(form, call);
    char real[PATH_MAX];
    if (fd < 0)
        return fd;
    if (!fence_path_of(fd, real))
        return -ENAMETOOLONG;
    if (!fence_lets_write(fence, real))
        return -EROFS;
    struct fd_link link = fence_link_to(fd);
    return form->make(
        &(struct change){call, call->arguments + (form->naming == BY_BOTH ? 2 : 1), link.path});
}
