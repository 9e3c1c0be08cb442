#include "engine/scheduler/firing.h"

#include "engine/chat/delivery.h"
#include "engine/chat/message.h"
#include "engine/request/summary.h"
#include "engine/runs/run.h"
#include "engine/worker/worker.h"

#include <errno.h>

enum stage {
    STAGE_WAITING,
    STAGE_RUNNING,
    STAGE_DELIVERING,
    STAGE_ENDED,
};

struct firing {
    const struct firing_context *context;
    enum firing_cause cause;
    enum stage stage;
    bool cancelled;
    int task_fd;
    int slot_fd;
    struct arena arena;
    struct scheduled task;
    char transaction[RUN_ID_DIGITS + 1];
    struct worker *worker;
    struct delivery *delivery;
    struct firing_report report;
};

enum subtx_status firing_open(const struct firing_context *context, const struct scheduled *task,
                              enum firing_cause cause, struct firing **firing,
                              struct subtx_error *err)
{
    TRY(timetable_check_project(context->timetable, err));
    AUTO_CLOSE int task_fd = timetable_lock_task(context->timetable, task);
    if (task_fd == -EAGAIN)
        return error_set(err, SUBTX_CLAIMED, "running",
                         "the task %s is running already; try again when it has ended", task->id);
    if (task_fd < 0)
        return error_io(err, task_fd, "lock a task in", timetable_path(context->timetable));
    AUTO(firing_close_pointer) struct firing *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct firing){
        .context = context, .cause = cause, .task_fd = take_fd(&task_fd), .slot_fd = -1};
    made->task.id = arena_text(&made->arena, task->id);
    made->task.name = arena_text(&made->arena, task->name);
    made->report.task = &made->task;
    if (made->arena.failed)
        return error_memory(err);
    *firing = take_pointer(&made);
    return SUBTX_OK;
}

static void release_lock(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

void firing_close(struct firing *firing)
{
    if (!firing)
        return;
    worker_close(firing->worker);
    delivery_close(firing->delivery);
    release_lock(&firing->slot_fd);
    release_lock(&firing->task_fd);
    result_release(&firing->report.result);
    arena_release(&firing->arena);
    free(firing);
}

static void add_error(struct firing *firing, const char *start, const char *text)
{
    const char *earlier = firing->report.last.error;
    const char *joined = arena_format(&firing->arena, "%s%s%s%s", earlier ? earlier : "",
                                      earlier ? "; " : "", start, text);
    firing->report.last.error = joined ? joined : "out of memory";
}

static enum subtx_status set_last(struct scheduled *task, void *last, struct subtx_error *err)
{
    (void)err;
    task->last = *(const struct last_run *)last;
    return SUBTX_OK;
}

/* A task that was removed meanwhile has nowhere to keep it, which is no fault. */
static void record(struct firing *firing)
{
    struct scheduled stored;
    struct subtx_error err;
    enum subtx_status status =
        timetable_update(firing->context->timetable, firing->task.id, set_last,
                         &firing->report.last, &firing->arena, &stored, &err);
    if (status != SUBTX_OK && status != SUBTX_NOT_FOUND)
        add_error(firing, "the run was not recorded: ", err.message);
}

static void end(struct firing *firing)
{
    release_lock(&firing->slot_fd);
    release_lock(&firing->task_fd);
    firing->stage = STAGE_ENDED;
}

static void end_delivery(struct firing *firing, const char *failure)
{
    firing->report.last.delivery = failure ? DELIVERY_FAILED : DELIVERY_SENT;
    if (failure) {
        firing->report.delivery_error = arena_text(&firing->arena, failure);
        add_error(firing, "delivery failed: ", failure);
    }
    record(firing);
    end(firing);
}

static enum subtx_status start_delivery(struct firing *firing, struct subtx_error *err)
{
    if (firing->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "subtx was stopped");
    AUTO(buffer_release) struct buffer text = {0};
    message_compose(firing->task.name, firing->report.result.value, &text);
    if (text.failed)
        return error_memory(err);
    return delivery_start(firing->task.channel, firing->task.chat, buffer_bytes(&text),
                          &firing->delivery, err);
}

static enum last_status status_of(const cJSON *result, enum exit_status exit_status)
{
    switch (exit_status) {
    case EXIT_DONE:
        return json_string_is(result, "outcome", "committed") ? LAST_COMMITTED : LAST_DRY_RUN;
    case EXIT_ROLLED_BACK:
        return LAST_ROLLED_BACK;
    default:
        return json_string(result, "outcome") ? LAST_UNRECOVERED : LAST_REFUSED;
    }
}

/* Fills the report from the document that it holds. */
static void read_result(struct firing *firing)
{
    struct firing_report *report = &firing->report;
    if (!cJSON_IsObject(report->result.value)) {
        report->last.status = LAST_INTERRUPTED;
        add_error(firing, "the result was lost; `subtx log` has it: ",
                  "it is too large, or memory ran out");
        return;
    }
    report->reply = json_string(firing->report.result.value, "reply");
    report->last.status = status_of(firing->report.result.value, report->result.exit_status);
    report->last.transaction = json_string(firing->report.result.value, "id");
    if (report->result.exit_status == EXIT_DONE)
        return;
    const char *message = json_string(json_member(firing->report.result.value, "error"), "message");
    AUTO(buffer_release) struct buffer outcome = {0};
    summary_outcome(firing->report.result.value, &outcome);
    add_error(firing, "", message ? message : buffer_text(&outcome));
}

static void end_run(struct firing *firing)
{
    worker_close(take_pointer(&firing->worker));
    release_lock(&firing->slot_fd);
    read_result(firing);
    if (firing->task.channel)
        firing->report.last.delivery = DELIVERY_SENDING;
    if (firing->report.started)
        record(firing);
    if (!firing->task.channel) {
        end(firing);
        return;
    }
    firing->stage = STAGE_DELIVERING;
    struct subtx_error err;
    if (start_delivery(firing, &err) != SUBTX_OK)
        end_delivery(firing, err.message);
}

static enum subtx_status claim(struct scheduled *task, void *context, struct subtx_error *err)
{
    const struct firing *firing = context;
    task->last = firing->report.last;
    if (firing->cause == FIRING_MANUAL)
        return SUBTX_OK;
    /* Another server may have fired it since we looked. */
    if (!task->enabled || scheduled_next_ms(task) > task->last.started_ms)
        return error_set(err, SUBTX_CONFLICT, "not_due", "the task is no longer due");
    task->since_ms = task->last.started_ms;
    return SUBTX_OK;
}

/* SUBTX_OK also if it has to go on waiting. */
static enum subtx_status try_start(struct firing *firing, int64_t now_ms, struct subtx_error *err)
{
    const struct firing_context *context = firing->context;
    if (firing->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "subtx was stopped before the run");
    firing->slot_fd = timetable_lock_slot(context->timetable);
    if (firing->slot_fd == -EAGAIN)
        return SUBTX_OK;
    if (firing->slot_fd < 0)
        return error_io(err, firing->slot_fd, "lock a slot in", timetable_path(context->timetable));

    run_new_id(firing->transaction);
    firing->report.last = (struct last_run){
        .started_ms = now_ms, .status = LAST_RUNNING, .transaction = firing->transaction};
    TRY(timetable_update(context->timetable, firing->task.id, claim, firing, &firing->arena,
                         &firing->task, err));
    firing->report.started = true;

    AUTO(request_release) struct request request = {0};
    TRY(scheduled_request(&firing->task, context->defaults, &context->rules, &request, err));
    TRY(worker_start(&request, WORKER_REGISTERED, &firing->worker, err));
    firing->stage = STAGE_RUNNING;
    return SUBTX_OK;
}

static void read_worker(struct firing *firing)
{
    struct result *result = &firing->report.result;
    struct worker_message message;
    while (firing->stage == STAGE_RUNNING && worker_next(firing->worker, &message)) {
        if (message.kind == WORKER_RESULT || message.kind == WORKER_REFUSAL) {
            result_release(result);
            result->value = document_parse(message.text);
            result->exit_status = message.exit_status;
        } else if (message.kind == WORKER_ENDED) {
            end_run(firing);
        }
    }
}

const struct firing_report *firing_advance(struct firing *firing, int64_t now_ms)
{
    struct subtx_error err;
    if (firing->stage == STAGE_WAITING && try_start(firing, now_ms, &err) != SUBTX_OK) {
        firing->report.was_dropped = !firing->report.started && (err.status == SUBTX_CONFLICT ||
                                                                 err.status == SUBTX_NOT_FOUND);
        firing->report.result.value = refusal_json(&err);
        firing->report.result.exit_status = EXIT_REFUSED;
        end_run(firing);
    }
    read_worker(firing);
    if (firing->stage == STAGE_DELIVERING && delivery_has_ended(firing->delivery))
        end_delivery(firing, delivery_failure(firing->delivery));
    return firing->stage == STAGE_ENDED ? &firing->report : NULL;
}

int firing_fd(const struct firing *firing)
{
    if (firing->stage == STAGE_RUNNING)
        return worker_fd(firing->worker);
    return firing->stage == STAGE_DELIVERING ? delivery_fd(firing->delivery) : -1;
}

void firing_cancel(struct firing *firing)
{
    if (firing->worker && !firing->cancelled)
        worker_cancel(firing->worker);
    if (firing->delivery)
        delivery_cancel(firing->delivery);
    firing->cancelled = true;
}

cJSON *firing_report_json(const struct firing_report *report)
{
    cJSON *out = cJSON_CreateObject();
    json_add_bool(out, "ok", report->result.exit_status == EXIT_DONE);
    json_add_string(out, "reply", report->reply ? report->reply : "");
    json_add_copy(out, "result", report->result.value);
    json_add_string(out, "lastError", report->last.error);
    return out;
}
