/*
 * wire.h: the frames between a worker and its parent.
 *
 * Both ends are the same executable file, even if it has been replaced on disk meanwhile, so the
 * layout is the machine's own and needs no version.
 */
#ifndef ENGINE_WORKER_WIRE_H
#define ENGINE_WORKER_WIRE_H

#include "journal/base/buffer.h"

#include <signal.h>
#include <stdint.h>

enum {
    WIRE_FD = 3,     /* in the worker: a socket, for frames both ways */
    LIFELINE_FD = 4, /* a pipe that carries nothing: its end is the order to cancel */
    /* Queued to the worker, which is the parent's unreaped child, with the number of a call. */
    CANCEL_CALL_SIGNAL = SIGUSR1,
};

/* What a parent sends, with a request as JSON. A worker sends a worker_message_kind. */
enum order {
    ORDER_START, /* `number` is the worker_mode */
    /* In place of the above. A dead worker's transaction is `invocation`, and its run `target`. */
    ORDER_RECOVER,
    ORDER_CALL,   /* this and the rest count `number` up from 1 */
    ORDER_COMMIT, /* the request is optional */
    ORDER_ROLLBACK,
};

struct frame {
    int kind;
    int number;
    struct bytes body;
};

/* Waits for room. A negative errno value if the other end has gone; it never raises SIGPIPE. */
int wire_send(int fd, struct frame frame);

/* Zero is a reader that has read nothing. */
struct wire_reader {
    struct buffer held;
    bool delivered;
};

enum wire_state {
    WIRE_FRAME, /* its body is followed by a NUL, and valid until the next call */
    WIRE_QUIET,
    WIRE_CLOSED,
};

/* Never waits, and never reads past one frame, so poll() is always right. */
enum wire_state wire_receive(struct wire_reader *reader, int fd, struct frame *frame);
void wire_reader_release(struct wire_reader *reader);

/* From now on, input or the end of input on a pipe or a FIFO raises SIGTERM in this process. */
MUST_CHECK int wire_arm(int fd);
void wire_disarm(int fd);

#endif
