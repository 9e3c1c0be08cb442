#include "engine/scheduler/occurrence.h"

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

struct occurrence {
    const struct occurrence_context *context;
    enum occurrence_cause cause;
    enum stage stage;
    bool cancelled;
    int schedule_fd;
    int slot_fd;
    struct arena arena;
    struct scheduled schedule;
    char transaction[RUN_ID_DIGITS + 1];
    struct worker *worker;
    struct delivery *delivery;
    struct occurrence_report report;
};

enum subtx_status occurrence_open(const struct occurrence_context *context,
                                  const struct scheduled *schedule, enum occurrence_cause cause,
                                  struct occurrence **occurrence, struct subtx_error *err)
{
    TRY(schedules_check_project(context->schedules, err));
    AUTO_CLOSE int schedule_fd = schedules_lock(context->schedules, schedule);
    if (schedule_fd == -EAGAIN)
        return error_set(err, SUBTX_CLAIMED, "running",
                         "the task %s is running already; try again when it has ended",
                         schedule->id);
    if (schedule_fd < 0)
        return error_io(err, schedule_fd, "lock a task in", schedules_path(context->schedules));
    AUTO(occurrence_close_pointer) struct occurrence *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct occurrence){
        .context = context, .cause = cause, .schedule_fd = take_fd(&schedule_fd), .slot_fd = -1};
    made->schedule.id = arena_text(&made->arena, schedule->id);
    made->schedule.name = arena_text(&made->arena, schedule->name);
    made->report.schedule = &made->schedule;
    if (made->arena.failed)
        return error_memory(err);
    *occurrence = take_pointer(&made);
    return SUBTX_OK;
}

static void release_lock(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

void occurrence_close(struct occurrence *occurrence)
{
    if (!occurrence)
        return;
    worker_close(occurrence->worker);
    delivery_close(occurrence->delivery);
    release_lock(&occurrence->slot_fd);
    release_lock(&occurrence->schedule_fd);
    result_release(&occurrence->report.result);
    arena_release(&occurrence->arena);
    free(occurrence);
}

static void add_error(struct occurrence *occurrence, const char *start, const char *text)
{
    const char *earlier = occurrence->report.last.error;
    const char *joined = arena_format(&occurrence->arena, "%s%s%s%s", earlier ? earlier : "",
                                      earlier ? "; " : "", start, text);
    occurrence->report.last.error = joined ? joined : "out of memory";
}

static enum subtx_status set_last(struct scheduled *schedule, void *last, struct subtx_error *err)
{
    (void)err;
    schedule->last = *(const struct last_run *)last;
    return SUBTX_OK;
}

/* A schedule that was removed meanwhile has nowhere to keep it, which is no fault. */
static void record(struct occurrence *occurrence)
{
    struct scheduled stored;
    struct subtx_error err;
    enum subtx_status status =
        schedules_update(occurrence->context->schedules, occurrence->schedule.id, set_last,
                         &occurrence->report.last, &occurrence->arena, &stored, &err);
    if (status != SUBTX_OK && status != SUBTX_NOT_FOUND)
        add_error(occurrence, "the run was not recorded: ", err.message);
}

static void end(struct occurrence *occurrence)
{
    release_lock(&occurrence->slot_fd);
    release_lock(&occurrence->schedule_fd);
    occurrence->stage = STAGE_ENDED;
}

static void end_delivery(struct occurrence *occurrence, const char *failure)
{
    occurrence->report.last.delivery = failure ? DELIVERY_FAILED : DELIVERY_SENT;
    if (failure) {
        occurrence->report.delivery_error = arena_text(&occurrence->arena, failure);
        add_error(occurrence, "delivery failed: ", failure);
    }
    record(occurrence);
    end(occurrence);
}

static enum subtx_status start_delivery(struct occurrence *occurrence, struct subtx_error *err)
{
    if (occurrence->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "subtx was stopped");
    AUTO(buffer_release) struct buffer text = {0};
    message_compose(occurrence->schedule.name, occurrence->report.result.value, &text);
    if (text.failed)
        return error_memory(err);
    return delivery_start(occurrence->context->defaults->root, occurrence->schedule.channel,
                          occurrence->schedule.chat, buffer_bytes(&text), &occurrence->delivery,
                          err);
}

static enum last_status status_of(const cJSON *result, enum exit_status exit_status)
{
    switch (exit_status) {
    case EXIT_DONE:
        if (json_string_is(result, "outcome", "waiting"))
            return LAST_WAITING;
        return json_string_is(result, "outcome", "committed") ? LAST_COMMITTED : LAST_DRY_RUN;
    case EXIT_ROLLED_BACK:
        return LAST_ROLLED_BACK;
    default:
        return json_string(result, "outcome") ? LAST_UNRECOVERED : LAST_REFUSED;
    }
}

/* Fills the report from the document that it holds. */
static void read_result(struct occurrence *occurrence)
{
    struct occurrence_report *report = &occurrence->report;
    if (!cJSON_IsObject(report->result.value)) {
        report->last.status = LAST_INTERRUPTED;
        add_error(occurrence, "the result was lost; `subtx log` has it: ",
                  "it is too large, or memory ran out");
        return;
    }
    report->reply = json_string(occurrence->report.result.value, "reply");
    report->last.status = status_of(occurrence->report.result.value, report->result.exit_status);
    report->last.transaction = json_string(occurrence->report.result.value, "id");
    if (report->result.exit_status == EXIT_DONE)
        return;
    const char *message =
        json_string(json_member(occurrence->report.result.value, "error"), "message");
    AUTO(buffer_release) struct buffer outcome = {0};
    summary_outcome(occurrence->report.result.value, &outcome);
    add_error(occurrence, "", message ? message : buffer_text(&outcome));
}

static void end_run(struct occurrence *occurrence)
{
    worker_close(take_pointer(&occurrence->worker));
    release_lock(&occurrence->slot_fd);
    read_result(occurrence);
    if (occurrence->schedule.channel)
        occurrence->report.last.delivery = DELIVERY_SENDING;
    if (occurrence->report.started)
        record(occurrence);
    if (!occurrence->schedule.channel) {
        end(occurrence);
        return;
    }
    occurrence->stage = STAGE_DELIVERING;
    struct subtx_error err;
    if (start_delivery(occurrence, &err) != SUBTX_OK)
        end_delivery(occurrence, err.message);
}

static enum subtx_status claim(struct scheduled *schedule, void *context, struct subtx_error *err)
{
    const struct occurrence *occurrence = context;
    schedule->last = occurrence->report.last;
    if (occurrence->cause == OCCURRENCE_MANUAL)
        return SUBTX_OK;
    /* Another server may have fired it since we looked. */
    if (!schedule->enabled || scheduled_next_ms(schedule) > schedule->last.started_ms)
        return error_set(err, SUBTX_CONFLICT, "not_due", "the task is no longer due");
    schedule->since_ms = schedule->last.started_ms;
    return SUBTX_OK;
}

/* SUBTX_OK also if it has to go on waiting. */
static enum subtx_status try_start(struct occurrence *occurrence, int64_t now_ms,
                                   struct subtx_error *err)
{
    const struct occurrence_context *context = occurrence->context;
    if (occurrence->cancelled)
        return error_set(err, SUBTX_CANCELLED, "cancelled", "subtx was stopped before the run");
    occurrence->slot_fd = schedules_lock_slot(context->schedules);
    if (occurrence->slot_fd == -EAGAIN)
        return SUBTX_OK;
    if (occurrence->slot_fd < 0)
        return error_io(err, occurrence->slot_fd, "lock a slot in",
                        schedules_path(context->schedules));

    run_new_id(occurrence->transaction);
    occurrence->report.last = (struct last_run){
        .started_ms = now_ms, .status = LAST_RUNNING, .transaction = occurrence->transaction};
    TRY(schedules_update(context->schedules, occurrence->schedule.id, claim, occurrence,
                         &occurrence->arena, &occurrence->schedule, err));
    occurrence->report.started = true;

    AUTO(request_release) struct request request = {0};
    TRY(scheduled_request(&occurrence->schedule, context->defaults, &context->rules, &request,
                          err));
    TRY(worker_start(&request, WORKER_REGISTERED, &occurrence->worker, err));
    occurrence->stage = STAGE_RUNNING;
    return SUBTX_OK;
}

static void read_worker(struct occurrence *occurrence)
{
    struct result *result = &occurrence->report.result;
    struct worker_message message;
    while (occurrence->stage == STAGE_RUNNING && worker_next(occurrence->worker, &message)) {
        if (message.kind == WORKER_RESULT || message.kind == WORKER_REFUSAL) {
            result_release(result);
            result->value = document_parse(message.text);
            result->exit_status = message.exit_status;
        } else if (message.kind == WORKER_ENDED) {
            end_run(occurrence);
        }
    }
}

const struct occurrence_report *occurrence_advance(struct occurrence *occurrence, int64_t now_ms)
{
    struct subtx_error err;
    if (occurrence->stage == STAGE_WAITING && try_start(occurrence, now_ms, &err) != SUBTX_OK) {
        occurrence->report.was_dropped =
            !occurrence->report.started &&
            (err.status == SUBTX_CONFLICT || err.status == SUBTX_NOT_FOUND);
        occurrence->report.result.value = refusal_json(&err);
        occurrence->report.result.exit_status = EXIT_REFUSED;
        end_run(occurrence);
    }
    read_worker(occurrence);
    if (occurrence->stage == STAGE_DELIVERING && delivery_has_ended(occurrence->delivery))
        end_delivery(occurrence, delivery_failure(occurrence->delivery));
    return occurrence->stage == STAGE_ENDED ? &occurrence->report : NULL;
}

int occurrence_fd(const struct occurrence *occurrence)
{
    if (occurrence->stage == STAGE_RUNNING)
        return worker_fd(occurrence->worker);
    return occurrence->stage == STAGE_DELIVERING ? delivery_fd(occurrence->delivery) : -1;
}

void occurrence_cancel(struct occurrence *occurrence)
{
    if (occurrence->worker && !occurrence->cancelled)
        worker_cancel(occurrence->worker);
    if (occurrence->delivery)
        delivery_cancel(occurrence->delivery);
    occurrence->cancelled = true;
}

cJSON *occurrence_report_json(const struct occurrence_report *report)
{
    cJSON *out = cJSON_CreateObject();
    json_add_bool(out, "ok", report->result.exit_status == EXIT_DONE);
    json_add_string(out, "reply", report->reply ? report->reply : "");
    json_add_copy(out, "result", report->result.value);
    json_add_string(out, "lastError", report->last.error);
    return out;
}
