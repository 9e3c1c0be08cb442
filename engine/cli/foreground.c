#include "engine/cli/foreground.h"

#include "engine/cli/signals.h"
#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "engine/request/summary.h"
#include "engine/verbs/common/terminal.h"
#include "engine/worker/worker.h"

enum {
    CHANGES_SHOWN = 20, /* of an apply; a counter takes over from there */
};

struct display {
    const struct call *call;
    struct subtx_cancel *cancel;
    int64_t deadline_ms;
    size_t calls;
    size_t changes; /* in an apply; else 0 */
    const struct dialogue *dialogue;
};

static void on_event(void *context, struct bytes json)
{
    struct display *display = context;
    if (display->changes > CHANGES_SHOWN && display->calls >= CHANGES_SHOWN) {
        if (display->calls++ == CHANGES_SHOWN)
            print_format(STDERR_FILENO, STYLE_DIM, "  ... and %zu more\n",
                         display->changes - CHANGES_SHOWN);
        return;
    }
    AUTO_JSON cJSON *event = NULL;
    struct subtx_error err;
    if (json_parse(json, &event, &err) != SUBTX_OK)
        return;
    bool is_call = json_string_is(event, "event", "calling");
    display->calls += is_call;
    int indent = 2 * (int)json_integer(event, "depth", 1);
    if (is_call || json_string_is(event, "event", "retrying") ||
        json_string_is(event, "event", "warning"))
        print_format(STDERR_FILENO, is_call ? STYLE_DIM : STYLE_WARNING, "%*s%s\n", indent, "",
                     json_string(event, "summary"));
    else if (json_string_is(event, "event", "answered") && json_string(event, "message"))
        print_format(STDERR_FILENO, STYLE_WARNING, "%*s  refused: %s\n", indent, "",
                     json_string(event, "message"));
}

static void on_progress(void *context, enum progress_stage stage, size_t done, size_t total)
{
    static const char *const doings[] = {
        [PROGRESS_PREPARING] = "preparing",
        [PROGRESS_CHANGING] = "changing files",
        [PROGRESS_ROLLING_BACK] = "rolling back",
    };
    (void)context;
    print_progress(doings[stage], done, total);
}

/* The runner's clock started earlier, so work whose output is cut at this time cannot commit. */
static void on_opened(void *context, const char *id)
{
    struct display *display = context;
    (void)id;
    display->deadline_ms = budget_start(display->call->project->timeout_ms, 0).deadline_ms;
}

static void on_output(void *context, int fd, struct bytes text)
{
    const struct display *display = context;
    print_until(display->call->in_words ? fd : STDERR_FILENO, text, display->cancel,
                display->deadline_ms);
    /* The command cannot see the failure, and may go on to delete what it thinks it has saved. */
    if (print_output_is_lost())
        subtx_cancel_request(display->cancel);
}

static void print_recovery(const cJSON *recovery)
{
    AUTO(buffer_release) struct buffer text = {0};
    summary_recovery(recovery, false, &text);
    print_buffer(STDERR_FILENO, STYLE_WARNING, &text);
}

static void on_recovered(void *context, const struct subtx_recovery *recovery)
{
    (void)context;
    if (recovery->finished.count + recovery->retained.count == 0)
        return;
    AUTO_JSON cJSON *document = recovery_json(recovery, NULL);
    if (json_is_whole(document))
        print_recovery(document);
}

static enum subtx_inferred ask_inferred(void *context, const struct subtx_report *work,
                                        struct subtx_list paths)
{
    return dialogue_ask_inferred(((const struct display *)context)->dialogue, work, paths);
}

/* It is JSON with or without --json, so that a script can take the id either way. */
static void print_id(const struct call *call, const char *id)
{
    AUTO_JSON cJSON *document = cJSON_CreateObject();
    json_add_string(document, "id", id);
    print_json(document);
    if (call->in_words && !call->quiet && isatty(STDOUT_FILENO))
        print_format(STDERR_FILENO, STYLE_DIM,
                     "  watch it: subtx output %s --follow\n  its result: subtx wait %s\n", id, id);
}

static enum subtx_status start_in_background(const struct call *call,
                                             const struct subtx_cancel *cancel,
                                             struct subtx_error *err)
{
    AUTO(worker_close_pointer) struct worker *worker = NULL;
    TRY(worker_start(call->project, WORKER_DETACHED, &worker, err));
    struct worker_message message;
    while (worker_await(worker, cancel, &message)) {
        AUTO_JSON cJSON *event = message.kind == WORKER_EVENT ? document_parse(message.text) : NULL;
        if (json_string_is(event, "event", "recovered"))
            print_recovery(json_member(event, "recovery"));
        if (message.kind == WORKER_OPENED)
            print_id(call, message.text.data);
        if (message.kind == WORKER_REFUSAL) {
            *err = *message.error;
            return err->status;
        }
    }
    return SUBTX_OK;
}

enum subtx_status foreground_run(const struct call *call, struct result *result,
                                 struct subtx_error *err)
{
    const struct request *request = call->project;
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    if (request->background)
        return start_in_background(call, cancel, err);
    if (request->name || request->team)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--name and --team make a teammate, which needs --background");

    struct dialogue dialogue;
    struct subtx_recover_options recovery = {.size = sizeof recovery};
    bool may_ask = request->kind == REQUEST_RUN || request->kind == REQUEST_UNDO;
    TRY(terminal_recover_options(call, may_ask ? &dialogue : NULL, &recovery, err));
    bool has_person = recovery.ask != NULL;
    if (request->kind != REQUEST_RUN)
        recovery.ask = NULL;
    struct display display = {call, cancel, .dialogue = &dialogue,
                              .changes = (size_t)cJSON_GetArraySize(request->changes)};
    struct run_hooks hooks = {
        .cancel = cancel,
        .recovery = &recovery,
        .attachment = call->in_words ? ATTACHED : ATTACHED_TO_ERROR,
        .recovered = on_recovered,
        .ask_inferred = has_person ? ask_inferred : NULL,
        .opened = on_opened,
        .event = call->quiet ? NULL : on_event,
        .progress = call->quiet ? NULL : on_progress,
        .output = on_output,
        .context = &display,
    };
    TRY(request_run(request, &hooks, result, err));
    if (call->in_words)
        print_result(call, result->value);
    else
        print_json(result->value);
    return SUBTX_OK;
}
