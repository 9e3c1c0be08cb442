/*
 * descendants.h: the processes below one ancestor, as /proc shows them.
 *
 * The ancestor must adopt orphans, or be above a process that does; a double fork then hides
 * nothing.
 */
#ifndef ENGINE_CONFINE_PROCESS_DESCENDANTS_H
#define ENGINE_CONFINE_PROCESS_DESCENDANTS_H

#include "journal/base/buffer.h"

#include <stdint.h>
#include <sys/types.h>

struct process_state {
    pid_t id;
    pid_t parent;
    bool is_zombie;   /* its first thread is; others may still run */
    bool only_forked; /* it has not called exec */
    uint64_t threads;
    uint64_t mapped_bytes;
    uint64_t resident_pages;
};

/* Zero but for `ancestor` at first. */
struct descendants {
    pid_t ancestor;
    const struct process_state *items;
    size_t count;
    struct buffer states; /* holds `items` */
    struct buffer listed; /* all of /proc at the last look, so that no stranger is read twice */
};

/* Finds some that all existed at one moment, zombies included. 0, or a negative errno value. */
MUST_CHECK int descendants_find(struct descendants *descendants);
void descendants_release(struct descendants *descendants);

/* `id` may be a thread's. The ancestor is not its own descendant. */
bool descendants_include(pid_t ancestor, pid_t id);
/* False if it is gone. */
MUST_CHECK bool descendants_read_state(pid_t id, struct process_state *state);

#endif
