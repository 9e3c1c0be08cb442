/*
 * worker.h: running a request in a process of its own, for --background, `mcp` and `serve`.
 *
 * A worker is this program's hidden `worker` command, in a session of its own, so that no signal
 * for the parent's process group reaches it. It inherits the environment and nothing else.
 *
 *     TRY(worker_start(request, WORKER_ATTACHED, &worker, err));
 *     ...whenever worker_fd() is readable:
 *     while (worker_next(worker, &message))
 *         ...until WORKER_ENDED, then worker_close()
 *
 * Messages come in this order, with events anywhere between:
 *
 *     refused   REFUSAL ENDED
 *     ran       OPENED RESULT [NOTIFICATION] ENDED
 *     teammate  (OPENED RESULT NOTIFICATION, or REFUSAL NOTIFICATION)... NOTIFICATION ENDED
 *     begin     OPENED REPORT (REPORT or REFUSAL, for each call)... RESULT ENDED
 *
 * That holds for a worker that is killed too: another process then recovers its transaction and
 * gives the true RESULT, or a REFUSAL with the code "worker_died" if there is none to be had.
 */
#ifndef ENGINE_WORKER_WORKER_H
#define ENGINE_WORKER_WORKER_H

#include "engine/request/request.h"
#include "engine/request/result.h"

#include <subtx/engine.h>

struct worker;

enum worker_mode {
    /* It cancels and rolls back by itself when the parent ends, however that ends. */
    WORKER_ATTACHED,
    /* Attached, and also a run of runs.h, whose id OPENED gives. `name` makes a teammate. */
    WORKER_REGISTERED,
    /* A run that is attached until its transaction is open. OPENED is followed by ENDED. */
    WORKER_DETACHED,
};

enum worker_message_kind {
    WORKER_OPENED,       /* `text` is the id of a transaction that is durably open */
    WORKER_EVENT,        /* `text` is an event of events.h, or {"event":"recovered",…} */
    WORKER_REPORT,       /* `text` is a result whose outcome is "open" */
    WORKER_RESULT,       /* `text` is the result of a transaction that has ended */
    WORKER_REFUSAL,      /* `error` says why, and `text` is the document {"error":…} */
    WORKER_NOTIFICATION, /* `text` is a run's notification (runs.h); each comes once */
    WORKER_ENDED,        /* always the last */
};

/* Valid until the next worker_next() or worker_close(). `text` is followed by a NUL. */
struct worker_message {
    enum worker_message_kind kind;
    struct bytes text;
    enum exit_status exit_status; /* of a report, a result or a refusal */
    const struct subtx_error *error;
};

/* Refuses, when a server starts, the flags that its workers could not follow. */
MUST_CHECK enum subtx_status worker_check_defaults(const struct request *defaults,
                                                   struct subtx_error *err);

/* Returns once the worker has the request, which is borrowed for the call only. */
MUST_CHECK enum subtx_status worker_start(const struct request *request, enum worker_mode mode,
                                          struct worker **worker, struct subtx_error *err);
/* Cancels an attached worker that has not ended, and waits for its rollback. */
void worker_close(struct worker *worker);

/* For poll(), and it can change. Keep reading: a worker whose messages pile up has to wait. */
int worker_fd(const struct worker *worker);
/* False if there is no message yet, or none any more. Call it until then before polling again. */
bool worker_next(struct worker *worker, struct worker_message *message);
/* As worker_next(), but waits. `cancel`, which may be NULL, is passed on to the worker. */
bool worker_await(struct worker *worker, const struct subtx_cancel *cancel,
                  struct worker_message *message);

/* Asks it to roll back and end, and does not wait. What has committed stays. */
void worker_cancel(struct worker *worker);

/*
 * For a REQUEST_BEGIN, as in runner.h. One at a time: until the last has had its REPORT or
 * REFUSAL the worker is busy, and these fail with the code "busy". A transaction that gets no call
 * for its request's timeout rolls back.
 */

MUST_CHECK enum subtx_status worker_call(struct worker *worker, const struct request *call,
                                         struct subtx_error *err);
/* `commit` may be NULL. */
MUST_CHECK enum subtx_status worker_commit(struct worker *worker, const struct request *commit,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status worker_rollback(struct worker *worker, struct subtx_error *err);
/* Takes back only the call in progress, if any. Its REPORT still comes. */
void worker_cancel_call(struct worker *worker);

DEFINE_CLEANUP(struct worker, worker_close)

#endif
