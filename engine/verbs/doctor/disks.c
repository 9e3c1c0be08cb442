/* Whether the project's and the store's file systems offer what the journal relies on. */
#include "engine/verbs/doctor/checkup.h"

#include "journal/base/hash.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#define PROJECT_DISK "project_disk"
#define STORE_DISK "store_disk"

enum {
    LOW_SPACE_MIB = 64,
};

static int try_publishing(int folder_fd, int file_fd, bool *exchanges, const char **operation)
{
    *operation = "sync a file";
    int rc = os_sync(file_fd);
    if (rc < 0)
        return rc;
    *operation = "rename without replacing (RENAME_NOREPLACE), nor make a hard link,";
    rc = os_rename(folder_fd, "a", folder_fd, "b", OS_RENAME_NO_REPLACE);
    if (os_lacks_rename(rc)) {
        *exchanges = false;
        rc = os_link(folder_fd, "a", folder_fd, "b");
    } else if (rc == 0) {
        *operation = "exchange two names (RENAME_EXCHANGE)";
        AUTO_CLOSE int fd = os_open(folder_fd, "a", O_WRONLY | O_CREAT | O_EXCL, 0600);
        rc = fd < 0 ? fd : os_rename(folder_fd, "a", folder_fd, "b", OS_RENAME_EXCHANGE);
        *exchanges = rc == 0;
        if (fd >= 0 && os_lacks_rename(rc))
            rc = 0;
    }
    if (rc < 0)
        return rc;
    *operation = "sync a folder";
    return os_sync(folder_fd);
}

/* What is missing without being needed. The file "a" is open for writing. */
static const char *find_weakness(int folder_fd)
{
    struct os_volume volume = {0};
    if (os_volume(folder_fd, &volume) == 0 && volume.network)
        return "it is a network file system, so writers on other machines can escape notice";
    struct os_info info;
    AUTO(buffer_release) struct buffer handle = {0};
    if (os_stat(folder_fd, "a", &info) < 0 ||
        (info.birth_ns == 0 &&
         (volume.overlay || volume.fuse || os_file_handle(folder_fd, "a", &handle) < 0)))
        return "it has neither file handles nor birth times, so only inode numbers tell files "
               "apart";
    AUTO_CLOSE int reader_fd = os_open(folder_fd, "a", O_RDONLY, 0);
    if (reader_fd < 0 || !os_has_writer(reader_fd))
        return "it has no leases, so a program that holds a file open for writing goes unnoticed";
    return NULL;
}

/* Only ext4 has such a file in /sys, under the name of its device. */
static bool is_ext4_without_journal(int folder_fd, struct arena *arena)
{
    struct os_info info;
    if (os_stat(folder_fd, "", &info) < 0)
        return false;
    AUTO(buffer_release) struct buffer device = {0};
    const char *link =
        arena_format(arena, "/sys/dev/block/%u:%u", major(info.device), minor(info.device));
    if (!link || os_read_link(AT_FDCWD, link, &device) < 0)
        return false;
    const char *file =
        arena_format(arena, "/sys/fs/ext4/%s/journal_task", path_name(buffer_text(&device)));
    AUTO_CLOSE int fd = file ? os_open(AT_FDCWD, file, O_RDONLY, 0) : -ENOMEM;
    char first = 0; /* of a process id, or of "<none>" */
    return fd >= 0 && os_read_at(fd, &first, 1, 0) == 1 && first == '<';
}

static struct finding try_folder(int root_fd, const char *root, const char *name,
                                 struct arena *arena)
{
    const char *operation = "create a file";
    int rc = os_make_directory(root_fd, name, S_IRWXU);
    AUTO_CLOSE int folder_fd = rc < 0 ? rc : os_open_directory(root_fd, name);
    AUTO_CLOSE int file_fd =
        folder_fd < 0 ? folder_fd : os_open(folder_fd, "a", O_WRONLY | O_CREAT | O_EXCL, 0600);
    bool exchanges = true;
    rc = file_fd < 0 ? file_fd : try_publishing(folder_fd, file_fd, &exchanges, &operation);
    if (rc < 0)
        return (struct finding){
            PROJECT_DISK, SEVERITY_PROBLEM,
            arena_format(arena, "cannot %s in %s: %s", operation, root, strerror(-rc)),
            "The project must be writable, and on a file system such as ext4, xfs or btrfs."};
    const char *weakness = find_weakness(folder_fd);
    if (!exchanges)
        return (struct finding){
            PROJECT_DISK, SEVERITY_WARNING,
            arena_format(arena,
                         "it cannot exchange two names (RENAME_EXCHANGE), so a file is missing for "
                         "a moment while it is replaced, or after a crash until recovery%s%s",
                         weakness ? "; and " : "", weakness ? weakness : ""),
            NULL};
    if (weakness)
        return (struct finding){PROJECT_DISK, SEVERITY_WARNING, weakness, NULL};
    if (is_ext4_without_journal(folder_fd, arena))
        return (struct finding){PROJECT_DISK, SEVERITY_WARNING,
                                "it is ext4 without a journal, where a power cut can tear a move "
                                "or a new folder or link",
                                "While it is unmounted, `tune2fs -O has_journal DEVICE` adds one."};
    return (struct finding){PROJECT_DISK, SEVERITY_OK,
                            "atomic swaps, syncs, leases and file identities work", NULL};
}

void checkup_project_disk(struct checkup *checkup, const char *root)
{
    struct subtx_error err;
    AUTO_CLOSE int root_fd = os_open_path(root);
    if (root_fd < 0) {
        error_fill_io(&err, root_fd, "open the project", root);
        checkup_add_error(checkup, PROJECT_DISK, SEVERITY_PROBLEM, &err);
        return;
    }
    char name[] = PATH_TEMPORARY_PREFIX "doctor-0123456789abcdef";
    char *tag = strrchr(name, '-') + 1;
    random_hex(tag, strlen(tag) + 1);
    struct finding finding = try_folder(root_fd, root, name, &checkup->arena);
    int rc = os_remove_tree(root_fd, name);
    if (rc < 0 && finding.severity != SEVERITY_PROBLEM) {
        error_fill_io(&err, rc, "remove", name);
        checkup_add_error(checkup, PROJECT_DISK, SEVERITY_PROBLEM, &err);
        return;
    }
    checkup_add(checkup, finding);
}

static int open_nearest_folder(const char *path, struct arena *arena)
{
    for (struct bytes rest = bytes_of(path); rest.size > 0; rest = path_parent(rest)) {
        const char *folder = arena_bytes(arena, rest);
        int fd = folder ? os_open_path(folder) : -ENOMEM;
        if (fd != -ENOENT)
            return fd;
    }
    return os_open_path("/");
}

void checkup_store_disk(struct checkup *checkup)
{
    if (!checkup->store)
        return;
    struct arena *arena = &checkup->arena;
    AUTO_CLOSE int fd = open_nearest_folder(checkup->store, arena);
    struct os_volume volume = {0};
    int rc = fd < 0 ? fd : os_volume(fd, &volume);
    if (rc == 0 && faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
        rc = -errno;

    struct statfs kind;
    uint64_t free_mib = volume.free_bytes >> 20;
    struct finding finding = {STORE_DISK, SEVERITY_WARNING, NULL,
                              "SUBTX_HOME chooses where stores are kept."};
    if (rc < 0 || volume.network) {
        finding.severity = SEVERITY_PROBLEM;
        finding.message =
            rc < 0 ? arena_format(arena, "cannot write %s: %s", checkup->store, strerror(-rc))
                   : "it is a network file system, where the store's locks do not hold";
    } else if (free_mib < LOW_SPACE_MIB) {
        finding.message = arena_format(arena, "only %" PRIu64 " MiB are free", free_mib);
        finding.advice = "Free some space; `subtx gc` prunes old history.";
    } else if (fstatfs(fd, &kind) == 0 && kind.f_type == TMPFS_MAGIC) {
        finding.message =
            "it is in memory, so work that a power cut interrupts cannot be taken back";
    } else {
        finding =
            (struct finding){STORE_DISK, SEVERITY_OK,
                             arena_format(arena, "local, %" PRIu64 " MiB free", free_mib), NULL};
    }
    checkup_add(checkup, finding);
}
