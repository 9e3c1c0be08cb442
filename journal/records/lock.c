#include "journal/records/lock.h"

#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LOCKS_FILE "locks"
#define BUSY_CODE "store_busy"

enum {
    PID_BITS = 22, /* all that Linux has */
    KIND_SHIFT = 60,
    /* The kernel has no wait with a deadline for these locks, so it is made of pauses. */
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 1000,
    STOPPED_PAUSE_US = 10000,
    LOOK_EVERY_MS = 10,
};

static uint64_t start_of(enum lock_kind kind)
{
    return (uint64_t)kind << KIND_SHIFT;
}

static int open_locks(int dir_fd)
{
    int fd = os_open(dir_fd, LOCKS_FILE, O_RDWR, 0);
    return fd == -ENOENT ? os_open(dir_fd, LOCKS_FILE, O_RDWR | O_CREAT, 0600) : fd;
}

/* Takes over `*fd` if it succeeds. */
static int try_once(struct lock *lock, int *fd, enum lock_kind kind, uint64_t tag)
{
    uint64_t name = (tag << PID_BITS | (uint64_t)getpid()) % (UINT64_C(1) << KIND_SHIFT);
    struct stops stops = stops_defer();
    int rc = os_try_lock_range(*fd, start_of(kind), name);
    if (rc < 0)
        stops_allow(&stops);
    else
        *lock = (struct lock){true, take_fd(fd), stops};
    return rc;
}

bool lock_try(struct lock *lock, int dir_fd, enum lock_kind kind)
{
    AUTO_CLOSE int fd = open_locks(dir_fd);
    return fd >= 0 && try_once(lock, &fd, kind, 0) == 0;
}

void lock_release(struct lock *lock)
{
    if (!lock->held)
        return;
    /* Closing is not enough if another thread has forked meanwhile. */
    os_unlock_ranges(lock->fd);
    cleanup_close(&lock->fd);
    lock->held = false;
    stops_allow(&lock->stops);
}

bool lock_is_taken(int dir_fd, enum lock_kind kind)
{
    AUTO_CLOSE int fd = open_locks(dir_fd);
    return fd < 0 || os_locked_length(fd, start_of(kind)) != 0;
}

/* False if the lock has just come free. */
static bool look_at_holder(int fd, enum lock_kind kind, int64_t now_ms, struct holder *holder)
{
    int64_t name = os_locked_length(fd, start_of(kind));
    if (name == 0)
        return false;
    struct holder found = {.since_ms = now_ms};
    if (name > 0) {
        found.pid = (int)(name % (1 << PID_BITS));
        found.tag = (uint64_t)name >> PID_BITS;
        found.stopped = os_is_stopped(found.pid);
    }
    if (holder->since_ms == 0 || found.pid != holder->pid || found.tag != holder->tag ||
        found.stopped != holder->stopped)
        *holder = found;
    return true;
}

/* A holder that is at work is given a moment, so that ordinary contention fails nobody. */
static enum subtx_status decide(const struct waiter *waiter, int64_t began_ms, int64_t now_ms)
{
    const struct holder *holder = &waiter->holder;
    if ((holder->stopped || now_ms - began_ms >= LOCK_STOPPED_MS) && waiter->cancelled &&
        waiter->cancelled(waiter->context))
        return SUBTX_CANCELLED;
    int64_t limit_ms = holder->stopped ? LOCK_STOPPED_MS : LOCK_RUNNING_MS;
    return waiter->until_cancelled || now_ms - holder->since_ms < limit_ms ? SUBTX_OK
                                                                           : SUBTX_TIMEOUT;
}

bool lock_was_busy(const struct subtx_error *err)
{
    return strcmp(err->code, BUSY_CODE) == 0;
}

void lock_explain(struct subtx_error *err, const char *path, const struct holder *holder,
                  const char *purpose)
{
    char cure[96] = "; try again when that has finished";
    if (holder->stopped)
        snprintf(cure, sizeof cure, ", which is stopped; let it go on (`kill -CONT %d`), or end it",
                 holder->pid);
    error_fill(err, err->status, BUSY_CODE, NULL, "the store %s is locked by process %d%s%s%s%s",
               path, holder->pid, *purpose ? " (" : "", purpose, *purpose ? ")" : "", cure);
}

static enum subtx_status wait_for(struct lock *lock, int *fd, const char *path, enum lock_kind kind,
                                  struct waiter *waiter, struct subtx_error *err)
{
    int64_t began_ms = clock_monotonic_ms();
    int64_t looked_ms = began_ms;
    long pause_us = FIRST_PAUSE_US;
    for (int rc; (rc = try_once(lock, fd, kind, waiter->tag)) != 0;) {
        if (rc != -EAGAIN)
            return error_io(err, rc, "lock the store", path);
        int64_t now_ms = clock_monotonic_ms();
        if (now_ms - looked_ms >= LOOK_EVERY_MS &&
            look_at_holder(*fd, kind, now_ms, &waiter->holder)) {
            looked_ms = now_ms;
            enum subtx_status status = decide(waiter, began_ms, now_ms);
            if (status != SUBTX_OK) {
                err->status = status;
                lock_explain(err, path, &waiter->holder, "");
                return status;
            }
        }
        long sleep_us = waiter->holder.stopped ? STOPPED_PAUSE_US : pause_us;
        nanosleep(&(struct timespec){.tv_nsec = sleep_us * 1000}, NULL);
        pause_us += pause_us < LONGEST_PAUSE_US ? FIRST_PAUSE_US : 0;
    }
    waiter->holder = (struct holder){0};
    return SUBTX_OK;
}

enum subtx_status lock_take(struct lock *lock, int dir_fd, const char *path, enum lock_kind kind,
                            struct waiter *waiter, struct subtx_error *err)
{
    /* A description of its own, so that threads keep each other out as processes do. */
    AUTO_CLOSE int fd = open_locks(dir_fd);
    if (fd < 0)
        return error_io(err, fd, "lock the store", path);
    return wait_for(lock, &fd, path, kind, waiter ? waiter : &(struct waiter){0}, err);
}
