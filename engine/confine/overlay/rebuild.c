#include "engine/confine/overlay/rebuild.h"

#include "journal/os/os.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SPARE_NAME ".subtx-exchange"

enum {
    DEPTH_MAX = 400, /* each level holds two descriptors */
    PASSES_MAX = 8,  /* over a folder to which the command keeps adding */
};

static int result_of(int rc)
{
    return rc < 0 ? -errno : rc;
}

static int look(struct rebuild_name at, struct statx *info)
{
    return result_of(statx(at.folder_fd, at.name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
                           STATX_BASIC_STATS | STATX_MNT_ID, info));
}

static int rename_plainly(struct rebuild_name from, struct rebuild_name to, unsigned flags)
{
    return result_of(renameat2(from.folder_fd, from.name, to.folder_fd, to.name, flags));
}

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

static const char *name_at(const struct list *entries, size_t index)
{
    return ((const struct os_entry *)entries->items[index])->name;
}

/* Copying up */

static int copy_up(const struct rebuild *rebuild, struct rebuild_name at, uint64_t mount, int depth)
{
    struct statx info;
    int rc = rebuild->is_wanted(rebuild->context) ? look(at, &info) : -EINTR;
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    if (info.stx_mnt_id != mount || depth > DEPTH_MAX)
        return -EXDEV;
    /* Setting any attribute does it, even to the value that it has. */
    const struct timespec times[] = {time_of(info.stx_atime), {.tv_nsec = UTIME_OMIT}};
    rc = result_of(utimensat(at.folder_fd, at.name, times, AT_SYMLINK_NOFOLLOW));
    if (rc < 0 || !S_ISDIR(info.stx_mode))
        return rc == -ENOENT ? 0 : rc;

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_directory(at.folder_fd, at.name);
    rc = fd < 0 ? fd : os_list(fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        rc = copy_up(rebuild, (struct rebuild_name){fd, name_at(&entries, i)}, mount, depth + 1);
    return rc;
}

/* Moving */

static int dress(int fd, const struct statx *info)
{
    const struct timespec times[] = {time_of(info->stx_atime), time_of(info->stx_mtime)};
    /* The set-group-ID bit can be given only to a folder of our own group. */
    bool done = fchown(fd, (uid_t)-1, getegid()) == 0 &&
                fchmod(fd, info->stx_mode & ALLPERMS) == 0 &&
                fchown(fd, info->stx_uid, info->stx_gid) == 0 && futimens(fd, times) == 0;
    return done ? 0 : -errno;
}

static int make_folder(struct rebuild_name at)
{
    int rc = result_of(mkdirat(at.folder_fd, at.name, S_IRWXU));
    int fd = rc < 0 ? rc : os_open_directory(at.folder_fd, at.name);
    if (rc == 0 && fd < 0)
        unlinkat(at.folder_fd, at.name, AT_REMOVEDIR);
    return fd;
}

/* A read-only folder can be renamed, but gives up no entry. */
static int open_writable(struct rebuild_name at, struct statx *info)
{
    AUTO_CLOSE int fd = os_open_directory(at.folder_fd, at.name);
    int rc = fd < 0 ? fd : look((struct rebuild_name){fd, ""}, info);
    if (rc == 0 && (info->stx_mode & S_IRWXU) != S_IRWXU)
        rc = result_of(fchmod(fd, (info->stx_mode & ALLPERMS) | S_IRWXU));
    return rc < 0 ? rc : take_fd(&fd);
}

static int move_folder(struct rebuild_name from, struct rebuild_name to);

/* `except` may be NULL. */
static int move_entries(int from_fd, int to_fd, const char *except)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = os_list(from_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        struct rebuild_name from = {from_fd, name_at(&entries, i)};
        struct rebuild_name to = {to_fd, from.name};
        if (except && strcmp(from.name, except) == 0)
            continue;
        rc = rename_plainly(from, to, RENAME_NOREPLACE);
        if (rc == -EXDEV || rc == -EACCES)
            rc = move_folder(from, to);
        if (rc == -ENOENT && look(from, &(struct statx){0}) == -ENOENT)
            rc = 0;
    }
    return rc;
}

/* After the failure `rc`, empties the new folder `made` into the old one, and removes it. */
static int take_back(int rc, struct rebuild_name made, int made_fd, int old_fd,
                     const struct statx *old)
{
    bool whole = rc != REBUILD_HALF_DONE &&
                 (made_fd < 0 || (move_entries(made_fd, old_fd, NULL) == 0 &&
                                  unlinkat(made.folder_fd, made.name, AT_REMOVEDIR) == 0));
    return whole && dress(old_fd, old) == 0 ? rc : REBUILD_HALF_DONE;
}

/* To a name that is free. */
static int move_folder(struct rebuild_name from, struct rebuild_name to)
{
    struct statx info;
    AUTO_CLOSE int from_fd = open_writable(from, &info);
    if (from_fd < 0)
        return from_fd;
    AUTO_CLOSE int to_fd = make_folder(to);
    int rc = to_fd < 0 ? to_fd : -ENOTEMPTY;
    for (int pass = 0; rc == -ENOTEMPTY && pass < PASSES_MAX; pass++) {
        rc = move_entries(from_fd, to_fd, NULL);
        if (rc == 0)
            rc = result_of(unlinkat(from.folder_fd, from.name, AT_REMOVEDIR));
    }
    if (rc < 0)
        return take_back(rc, to, to_fd, from_fd, &info);
    return dress(to_fd, &info) == 0 ? 0 : REBUILD_HALF_DONE;
}

static int move_over(struct rebuild_name from, struct rebuild_name to, unsigned flags)
{
    struct statx old;
    bool replaces = !(flags & RENAME_NOREPLACE) && look(to, &old) == 0;
    if (replaces && unlinkat(to.folder_fd, to.name, AT_REMOVEDIR) != 0)
        return -errno;
    int rc = move_folder(from, to);
    if (rc == 0 || rc == REBUILD_HALF_DONE || !replaces)
        return rc;
    AUTO_CLOSE int fd = make_folder(to);
    return fd >= 0 && dress(fd, &old) == 0 ? rc : REBUILD_HALF_DONE;
}

/*
 * Replaces a folder with a new one that has the same in it, which the kernel can rename. That is
 * filled inside the old one, so that a kill leaves the files within the command's scope.
 */
static int renew(struct rebuild_name at)
{
    struct statx info;
    AUTO_CLOSE int old_fd = open_writable(at, &info);
    if (old_fd < 0)
        return old_fd == -ENOTDIR || old_fd == -ELOOP ? 0 : old_fd;
    struct rebuild_name inside = {old_fd, SPARE_NAME};
    struct rebuild_name beside = {at.folder_fd, SPARE_NAME};
    AUTO_CLOSE int new_fd = make_folder(inside);
    int rc = new_fd < 0 ? new_fd : move_entries(old_fd, new_fd, SPARE_NAME);
    if (rc == 0)
        rc = rename_plainly(inside, beside, RENAME_NOREPLACE);
    if (rc < 0)
        return take_back(rc, inside, new_fd, old_fd, &info);
    rc = rename_plainly(beside, at, 0);
    if (rc < 0)
        return take_back(rc, beside, new_fd, old_fd, &info);
    return dress(new_fd, &info) == 0 ? 0 : REBUILD_HALF_DONE;
}

static int exchange(struct rebuild_name a, struct rebuild_name b)
{
    int rc = renew(a);
    if (rc == 0)
        rc = renew(b);
    return rc < 0 ? rc : rename_plainly(a, b, RENAME_EXCHANGE);
}

static bool has_entries(struct rebuild_name at)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_directory(at.folder_fd, at.name);
    return fd >= 0 && os_list(fd, &arena, &entries) == 0 && entries.count > 0;
}

static int rename_in_parts(const struct rebuild *rebuild, uint64_t mount)
{
    bool exchanges = rebuild->flags & RENAME_EXCHANGE;
    if (!exchanges && has_entries(rebuild->to))
        return -ENOTEMPTY;
    int rc = copy_up(rebuild, rebuild->from, mount, 0);
    if (rc == 0 && exchanges)
        rc = copy_up(rebuild, rebuild->to, mount, 0);
    if (rc < 0)
        return rc == -ENOSPC || rc == -EDQUOT || rc == -EIO || rc == -ENOMEM ? rc : -EXDEV;
    return exchanges ? exchange(rebuild->from, rebuild->to)
                     : move_over(rebuild->from, rebuild->to, rebuild->flags);
}

int rebuild_rename(const struct rebuild *rebuild)
{
    /* The kernel makes every check but that for an empty destination before it gives EXDEV. */
    int rc = rename_plainly(rebuild->from, rebuild->to, rebuild->flags);
    struct statx from;
    struct statx to;
    if (rc != -EXDEV || look((struct rebuild_name){rebuild->from.folder_fd, ""}, &from) < 0 ||
        look((struct rebuild_name){rebuild->to.folder_fd, ""}, &to) < 0 ||
        from.stx_mnt_id != to.stx_mnt_id)
        return rc;
    return rename_in_parts(rebuild, from.stx_mnt_id);
}
