/* process.h: forking from a process that holds locks, a database and signal handlers. */
#ifndef JOURNAL_OS_PROCESS_H
#define JOURNAL_OS_PROCESS_H

#include "journal/base/cleanup.h"

#include <sys/types.h>

/*
 * As fork(), but gives a negative errno value on failure. The new process has every signal blocked
 * and at its default, and no descriptor but the `count` in `kept`, which become 0, 1, 2 and so on,
 * close-on-exec. It may only make system calls, and must end with exec or _exit.
 */
MUST_CHECK pid_t process_fork(const int *kept, int count);
void process_reap(pid_t process);

/* Both ends are close-on-exec, and -1 once closed. */
struct channel {
    int read_fd;
    int write_fd;
};

#define CHANNEL_CLOSED \
    {                  \
        -1, -1         \
    }

MUST_CHECK int channel_open(struct channel *channel);
void channel_close(struct channel *channel);
/* Closes a descriptor unless it is -1, and makes it so. */
void descriptor_drop(int *fd);

#endif
