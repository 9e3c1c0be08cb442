#include "engine/confine/process/footprint.h"

#include "engine/confine/process/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define MEMFD_PREFIX "/memfd:"

enum {
    KERNEL_STACK_BYTES = 16 * 1024,
    PROC_PATH_BYTES = 64,
};

struct usage {
    uint64_t private_bytes;
    uint64_t shared_bytes;
};

/* False if `seen` had it already. */
static bool is_new(struct map *seen, struct arena *arena, uint64_t number)
{
    return !map_get(seen, BYTES_OF_VALUE(number)) &&
           map_put(seen, arena, BYTES_OF_VALUE(number), seen);
}

/* Files in memory */

/* Keeps a descriptor of each new tmpfs in `fds`, unless that is NULL. */
static void meet_mounts(struct footprint *footprint, pid_t process, struct buffer *fds)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/mounts", (int)process);
    FILE *table = setmntent(path, "re");
    if (!table)
        return;
    char line[2 * PATH_MAX];
    for (struct mntent mount; getmntent_r(table, &mount, line, sizeof line);) {
        if (strcmp(mount.mnt_type, "tmpfs") != 0)
            continue;
        snprintf(path, sizeof path, "/proc/%d/root%s", (int)process, mount.mnt_dir);
        int fd = open(path, O_PATH | O_CLOEXEC);
        struct stat info;
        struct statfs system; /* another mount may cover it */
        if (fd >= 0 && fstat(fd, &info) == 0 && fstatfs(fd, &system) == 0 &&
            system.f_type == TMPFS_MAGIC &&
            is_new(&footprint->devices, &footprint->arena, info.st_dev) && fds)
            buffer_append(fds, &fd, sizeof fd);
        else
            cleanup_close(&fd);
    }
    endmntent(table);
}

void footprint_add_mounts(struct footprint *footprint, pid_t process)
{
    meet_mounts(footprint, getpid(), NULL);
    meet_mounts(footprint, process, &footprint->fds);
}

static uint64_t bytes_in_mounts(const struct footprint *footprint)
{
    uint64_t sum = 0;
    const int *fds = (const void *)footprint->fds.data;
    for (size_t i = 0; i < footprint->fds.size / sizeof *fds; i++) {
        struct statfs system;
        if (fstatfs(fds[i], &system) == 0)
            sum += (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize;
    }
    return sum;
}

static uint64_t bytes_in_memfds(const char *process, struct map *seen, struct arena *arena)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/fd", process);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char start[sizeof MEMFD_PREFIX] = "";
        struct stat info;
        if (readlinkat(dirfd(folder), entry->d_name, start, sizeof start - 1) > 0 &&
            strcmp(start, MEMFD_PREFIX) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &info, 0) == 0 &&
            is_new(seen, arena, info.st_ino))
            sum += (uint64_t)info.st_blocks * S_BLKSIZE;
    }
    closedir(folder);
    return sum;
}

/* Processes */

/* Once its first thread has ended, a process shows its memory only in the folders of the others. */
static void find_folder(const struct process_state *process, char folder[PROC_PATH_BYTES])
{
    snprintf(folder, PROC_PATH_BYTES, "/proc/%d/task", (int)process->id);
    DIR *threads = process->is_zombie ? opendir(folder) : NULL;
    long thread = process->id;
    for (const struct dirent *entry; threads && (entry = readdir(threads));)
        thread = strtol(entry->d_name, NULL, 10);
    if (threads)
        closedir(threads);
    snprintf(folder, PROC_PATH_BYTES, "/proc/%d/task/%ld", (int)process->id, thread);
}

static bool read_in(const char *folder, const char *name, struct buffer *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return system_read(path, text) == 0 && text->size > 0;
}

static uint64_t bytes_at(const struct buffer *text, const char *label)
{
    const char *line = strstr(buffer_text(text), label);
    return line ? strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

/* As the child of vfork() or posix_spawn() does until its exec. kcmp(2) is often forbidden. */
static bool borrows_memory(pid_t id)
{
    struct process_state child;
    struct process_state parent;
    return descendants_read_state(id, &child) && child.only_forked &&
           descendants_read_state(child.parent, &parent) &&
           child.mapped_bytes == parent.mapped_bytes &&
           child.resident_pages == parent.resident_pages;
}

enum precision {
    ROUGH, /* from counters, by which a page counts for each process that has it */
    EXACT, /* each has its share; the kernel walks all their pages for this */
};

static void add_process(const struct process_state *process, enum precision precision,
                        struct usage *usage)
{
    if (precision == EXACT && borrows_memory(process->id))
        return;
    char folder[PROC_PATH_BYTES];
    find_folder(process, folder);
    AUTO(buffer_release) struct buffer shares = {0};
    AUTO(buffer_release) struct buffer status = {0};
    bool has_shares = precision == EXACT && read_in(folder, "smaps_rollup", &shares);
    if (!read_in(folder, "status", &status))
        return;
    usage->private_bytes += bytes_at(&status, "\nVmPTE:") + process->threads * KERNEL_STACK_BYTES;
    if (has_shares) {
        usage->private_bytes += bytes_at(&shares, "\nPss_Anon:") + bytes_at(&shares, "\nSwapPss:");
        usage->shared_bytes += bytes_at(&shares, "\nPss_Shmem:");
    } else { /* also for one that forbids a closer look */
        usage->private_bytes += bytes_at(&status, "\nRssAnon:") + bytes_at(&status, "\nVmSwap:");
        usage->shared_bytes += bytes_at(&status, "\nRssShmem:");
    }
}

static uint64_t measure(const struct descendants *group, enum precision precision,
                        uint64_t file_bytes)
{
    struct usage usage = {0};
    for (size_t i = 0; i < group->count; i++)
        add_process(&group->items[i], precision, &usage);
    return usage.private_bytes +
           (usage.shared_bytes > file_bytes ? usage.shared_bytes : file_bytes);
}

bool footprint_exceeds(const struct footprint *footprint, const struct descendants *group,
                       uint64_t limit_bytes)
{
    AUTO(arena_release) struct arena arena = {0};
    struct map memfds = {0};
    uint64_t file_bytes = bytes_in_mounts(footprint);
    for (size_t i = 0; i < group->count; i++) {
        char folder[PROC_PATH_BYTES];
        find_folder(&group->items[i], folder);
        file_bytes += bytes_in_memfds(folder, &memfds, &arena);
    }
    /* Twice, since the share of one that ends during a measurement counts again for the others. */
    static const enum precision steps[] = {ROUGH, EXACT, EXACT};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (measure(group, steps[i], file_bytes) <= limit_bytes)
            return false;
    return true;
}

void footprint_release(struct footprint *footprint)
{
    int *fds = (void *)footprint->fds.data;
    for (size_t i = 0; i < footprint->fds.size / sizeof *fds; i++)
        cleanup_close(&fds[i]);
    buffer_release(&footprint->fds);
    arena_release(&footprint->arena);
}
