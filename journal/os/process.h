/*
 * process.h: starting a helper from a process that holds locks, a database and signal handlers.
 *
 * A helper has no descriptor but the `count` in `kept`, which become 0, 1, 2 and so on; -1 stands
 * for /dev/null. It has none of our signal handlers. A failure gives a negative errno value.
 */
#ifndef JOURNAL_OS_PROCESS_H
#define JOURNAL_OS_PROCESS_H

#include "journal/base/cleanup.h"

#include <sys/types.h>

/* Runs a program with our environment, in a session of its own. `words` ends with NULL. */
MUST_CHECK pid_t process_spawn(const char *program, char *const *words, const int *kept, int count);

/*
 * As fork(), for what posix_spawn() cannot do, such as entering a namespace. The helper has every
 * signal blocked, its descriptors are close-on-exec, and it must end with exec or _exit.
 */
MUST_CHECK pid_t process_fork(const int *kept, int count);

/*
 * The same, for a helper that answers on its standard output, which we read at `*answer_fd`. It
 * dies with the calling thread, and leaves SIGINT, SIGTERM and SIGHUP to us.
 */
MUST_CHECK pid_t process_fork_answering(int *answer_fd);

/* Waits for its end. Gives the exit status, or 128 plus the number of the signal that killed it. */
int process_wait(pid_t process);

#endif
