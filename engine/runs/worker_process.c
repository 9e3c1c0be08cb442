#include "engine/runs/worker_process.h"

#include "engine/json/print.h"
#include "engine/request/cure.h"
#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "engine/runs/recorder.h"
#include "engine/runs/runs.h"
#include "engine/worker/death.h"
#include "engine/worker/wire.h"
#include "engine/worker/worker.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    RECOVERY_TRIES = 200,
    RECOVERY_PAUSE_MS = 10,
};

struct process {
    struct worker_signals *signals;
    enum worker_mode mode;
    bool heard; /* the parent is listening */
    struct wire_reader reader;
    struct request request;
    struct run_hooks hooks;
    struct recorder *recorder; /* NULL unless it is a run */
    struct subtx_provider *provider;
    struct subtx_error unrecorded; /* why the run could not be marked as started, if so */
};

static void process_release(struct process *process)
{
    recorder_close(process->recorder);
    subtx_child_free(process->hooks.child);
    subtx_provider_close(process->provider);
    request_release(&process->request);
    wire_reader_release(&process->reader);
}

/* Cancelling */

void worker_take_signal(struct worker_signals *signals, const siginfo_t *info)
{
    if (info->si_signo != CANCEL_CALL_SIGNAL)
        signals->stopping = 1;
    else if (info->si_code == SI_QUEUE)
        signals->cancelled_call = info->si_value.sival_int;
    if (signals->stopping ||
        (signals->current_call && signals->current_call == signals->cancelled_call))
        subtx_cancel_request(signals->cancel);
}

/* A signal can come before its call has been read, or after that has ended. 0 is no call. */
static void enter_call(struct worker_signals *signals, int number)
{
    signals->current_call = number;
    cancel_withdraw(signals->cancel);
    if (signals->stopping || (number && number == signals->cancelled_call))
        subtx_cancel_request(signals->cancel);
}

/* Talking to the parent */

static void tell(struct process *process, enum worker_message_kind kind, int number,
                 struct bytes body)
{
    if (process->heard)
        process->heard = wire_send(WIRE_FD, (struct frame){(int)kind, number, body}) == 0;
}

static void tell_refusal(struct process *process, const struct subtx_error *error)
{
    /* Otherwise whatever the stack held behind its strings would be sent along. */
    struct subtx_error clean = {.status = error->status, .system_error = error->system_error};
    snprintf(clean.code, sizeof clean.code, "%s", error->code);
    snprintf(clean.message, sizeof clean.message, "%s", error_with_cure(error).message);
    snprintf(clean.path, sizeof clean.path, "%s", error->path);
    snprintf(clean.holder, sizeof clean.holder, "%s", error->holder);
    tell(process, WORKER_REFUSAL, 0, (struct bytes){(const char *)&clean, sizeof clean});
}

static void tell_result(struct process *process, enum worker_message_kind kind,
                        const struct result *result)
{
    struct subtx_error err;
    error_fill_memory(&err);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, result->value);
    if (!text.failed)
        tell(process, kind, (int)result->exit_status, buffer_bytes(&text));
    else if (kind == WORKER_REPORT)
        tell_refusal(process, &err);
    /* Without a result, the parent finds the outcome in history. */
}

static void tell_notification(struct process *process, bool ended,
                              const struct buffer *notification)
{
    if (!notification->failed)
        tell(process, WORKER_NOTIFICATION, ended, buffer_bytes(notification));
}

static enum subtx_status await_order(struct process *process, uint64_t timeout_ms,
                                     struct frame *order, struct subtx_error *err)
{
    const struct subtx_cancel *cancel = process->signals->cancel;
    struct budget patience = budget_start(timeout_ms, 0);
    for (;;) {
        TRY(budget_check(&patience, cancel, err));
        enum wire_state state = wire_receive(&process->reader, WIRE_FD, order);
        if (state == WIRE_FRAME)
            return SUBTX_OK;
        if (state == WIRE_CLOSED)
            return error_set(err, SUBTX_CANCELLED, "cancelled", "the worker's parent has gone");
        struct pollfd watched[] = {{WIRE_FD, POLLIN, 0}, {subtx_cancel_fd(cancel), POLLIN, 0}};
        poll(watched, COUNT_OF(watched), clock_left_ms(patience.deadline_ms));
    }
}

static enum subtx_status read_request(const struct frame *order, struct request *request,
                                      struct subtx_error *err)
{
    AUTO_JSON cJSON *json = NULL;
    TRY(json_parse(order->body, &json, err));
    return request_from_json(json, request, err);
}

/* Hooks */

static void on_recovered(void *context, const struct subtx_recovery *recovery)
{
    if (recovery->finished.count + recovery->retained.count == 0)
        return;
    AUTO_JSON cJSON *value = cJSON_CreateObject();
    json_add_string(value, "event", "recovered");
    json_add(value, "recovery", recovery_json(recovery, NULL));
    AUTO(buffer_release) struct buffer event = {0};
    json_print(&event, value);
    if (!event.failed)
        tell(context, WORKER_EVENT, 0, buffer_bytes(&event));
}

static void on_opened(void *context, const char *id)
{
    struct process *process = context;
    struct subtx_error err;
    if (process->recorder && recorder_opened(process->recorder, id, &err) != SUBTX_OK) {
        process->unrecorded = err;
        process->signals->stopping = 1;
        subtx_cancel_request(process->signals->cancel);
        return;
    }
    if (process->mode == WORKER_DETACHED)
        wire_disarm(LIFELINE_FD);
    tell(process, WORKER_OPENED, 0, bytes_of(id));
    process->heard &= process->mode != WORKER_DETACHED;
}

static void on_event(void *context, struct bytes json)
{
    struct process *process = context;
    if (process->recorder)
        recorder_event(process->recorder, json);
    tell(process, WORKER_EVENT, 0, json);
}

static void on_output(void *context, int fd, struct bytes text)
{
    (void)fd;
    struct process *process = context;
    if (process->recorder)
        recorder_output(process->recorder, text);
}

static const char *on_inbox(void *context, bool finishing)
{
    struct process *process = context;
    return process->recorder ? recorder_inbox(process->recorder, finishing) : NULL;
}

/* A transaction that stays open */

/* Fills `result` if the order ends the transaction, and says so in `ended`. */
static enum subtx_status obey(struct process *process, struct runner *runner,
                              const struct frame *order, bool *ended, struct result *result,
                              struct subtx_error *err)
{
    AUTO(request_release) struct request request = {0};
    if (order->body.size > 0)
        TRY(read_request(order, &request, err));
    *ended = order->kind != ORDER_CALL;
    if (order->kind == ORDER_COMMIT) {
        runner_commit(runner, order->body.size > 0 ? &request : NULL, result);
    } else if (order->kind == ORDER_ROLLBACK) {
        runner_rollback(runner, "cancelled", result);
    } else {
        AUTO(result_release) struct result report = {0};
        TRY(runner_call(runner, &request, &report, err));
        tell_result(process, WORKER_REPORT, &report);
    }
    return SUBTX_OK;
}

static enum subtx_status hold_open(struct process *process, struct result *result,
                                   struct subtx_error *err)
{
    AUTO(runner_close_pointer) struct runner *runner = NULL;
    TRY(runner_open(&process->request, &process->hooks, &runner, err));
    AUTO(result_release) struct result report = {0};
    runner_report(runner, &report);
    tell_result(process, WORKER_REPORT, &report);
    for (bool ended = false; !ended;) {
        struct frame order;
        enum subtx_status status = await_order(process, process->request.timeout_ms, &order, err);
        if (status != SUBTX_OK) {
            runner_rollback(runner, status == SUBTX_TIMEOUT ? "timeout" : "cancelled", result);
            break;
        }
        enter_call(process->signals, order.number);
        if (obey(process, runner, &order, &ended, result, err) != SUBTX_OK)
            tell_refusal(process, err);
        enter_call(process->signals, 0);
    }
    return SUBTX_OK;
}

/* Turns */

/* Runs one transaction, and returns whether the worker is done. */
static bool take_turn(struct process *process)
{
    AUTO(result_release) struct result result = {0};
    struct subtx_error err;
    enum subtx_status status = process->request.kind == REQUEST_BEGIN
                                   ? hold_open(process, &result, &err)
                                   : request_run(&process->request, &process->hooks, &result, &err);
    if (process->unrecorded.status != SUBTX_OK) {
        err = process->unrecorded;
        status = err.status;
        result_release(&result);
    }
    if (process->recorder && !recorder_has_started(process->recorder))
        recorder_close(take_pointer(&process->recorder));
    if (status != SUBTX_OK) {
        result.value = refusal_json(&err);
        result.exit_status = EXIT_REFUSED;
        /* The message was accepted, so the teammate must see it before its next request. */
        if (process->hooks.child)
            conversation_add_user(&process->hooks.child->conversation,
                                  process->request.instruction);
    }

    /* The record comes first, so that `ps` agrees with what the parent has been told. */
    AUTO(buffer_release) struct buffer notification = {0};
    bool done = !process->recorder || recorder_report(process->recorder, &result,
                                                      process->signals->stopping, &notification);
    if (status == SUBTX_OK)
        tell_result(process, WORKER_RESULT, &result);
    else
        tell_refusal(process, &err);
    if (process->recorder)
        tell_notification(process, done, &notification);
    return done;
}

static bool await_turn(struct process *process)
{
    AUTO(buffer_release) struct buffer notification = {0};
    process->request.instruction =
        recorder_await(process->recorder, process->signals->cancel, &notification);
    process->request.invocation = NULL;
    process->request.description = NULL;
    if (!process->request.instruction)
        tell_notification(process, true, &notification);
    return process->request.instruction != NULL;
}

/* In the place of a worker that died */

static enum subtx_status recover(const struct request *request, struct result *result,
                                 struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(request_open_journal(request, SUBTX_JOURNAL_EXISTING, &journal, err));
    /* A process that it was starting holds its locks until that has died too. */
    for (int tries = 0; tries < RECOVERY_TRIES; tries++) {
        bool known = false;
        TRY(death_recover(journal, request->invocation, &known, result, err));
        if (known)
            return SUBTX_OK;
        clock_sleep_ms(RECOVERY_PAUSE_MS);
    }
    return error_set(err, SUBTX_TIMEOUT, "timeout", "it is still locked");
}

static void recover_and_tell(struct process *process)
{
    const char *id = process->request.invocation;
    AUTO(result_release) struct result result = {0};
    struct subtx_error err;
    enum subtx_status status = recover(&process->request, &result, &err);
    /* It died before it said what it had opened. An undo may have changed files even so. */
    if (!*id)
        return;
    struct subtx_error failure;
    if (status == SUBTX_OK) {
        tell_result(process, WORKER_RESULT, &result);
    } else {
        death_fill_unrecovered(&failure, id, err.message);
        tell_refusal(process, &failure);
    }
}

static void stand_in(struct process *process)
{
    const struct request *request = &process->request;
    if (request->invocation)
        recover_and_tell(process);
    struct subtx_error err;
    AUTO(buffer_release) struct buffer notification = {0};
    if (request->target &&
        runs_notification(request, request->target, &notification, &err) == SUBTX_OK)
        tell_notification(process, true, &notification);
}

/* Starting */

static enum subtx_status take_first_order(struct process *process, enum order *kind,
                                          struct subtx_error *err)
{
    struct frame order;
    TRY(await_order(process, 0, &order, err));
    *kind = (enum order)order.kind;
    process->mode = (enum worker_mode)order.number;
    TRY(read_request(&order, &process->request, err));
    wire_reader_release(&process->reader);
    return SUBTX_OK;
}

static enum subtx_status prepare(struct process *process, struct subtx_error *err)
{
    int rc = wire_arm(LIFELINE_FD);
    if (rc < 0)
        return error_io(err, rc, "watch", "the worker's parent");
    if (process->mode == WORKER_ATTACHED)
        return SUBTX_OK;

    struct request *request = &process->request;
    TRY(request_check(request, err));
    if (request->name && request->kind == REQUEST_RUN) {
        TRY(request_open_provider(request, &process->provider, err));
        struct subtx_child_options options = {sizeof options, process->provider, request->system};
        TRY(subtx_child_new(&options, &process->hooks.child, err));
    }
    return recorder_open(request, process->signals->cancel, &process->recorder, err);
}

enum subtx_status worker_serve(struct worker_signals *signals, struct subtx_error *err)
{
    struct stat wire;
    if (fstat(WIRE_FD, &wire) != 0 || !S_ISSOCK(wire.st_mode) || os_close_on_exec(WIRE_FD) < 0 ||
        os_close_on_exec(LIFELINE_FD) < 0)
        return error_set(err, SUBTX_INVALID, "usage",
                         "`subtx worker` is for subtx's own use; give --background to a command");
    AUTO(process_release) struct process process = {.signals = signals, .heard = true};
    process.hooks = (struct run_hooks){
        .cancel = signals->cancel,
        .recovered = on_recovered,
        .opened = on_opened,
        .event = on_event,
        .inbox = on_inbox,
        .output = on_output,
        .stores_output = true,
        .context = &process,
    };
    enum order order = ORDER_START;
    if (take_first_order(&process, &order, err) != SUBTX_OK ||
        (order == ORDER_START && prepare(&process, err) != SUBTX_OK))
        tell_refusal(&process, err);
    else if (order == ORDER_RECOVER)
        stand_in(&process);
    else
        while (!take_turn(&process) && await_turn(&process))
            continue;
    return SUBTX_OK;
}
