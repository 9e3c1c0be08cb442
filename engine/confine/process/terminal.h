/* terminal.h: a pseudo-terminal that stands in for the caller's. */
#ifndef ENGINE_CONFINE_PROCESS_TERMINAL_H
#define ENGINE_CONFINE_PROCESS_TERMINAL_H

#include "journal/base/buffer.h"

#include <termios.h>

struct terminal {
    int real_fd; /* borrowed; -1 if there is no terminal */
    int outer_fd;
    int inner_fd;
    bool raw; /* the real one passes every key on, until it is given `settings` back */
    struct termios settings;
    bool interactive; /* the command has been seen to edit lines or control jobs */
};

#define TERMINAL_CLOSED                               \
    {                                                 \
        .real_fd = -1, .outer_fd = -1, .inner_fd = -1 \
    }

enum terminal_use {
    TERMINAL_OUTPUT,
    TERMINAL_KEYS_TOO,
};

/* Returns 0 or a negative errno value. Close the terminal even after a failure. */
MUST_CHECK int terminal_open(struct terminal *terminal, int real_fd, enum terminal_use use);
void terminal_close(struct terminal *terminal);
/* The library handles no signals, so a new size is noticed by asking. */
void terminal_follow_size(const struct terminal *terminal);
/*
 * Whether `keys` cancel the command. Call it with all that is typed. The interrupt key does, unless
 * the command is interactive: a shell or an editor means something smaller by it.
 */
bool terminal_interrupts(struct terminal *terminal, struct bytes keys);
/* Whether reading `fd` now would stop this process, as a job in the background. */
bool terminal_is_in_background(int fd);
/* Whether `fd` is a terminal that some program reads key by key. */
bool terminal_is_taken(int fd);

#endif
