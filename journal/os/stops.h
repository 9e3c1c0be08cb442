/* stops.h: putting off Ctrl-Z and the terminal's other stops while others could be kept waiting. */
#ifndef JOURNAL_OS_STOPS_H
#define JOURNAL_OS_STOPS_H

#include <signal.h>

struct stops {
    sigset_t mask_before;
};

/*
 * Blocks SIGTSTP, SIGTTIN and SIGTTOU in this thread. One that arrives takes effect when they are
 * allowed again. Pairs may nest.
 */
struct stops stops_defer(void);
void stops_allow(const struct stops *deferred);

#endif
