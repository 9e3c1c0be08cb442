/*
 * relay.h: a command's standard streams.
 *
 * A command never gets a descriptor of the caller's terminal or files: it could type into the one
 * and reopen the others for writing. It gets pipes, or a terminal of its own, and bytes are copied.
 */
#ifndef ENGINE_CONFINE_PROCESS_RELAY_H
#define ENGINE_CONFINE_PROCESS_RELAY_H

#include "engine/confine/process/command.h"
#include "engine/confine/process/terminal.h"

#include <limits.h>
#include <poll.h>

struct relay {
    struct streams options;
    struct transcript *transcript;
    struct terminal terminal;
    int command_fds[3]; /* what the command gets */
    int terminal_fd;    /* which of those is a terminal, or -1 */
    int output_fds[2];  /* where its 1 and 2 arrive; -1 once ended */
    int input_fd;       /* where its input is written; -1 once ended */
    char input[PIPE_BUF];
    size_t input_size;
    bool has_started; /* Set it. No input is read before, as another sandbox may run the command. */
    bool interrupted; /* by the terminal's interrupt key */
};

enum {
    RELAY_WATCHES = 5,
};

/* Returns 0 or a negative errno value. Close the relay even after a failure. */
MUST_CHECK int relay_open(struct relay *relay, const struct streams *options,
                          struct transcript *transcript);
/* Call these around each poll(), with RELAY_WATCHES entries. */
void relay_watch(struct relay *relay, struct pollfd *watches);
void relay_serve(struct relay *relay, const struct pollfd *watches);
/* Passes on the last output, once the command has ended. */
void relay_close(struct relay *relay);

#endif
