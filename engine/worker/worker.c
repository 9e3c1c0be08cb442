/* worker.c: the parent's end. The worker's own is worker_process.c. */
#include "engine/worker/worker.h"

#include "engine/json/print.h"
#include "engine/worker/death.h"
#include "engine/worker/wire.h"
#include "journal/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum stage {
    STAGE_LISTENING,
    STAGE_OWES_END,
    STAGE_ENDED,
};

struct worker {
    pid_t pid; /* 0 once it is not to be waited for */
    int fd;
    int lifeline_fd;
    enum worker_mode mode;
    enum stage stage;
    struct request project; /* the root and the history settings */
    struct wire_reader reader;

    char run[SUBTX_ID_MAX + 1];
    char transaction[SUBTX_ID_MAX + 1]; /* "" unless one is open */
    bool holds;                         /* it is a REQUEST_BEGIN */
    bool busy;
    bool concluded; /* its result or its refusal has come */
    bool notified;  /* of its end */
    bool replaced;  /* it died, and the process is the one that recovers its work */
    int calls;

    /* Behind the latest message. */
    struct buffer refusal;
    struct subtx_error error;
};

/* Starting */

static int spawn(struct worker *worker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    worker->fd = ends[0];
    AUTO_CLOSE int wire_fd = ends[1];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    worker->lifeline_fd = ends[1];
    AUTO_CLOSE int lifeline_fd = ends[0];
    const int kept[] = {-1, -1, -1, [WIRE_FD] = wire_fd, [LIFELINE_FD] = lifeline_fd};
    char program[] = "subtx";
    char command[] = "worker";
    pid_t pid =
        process_spawn("/proc/self/exe", (char *[]){program, command, NULL}, kept, COUNT_OF(kept));
    if (pid < 0)
        return pid;
    worker->pid = pid;
    return 0;
}

static enum subtx_status send_order(struct worker *worker, enum order order, int number,
                                    const struct request *request, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer json = {0};
    AUTO_JSON cJSON *value = request ? request_json(request) : NULL;
    if (request)
        json_print(&json, value);
    if (json.failed)
        return error_memory(err);
    int rc = wire_send(worker->fd, (struct frame){(int)order, number, buffer_bytes(&json)});
    /* If the worker has gone, its messages will say so. Else it must not wait for the rest. */
    if (rc < 0 && rc != -EPIPE && rc != -ECONNRESET) {
        shutdown(worker->fd, SHUT_WR);
        return error_io(err, rc, "send the request to", "a worker process");
    }
    worker->busy = true;
    return SUBTX_OK;
}

/* In the worker, such a name would mean one of its own descriptors: perhaps the store's. */
static enum subtx_status check_events(const char *path, struct subtx_error *err)
{
    static const char *const descriptors[] = {"/dev/fd/", "/dev/std", "/proc/self/", "/dev/tty"};
    for (size_t i = 0; path && i < COUNT_OF(descriptors); i++)
        if (text_starts_with(path, descriptors[i]))
            return error_path(err, SUBTX_INVALID, "usage", path,
                              "the work is done by another process, which cannot write to %s; give "
                              "--events a file or a named pipe",
                              path);
    return SUBTX_OK;
}

enum subtx_status worker_check_defaults(const struct request *defaults, struct subtx_error *err)
{
    if (defaults->invocation)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--invocation cannot be used here, where each transaction gets an id of "
                         "its own; leave it out");
    return check_events(defaults->events, err);
}

enum subtx_status worker_start(const struct request *request, enum worker_mode mode,
                               struct worker **worker, struct subtx_error *err)
{
    TRY(check_events(request->events, err));
    AUTO(worker_close_pointer) struct worker *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct worker){
        .fd = -1,
        .lifeline_fd = -1,
        .mode = mode,
        .project = {.history_days = request->history_days, .history_bytes = request->history_bytes},
        .holds = request->kind == REQUEST_BEGIN,
    };
    made->project.root = arena_text(&made->project.arena, request->root);
    if (!made->project.root)
        return error_memory(err);
    int rc = spawn(made);
    if (rc < 0)
        return error_io(err, rc, "start", "a worker process");
    TRY(send_order(made, ORDER_START, (int)mode, request, err));
    *worker = take_pointer(&made);
    return SUBTX_OK;
}

/* Ending */

void worker_cancel(struct worker *worker)
{
    if (worker->lifeline_fd >= 0)
        close(take_fd(&worker->lifeline_fd));
}

static void reap(struct worker *worker)
{
    worker_cancel(worker);
    if (worker->fd >= 0)
        shutdown(worker->fd, SHUT_RDWR); /* it may be waiting to write */
    if (worker->pid > 0)
        process_wait(worker->pid);
    worker->pid = 0;
}

void worker_close(struct worker *worker)
{
    if (!worker)
        return;
    reap(worker);
    cleanup_close(&worker->fd);
    request_release(&worker->project);
    wire_reader_release(&worker->reader);
    buffer_release(&worker->refusal);
    free(worker);
}

/* Messages */

int worker_fd(const struct worker *worker)
{
    return worker->fd;
}

static void make_refusal(struct worker *worker, struct worker_message *message)
{
    buffer_release(&worker->refusal);
    AUTO_JSON cJSON *refusal = refusal_json(&worker->error);
    json_print(&worker->refusal, refusal);
    *message = (struct worker_message){
        .kind = WORKER_REFUSAL,
        .text = buffer_bytes(&worker->refusal),
        .exit_status = worker->error.status == SUBTX_DAMAGED ? EXIT_UNRECOVERED : EXIT_REFUSED,
        .error = &worker->error,
    };
}

static void note_opened(struct worker *worker, const char *id)
{
    snprintf(worker->transaction, sizeof worker->transaction, "%s", id);
    if (!worker->run[0] && worker->mode != WORKER_ATTACHED)
        snprintf(worker->run, sizeof worker->run, "%s", id);
    if (worker->mode == WORKER_DETACHED) {
        worker->pid = 0;
        worker->stage = STAGE_OWES_END;
    }
}

static void take_frame(struct worker *worker, const struct frame *frame,
                       struct worker_message *message)
{
    *message =
        (struct worker_message){.kind = (enum worker_message_kind)frame->kind, .text = frame->body};
    switch (message->kind) {
    case WORKER_OPENED:
        note_opened(worker, frame->body.data);
        break;
    case WORKER_REPORT:
        message->exit_status = (enum exit_status)frame->number;
        worker->busy = false;
        break;
    case WORKER_RESULT:
        message->exit_status = (enum exit_status)frame->number;
        worker->transaction[0] = '\0';
        worker->concluded = true;
        break;
    case WORKER_REFUSAL:
        memcpy(&worker->error, frame->body.data, sizeof worker->error);
        make_refusal(worker, message);
        if (worker->replaced) {
            message->exit_status = EXIT_UNRECOVERED;
            worker->transaction[0] = '\0';
        }
        worker->busy = false;
        worker->concluded |= !worker->transaction[0];
        break;
    case WORKER_NOTIFICATION:
        worker->notified = frame->number != 0;
        break;
    default:
        break;
    }
}

static bool owes_result(const struct worker *worker)
{
    return worker->transaction[0] || !worker->concluded;
}

/*
 * If it died owing a result or a notification, starts another process to find those out. Recovery
 * can take long or wait for a lock, and a server must go on answering meanwhile.
 */
static bool replace(struct worker *worker)
{
    struct request *project = &worker->project;
    project->invocation = owes_result(worker) ? worker->transaction : NULL;
    project->target = worker->run[0] && !worker->notified ? worker->run : NULL;
    if (worker->replaced || (!project->invocation && !project->target))
        return false;
    worker->replaced = true;
    close(take_fd(&worker->fd));
    wire_reader_release(&worker->reader);
    bool busy = worker->busy;
    struct subtx_error err;
    bool started =
        spawn(worker) == 0 && send_order(worker, ORDER_RECOVER, 0, project, &err) == SUBTX_OK;
    worker->busy = busy;
    return started;
}

/* The last resort, when nobody is left to give a result. */
static void make_death(struct worker *worker, struct worker_message *message)
{
    if (worker->transaction[0])
        death_fill_unrecovered(&worker->error, worker->transaction, "no process could do it");
    else
        death_fill_error(&worker->error);
    make_refusal(worker, message);
    if (worker->transaction[0])
        message->exit_status = EXIT_UNRECOVERED;
}

bool worker_next(struct worker *worker, struct worker_message *message)
{
    buffer_release(&worker->refusal);
    if (worker->stage == STAGE_LISTENING) {
        struct frame frame;
        enum wire_state state = wire_receive(&worker->reader, worker->fd, &frame);
        if (state == WIRE_FRAME)
            take_frame(worker, &frame, message);
        if (state != WIRE_CLOSED)
            return state == WIRE_FRAME;
        reap(worker);
        if (replace(worker))
            return false;
        worker->stage = STAGE_OWES_END;
        if (owes_result(worker)) {
            make_death(worker, message);
            return true;
        }
    }
    if (worker->stage == STAGE_ENDED)
        return false;
    worker->stage = STAGE_ENDED;
    *message = (struct worker_message){.kind = WORKER_ENDED, .text = bytes_of("")};
    return true;
}

bool worker_await(struct worker *worker, const struct subtx_cancel *cancel,
                  struct worker_message *message)
{
    while (!worker_next(worker, message)) {
        if (worker->stage == STAGE_ENDED)
            return false;
        if (subtx_cancel_requested(cancel))
            worker_cancel(worker);
        struct pollfd watched[] = {
            {worker->fd, POLLIN, 0},
            {worker->lifeline_fd < 0 ? -1 : subtx_cancel_fd(cancel), POLLIN, 0},
        };
        poll(watched, COUNT_OF(watched), -1);
    }
    return true;
}

/* A transaction that stays open */

static enum subtx_status give_order(struct worker *worker, enum order order,
                                    const struct request *request, struct subtx_error *err)
{
    if (!worker->holds || worker->concluded || worker->stage != STAGE_LISTENING)
        return error_set(err, SUBTX_INVALID, "not_open", "that transaction is not open for calls");
    if (worker->busy)
        return error_set(err, SUBTX_INVALID, "busy",
                         "the transaction is busy with another call; try again when that is done");
    if (!worker->replaced)
        return send_order(worker, order, ++worker->calls, request, err);
    worker->busy = true; /* until the result of the recovery */
    return SUBTX_OK;
}

enum subtx_status worker_call(struct worker *worker, const struct request *call,
                              struct subtx_error *err)
{
    return give_order(worker, ORDER_CALL, call, err);
}

enum subtx_status worker_commit(struct worker *worker, const struct request *commit,
                                struct subtx_error *err)
{
    return give_order(worker, ORDER_COMMIT, commit, err);
}

enum subtx_status worker_rollback(struct worker *worker, struct subtx_error *err)
{
    return give_order(worker, ORDER_ROLLBACK, NULL, err);
}

void worker_cancel_call(struct worker *worker)
{
    if (worker->busy && worker->calls > 0 && worker->pid > 0 && !worker->replaced)
        sigqueue(worker->pid, CANCEL_CALL_SIGNAL, (union sigval){.sival_int = worker->calls});
}
