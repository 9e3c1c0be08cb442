#include "engine/runs/recorder.h"

#include "engine/agent/child.h"
#include "engine/request/events.h"
#include "engine/runs/output_file.h"
#include "engine/runs/registry.h"
#include "engine/worker/wire.h"
#include "journal/os/clock.h"

#include <fcntl.h>
#include <poll.h>

struct recorder {
    const struct request *request;
    const struct subtx_cancel *cancel;
    struct waiter waiter; /* kept, so that a stopped process delays the work only once */
    struct budget patience;
    struct registry registry;
    struct run run;
    int lock_fd;
    int stop_fd;
    int wake_fd;
    int events_fd;
    struct output_file output;
    struct run_usage earlier; /* of the turns that have ended */
    cJSON *result;            /* the latest; NULL if memory ran out */
    uint64_t requests;        /* of this turn */
    bool was_finishing;
    struct buffer message;
    struct buffer instruction;
};

/* What one write of the record does beside that. */
struct update {
    struct recorder *recorder;
    struct run run; /* becomes the recorder's if the write succeeds */
    const struct buffer *result;
    struct buffer *message;     /* takes the oldest message */
    const struct run *if_empty; /* the record to store if there is none; NULL for no change */
    struct buffer unread;
};

static enum subtx_status write_update(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct update *update = context;
    if (update->message) {
        TRY(registry_dequeue(records, &update->run, update->message, err));
        if (update->message->size == 0)
            return update->if_empty ? registry_save(records, update->if_empty, err) : SUBTX_OK;
    }
    struct key key = registry_result_key(&update->run);
    if (update->result)
        TRY(records_put_buffer(records, &key, update->result, err));
    return registry_save(records, &update->run, err);
}

static enum subtx_status write_unread(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct update *update = context;
    TRY(registry_drop_messages(records, &update->run, &update->unread, err));
    return registry_save(records, &update->run, err);
}

static bool is_out_of_patience(void *context)
{
    const struct recorder *recorder = context;
    struct subtx_error ignored;
    return budget_check(&recorder->patience, recorder->cancel, &ignored) != SUBTX_OK;
}

/* A note of progress can be missed, but a result waits for the store as long as its work might. */
static void prepare_to_wait(struct recorder *recorder, bool has_result)
{
    struct waiter *waiter = &recorder->waiter;
    waiter->until_cancelled = has_result && !subtx_cancel_requested(recorder->cancel);
    waiter->cancelled = waiter->until_cancelled ? is_out_of_patience : NULL;
    waiter->context = recorder;
    recorder->patience = budget_start(recorder->request->timeout_ms, 0);
}

static enum subtx_status store(struct update *update, database_work *work, struct subtx_error *err)
{
    struct recorder *recorder = update->recorder;
    prepare_to_wait(recorder, update->result != NULL);
    TRY(database_write_as(recorder->registry.store.database, &recorder->waiter, work, update, err));
    if (!update->message || update->message->size > 0)
        recorder->run = update->run;
    else if (update->if_empty)
        recorder->run = *update->if_empty;
    return SUBTX_OK;
}

/* For what has nobody to return a failure to. */
static bool store_or_tell(struct update *update, database_work *work)
{
    struct subtx_error err;
    if (store(update, work, &err) == SUBTX_OK)
        return true;
    output_file_note(&update->recorder->output, "cannot record the run", err.message);
    return false;
}

/* Starting */

static void close_files(struct recorder *recorder)
{
    int *fds[] = {&recorder->stop_fd, &recorder->wake_fd, &recorder->output.fd, &recorder->lock_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (*fds[i] >= 0)
            close(take_fd(fds[i]));
}

static enum subtx_status write_addition(struct records *records, void *context,
                                        struct subtx_error *err)
{
    struct recorder *recorder = context;
    struct registry *registry = &recorder->registry;
    struct run *run = &recorder->run;
    close_files(recorder); /* of an attempt that was abandoned */
    TRY(registry_add(registry, records, run, &recorder->lock_fd, err));
    /* All are open before anybody can know of the run, so no byte in a FIFO is missed. */
    int rc = recorder->stop_fd = registry_open_file(registry, run, "stop", O_RDWR);
    if (rc >= 0)
        rc = recorder->wake_fd = registry_open_file(registry, run, "wake", O_RDWR);
    if (rc >= 0)
        rc = recorder->output.fd =
            registry_open_file(registry, run, "output", O_WRONLY | O_CREAT | O_APPEND);
    if (rc >= 0)
        rc = wire_arm(recorder->stop_fd);
    return rc < 0 ? error_io(err, rc, "open a run's files in", registry->store.path) : SUBTX_OK;
}

enum subtx_status recorder_open(struct request *request, const struct subtx_cancel *cancel,
                                struct recorder **recorder, struct subtx_error *err)
{
    AUTO(recorder_close_pointer) struct recorder *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct recorder){
        .cancel = cancel,
        .registry = REGISTRY_CLOSED,
        .lock_fd = -1,
        .stop_fd = -1,
        .wake_fd = -1,
        .events_fd = -1,
        .output.fd = -1,
    };
    TRY(run_from_request(request, &made->run, err));
    TRY(registry_open(&made->registry, request, STORE_CREATE, err));
    TRY(database_write(made->registry.store.database, write_addition, made, err));
    made->request = request;
    request->defers_ended = true;
    *recorder = take_pointer(&made);
    return SUBTX_OK;
}

static enum subtx_status write_removal(struct records *records, void *context,
                                       struct subtx_error *err)
{
    const struct update *update = context;
    return registry_remove(&update->recorder->registry, records, &update->run, err);
}

bool recorder_has_started(const struct recorder *recorder)
{
    return recorder->run.status != RUN_PENDING;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->request && !recorder_has_started(recorder))
        store_or_tell(&(struct update){.recorder = recorder, .run = recorder->run}, write_removal);
    close_files(recorder);
    cleanup_close(&recorder->events_fd);
    registry_close(&recorder->registry);
    cJSON_Delete(recorder->result);
    buffer_release(&recorder->message);
    buffer_release(&recorder->instruction);
    free(recorder);
}

/* Working */

enum subtx_status recorder_opened(struct recorder *recorder, const char *transaction,
                                  struct subtx_error *err)
{
    recorder->requests = 0;
    if (recorder->events_fd < 0 && *recorder->run.events)
        recorder->events_fd =
            open(recorder->run.events, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    struct update update = {.recorder = recorder, .run = recorder->run};
    update.run.status = RUN_RUNNING;
    update.run.transaction = arena_text(&recorder->registry.arena, transaction);
    if (!update.run.transaction)
        return error_memory(err);
    if (!update.run.started_ms)
        update.run.started_ms = (uint64_t)clock_wall_ms();
    return store(&update, write_update, err);
}

static struct run_usage add_usage(struct run_usage sum, const cJSON *holder)
{
    const cJSON *usage = json_member(holder, "usage");
    sum.input_tokens += (uint64_t)json_integer(usage, "input_tokens", 0);
    sum.output_tokens += (uint64_t)json_integer(usage, "output_tokens", 0);
    sum.tool_uses += (uint64_t)json_integer(usage, "tool_uses", 0);
    return sum;
}

void recorder_event(struct recorder *recorder, struct bytes json)
{
    AUTO_JSON cJSON *event = NULL;
    struct subtx_error err;
    if (json_parse(json, &event, &err) != SUBTX_OK)
        return;
    output_file_event(&recorder->output, event);
    if (!json_string_is(event, "event", "calls") || json_integer(event, "depth", 0) != 1)
        return;
    struct update update = {.recorder = recorder, .run = recorder->run};
    update.run.usage = add_usage(recorder->earlier, event);
    update.run.usage.tool_uses += (uint64_t)cJSON_GetArraySize(json_member(event, "calls"));
    store_or_tell(&update, write_update);
}

void recorder_output(struct recorder *recorder, struct bytes text)
{
    output_file_append(&recorder->output, text);
}

const char *recorder_inbox(struct recorder *recorder, bool finishing)
{
    bool teammate = recorder->run.type == RUN_TEAMMATE;
    if (finishing && teammate) /* what has come since its last request starts the next turn */
        return NULL;
    /* After a message at the finish the child reads on, but that look precedes no request yet. */
    bool before_request = !finishing && !recorder->was_finishing;
    uint64_t cap =
        recorder->request->max_steps ? recorder->request->max_steps : CHILD_DEFAULT_STEPS;
    /* A message accepted during the last step could never be read, and would cost the work. */
    bool last_look = !teammate && (finishing || (before_request && recorder->requests + 1 >= cap));

    struct run closed = recorder->run;
    closed.listening = false;
    struct update update = {
        .recorder = recorder,
        .run = recorder->run,
        .message = &recorder->message,
        .if_empty = last_look ? &closed : NULL,
    };
    if (!store_or_tell(&update, write_update) || recorder->message.size == 0) {
        recorder->requests += before_request;
        recorder->was_finishing = false;
        return NULL;
    }
    recorder->was_finishing |= finishing;
    output_file_note(&recorder->output, "message", buffer_text(&recorder->message));
    return buffer_text(&recorder->message);
}

/* Ending */

/* The event comes first, so that it is there for whoever has waited for the record. */
static void notify(struct recorder *recorder, const struct run *run, const char *invocation,
                   const cJSON *result, struct buffer *notification)
{
    run_print_notification(notification, run, recorder->registry.store.path, recorder->result);
    if (recorder->events_fd >= 0)
        events_write_notification(recorder->events_fd, invocation, result, notification);
}

/* Only a run that failed or was stopped can leave messages behind. Its output says which. */
static void stop_listening(struct recorder *recorder)
{
    if (!recorder->run.listening)
        return;
    struct update update = {.recorder = recorder, .run = recorder->run};
    update.run.listening = false;
    if (store_or_tell(&update, write_unread))
        output_file_append(&recorder->output, buffer_bytes(&update.unread));
    buffer_release(&update.unread);
}

static void mark_ended(const struct recorder *recorder, enum run_status status, struct run *run)
{
    run->status = status;
    run->idle = false;
    run->listening = false;
    run->ended_ms = (uint64_t)clock_wall_ms();
    run->output_bytes = recorder->output.size;
}

bool recorder_report(struct recorder *recorder, const struct result *result, bool stopping,
                     struct buffer *notification)
{
    cJSON_Delete(take_pointer(&recorder->result));
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, result->value);
    if (!text.failed)
        recorder->result = cJSON_Duplicate(result->value, true);
    bool teammate = recorder->run.type == RUN_TEAMMATE;
    bool ends = stopping || !teammate;
    if (ends)
        stop_listening(recorder);
    if (recorder->run.type != RUN_SHELL || !*recorder->run.work)
        output_file_result(&recorder->output, recorder->result);

    struct update update = {.recorder = recorder, .run = recorder->run, .result = &text};
    struct run *run = &update.run;
    run_take_result(run, &recorder->registry.arena, recorder->result, result->exit_status);
    run->usage = recorder->earlier = add_usage(recorder->earlier, recorder->result);
    run->idle = true;
    enum run_status status = result->exit_status == EXIT_DONE ? RUN_COMPLETED : RUN_FAILED;
    if (teammate || json_string_is(recorder->result, "reason", "cancelled"))
        status = RUN_KILLED;
    if (ends)
        mark_ended(recorder, status, run);
    notify(recorder, run, *run->transaction ? run->transaction : run->id, recorder->result,
           notification);
    /* If this fails the process ends. The run then counts as dead, and history has its outcome. */
    return !store_or_tell(&update, write_update) || ends;
}

static void sleep_until_rung(const struct recorder *recorder, const struct subtx_cancel *cancel,
                             int left_ms)
{
    struct pollfd watched[] = {{recorder->wake_fd, POLLIN, 0},
                               {subtx_cancel_fd(cancel), POLLIN, 0}};
    poll(watched, COUNT_OF(watched), left_ms);
    char rings[256];
    while (read(recorder->wake_fd, rings, sizeof rings) > 0)
        continue;
}

const char *recorder_await(struct recorder *recorder, const struct subtx_cancel *cancel,
                           struct buffer *notification)
{
    int64_t deadline_ms = budget_start(recorder->request->timeout_ms, 0).deadline_ms;
    enum run_status status = RUN_KILLED;
    while (!subtx_cancel_requested(cancel) && recorder->run.listening) {
        int left_ms = clock_left_ms(deadline_ms);
        struct run closed = recorder->run;
        closed.listening = false;
        struct update update = {
            .recorder = recorder,
            .run = recorder->run,
            .message = &recorder->instruction,
            .if_empty = left_ms <= 0 ? &closed : NULL,
        };
        update.run.idle = false;
        update.run.transaction = "";
        update.run.error = "";
        if (!store_or_tell(&update, write_update)) {
            status = RUN_FAILED;
            break;
        }
        if (recorder->instruction.size > 0) {
            output_file_note(&recorder->output, "message", buffer_text(&recorder->instruction));
            return buffer_text(&recorder->instruction);
        }
        if (left_ms <= 0)
            status = RUN_COMPLETED;
        else
            sleep_until_rung(recorder, cancel, left_ms);
    }
    stop_listening(recorder);
    struct update update = {.recorder = recorder, .run = recorder->run};
    mark_ended(recorder, status, &update.run);
    notify(recorder, &update.run, update.run.id, NULL, notification);
    store_or_tell(&update, write_update);
    return NULL;
}
