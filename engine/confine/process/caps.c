#include "engine/confine/process/caps.h"

#include "engine/confine/process/footprint.h"
#include "journal/os/clock.h"
#include "journal/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    SHORTEST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 100,
    PAUSE_PER_WORK = 10,
    THREADS_PER_PROCESS = 64, /* so that node is one process, and endless threads still end */
};

/* Or a negative errno value. */
enum verdict {
    WITHIN_CAPS,
    TOO_MUCH_MEMORY,
    TOO_MANY_PROCESSES,
    WATCHER_KILLED,
};

/* The watcher's descriptors. */
enum {
    VERDICT_FD = STDERR_FILENO + 1,
    STOP_FD,
    FD_COUNT,
};

struct watcher {
    const struct capped *capped;
    struct descendants group;
    struct footprint footprint;
    bool knows_mounts;
};

static uint64_t count_processes(const struct descendants *group)
{
    uint64_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        count += (group->items[i].threads + THREADS_PER_PROCESS - 1) / THREADS_PER_PROCESS;
    return count;
}

/* A helper that is a fork of subtx holds a share of subtx's memory, which is not the command's. */
static int check_memory(const struct watcher *watcher)
{
    const struct capped *capped = watcher->capped;
    AUTO(buffer_release) struct buffer own = {0};
    for (size_t i = 0; i < watcher->group.count; i++)
        if (capped->helpers == 0 || watcher->group.items[i].parent != capped->supervisor)
            buffer_append(&own, &watcher->group.items[i], sizeof *watcher->group.items);
    if (own.failed)
        return -ENOMEM;
    struct descendants group = {.items = (void *)own.data, .count = own.size / sizeof *group.items};
    return footprint_exceeds(&watcher->footprint, &group, capped->caps.memory_bytes)
               ? TOO_MUCH_MEMORY
               : WITHIN_CAPS;
}

/* Until its exec, the command's process is a fork of subtx too. */
static bool has_begun(const struct descendants *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (!group->items[i].only_forked)
            return true;
    return false;
}

static int look(struct watcher *watcher)
{
    const struct capped *capped = watcher->capped;
    struct descendants *group = &watcher->group;
    int rc = descendants_find(group);
    if (rc < 0 || group->count <= capped->helpers) /* the sandbox may still lack its mounts */
        return rc;
    if (capped->caps.processes && count_processes(group) - capped->helpers > capped->caps.processes)
        return TOO_MANY_PROCESSES;
    if (!capped->caps.memory_bytes || !has_begun(group))
        return WITHIN_CAPS;
    if (!watcher->knows_mounts) {
        footprint_add_mounts(&watcher->footprint, capped->supervisor);
        for (size_t i = 0; i <= capped->helpers; i++)
            footprint_add_mounts(&watcher->footprint, group->items[i].id);
        watcher->knows_mounts = true;
    }
    return check_memory(watcher);
}

/* Until there is a verdict, or subtx is gone. */
static int keep_looking(const struct capped *capped)
{
    struct watcher watcher = {capped, .group = {.ancestor = capped->supervisor}};
    int verdict = WITHIN_CAPS;
    int64_t pause_ms = 0;
    while (verdict == WITHIN_CAPS &&
           poll(&(struct pollfd){.fd = VERDICT_FD}, 1, (int)pause_ms) <= 0) {
        int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        verdict = look(&watcher);
        pause_ms = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PAUSE_PER_WORK / 1000000;
        pause_ms = pause_ms < SHORTEST_PAUSE_MS  ? SHORTEST_PAUSE_MS
                   : pause_ms > LONGEST_PAUSE_MS ? LONGEST_PAUSE_MS
                                                 : pause_ms;
    }
    descendants_release(&watcher.group);
    footprint_release(&watcher.footprint);
    return verdict;
}

static bool stop_command(int stop_fd)
{
    return write(stop_fd, "", 1) == 1;
}

static _Noreturn void watcher_main(const struct capped *capped)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsid(); /* out of reach of job control, and with a share of the processor of its own */
    int verdict = keep_looking(capped);
    bool told = write(VERDICT_FD, &verdict, sizeof verdict) == sizeof verdict;
    _exit(stop_command(STOP_FD) && told ? EXIT_SUCCESS : EXIT_FAILURE);
}

void caps_start(struct caps_watch *watch, const struct capped *capped)
{
    *watch = (struct caps_watch){.caps = capped->caps, .stop_fd = capped->stop_fd};
    if (!capped->caps.memory_bytes && !capped->caps.processes)
        return;
    int ends[2] = {-1, -1};
    pid_t watcher =
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0
            ? -errno
            : process_fork((const int[FD_COUNT]){-1, -1, -1, ends[1], capped->stop_fd}, FD_COUNT);
    if (watcher == 0)
        watcher_main(capped);
    cleanup_close(&ends[1]);
    if (watcher < 0) {
        cleanup_close(&ends[0]);
        watch->verdict = watcher;
        stop_command(capped->stop_fd);
        return;
    }
    watch->watcher = watcher;
    watch->verdict_fd = ends[0];
}

void caps_check(struct caps_watch *watch)
{
    /* Its end of the pipe closes when it ends. */
    if (!watch->watcher || poll(&(struct pollfd){.fd = watch->verdict_fd}, 1, 0) <= 0)
        return;
    caps_stop(watch);
    if (watch->verdict == WITHIN_CAPS)
        watch->verdict = WATCHER_KILLED;
    stop_command(watch->stop_fd);
}

void caps_stop(struct caps_watch *watch)
{
    if (!watch->watcher)
        return;
    kill(watch->watcher, SIGKILL);
    process_wait(watch->watcher);
    watch->watcher = 0;
    if (read(watch->verdict_fd, &watch->verdict, sizeof watch->verdict) != sizeof watch->verdict)
        watch->verdict = WITHIN_CAPS;
    drop_fd(&watch->verdict_fd);
}

enum subtx_status caps_judge(const struct caps_watch *watch, struct subtx_error *err)
{
    if (watch->verdict == TOO_MUCH_MEMORY)
        return error_set(err, SUBTX_LIMIT, "max_memory",
                         "the command used more than %" PRIu64 " MiB of memory and was killed; do "
                         "less at once, or raise --max-memory",
                         watch->caps.memory_bytes >> 20);
    if (watch->verdict == TOO_MANY_PROCESSES)
        return error_set(err, SUBTX_LIMIT, "max_processes",
                         "the command ran more than %" PRIu64 " %s and was killed; do less at "
                         "once, or raise --max-processes",
                         watch->caps.processes,
                         watch->caps.processes == 1 ? "process" : "processes");
    if (watch->verdict == WATCHER_KILLED)
        return error_set(err, SUBTX_IO, "io",
                         "the command was stopped, because the process that holds it to "
                         "--max-memory and --max-processes was killed; check the free memory, and "
                         "run it again");
    return watch->verdict < 0 ? error_io(err, watch->verdict, "measure", "the command's processes")
                              : SUBTX_OK;
}

bool caps_were_passed(const struct subtx_error *err)
{
    return strcmp(err->code, "max_memory") == 0 || strcmp(err->code, "max_processes") == 0;
}
