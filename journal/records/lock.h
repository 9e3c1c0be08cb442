/*
 * lock.h: every lock that one process may have to wait for.
 *
 * A lock dies with its holder, tells who that is, and is waited for only for a time. While it is
 * held, Ctrl-Z is put off (stops.h), so only SIGSTOP or a debugger can stop a holder. LMDB's own
 * mutexes are none of these things, and are therefore taken only under a lock from here.
 *
 * A folder's locks are ranges of its empty file `locks`. The length of a range is the holder's
 * process id and tag, so the name appears and goes in the same call as the lock.
 */
#ifndef JOURNAL_RECORDS_LOCK_H
#define JOURNAL_RECORDS_LOCK_H

#include "journal/base/error.h"
#include "journal/os/stops.h"

enum lock_kind {
    LOCK_OPENING,   /* a database's files and its table of readers */
    LOCK_WRITING,   /* its records */
    LOCK_UPKEEP,    /* whatever else the folder's user does in turns */
    LOCK_RECORDING, /* the journal's one open recording */
};

enum {
    LOCK_STOPPED_MS = 1000,  /* how long a stopped holder is waited for */
    LOCK_RUNNING_MS = 60000, /* and any other */
};

struct holder {
    int pid;
    uint64_t tag;
    bool stopped;
    int64_t since_ms; /* when it was first seen so */
};

/* All zeros wait for the times above. Use one again, and its time goes on while the holder stays.
 */
struct waiter {
    /* Asked once the holder is stopped or has been slow. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
    bool until_cancelled; /* however long that takes */
    uint64_t tag;         /* tells others what the lock is taken for; 0 for nothing */
    struct holder holder; /* who was in the way last; all zeros once the lock is taken */
};

struct lock {
    bool held;
    int fd;
    struct stops stops;
};

/*
 * `path` names the folder in messages. `waiter` may be NULL. Giving up is SUBTX_TIMEOUT or
 * SUBTX_CANCELLED, with the code "store_busy" and a message that names the holder.
 */
MUST_CHECK enum subtx_status lock_take(struct lock *lock, int dir_fd, const char *path,
                                       enum lock_kind kind, struct waiter *waiter,
                                       struct subtx_error *err);
/* Without waiting. */
bool lock_try(struct lock *lock, int dir_fd, enum lock_kind kind);
/* In the reverse order of taking. A zeroed lock is left alone. */
void lock_release(struct lock *lock);

/* Whether anybody holds it; true if that cannot be told. */
bool lock_is_taken(int dir_fd, enum lock_kind kind);

/* Whether `err` is that of giving up. */
bool lock_was_busy(const struct subtx_error *err);
/* Words such an error again, with what the holder's tag stands for. */
void lock_explain(struct subtx_error *err, const char *path, const struct holder *holder,
                  const char *purpose);

#endif
