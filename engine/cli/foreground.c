#include "engine/cli/foreground.h"

#include "engine/cli/background.h"
#include "engine/cli/print.h"
#include "engine/cli/signals.h"
#include "engine/request/overview.h"
#include "engine/request/runner.h"
#include "engine/request/summary.h"

enum {
    CHANGES_SHOWN = 20, /* of an apply; a counter takes over from there */
};

struct display {
    const struct invocation *invocation;
    struct subtx_cancel *cancel;
    int64_t deadline_ms;
    size_t calls;
    size_t changes; /* in an apply; else 0 */
};

void event_append_line(const cJSON *event, struct buffer *line)
{
    int indent = 2 * (int)json_integer(event, "depth", 1);
    if (json_string_is(event, "event", "calling") || json_string_is(event, "event", "retrying"))
        buffer_printf(line, "%*s%s\n", indent, "", json_string(event, "summary"));
    else if (json_string_is(event, "event", "answered") && json_string(event, "message"))
        buffer_printf(line, "%*s  refused: %s\n", indent, "", json_string(event, "message"));
}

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
    AUTO(buffer_release) struct buffer line = {0};
    event_append_line(event, &line);
    print_text(STDERR_FILENO, is_call ? STYLE_DIM : STYLE_WARNING, buffer_text(&line));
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

static void on_recovery_progress(void *context, size_t done, size_t total)
{
    (void)context;
    print_progress("recovering", done, total);
}

struct subtx_recover_options foreground_recover_options(const struct invocation *invocation)
{
    return (struct subtx_recover_options){
        .size = sizeof(struct subtx_recover_options),
        .progress = invocation->quiet ? NULL : on_recovery_progress,
    };
}

/* The runner's clock started earlier, so work whose output is cut at this time cannot commit. */
static void on_opened(void *context, const char *id)
{
    struct display *display = context;
    (void)id;
    display->deadline_ms = budget_start(display->invocation->request.timeout_ms, 0).deadline_ms;
}

static void on_output(void *context, int fd, struct bytes text)
{
    const struct display *display = context;
    print_until(display->invocation->json ? STDERR_FILENO : fd, text, display->cancel,
                display->deadline_ms);
    /* The command cannot see the failure, and may go on to delete what it thinks it has saved. */
    if (print_output_is_lost())
        subtx_cancel_request(display->cancel);
}

static void on_recovered(void *context, const struct subtx_recovery *recovery)
{
    (void)context;
    if (recovery->finished.count + recovery->retained.count == 0)
        return;
    AUTO(buffer_release) struct buffer document = {0};
    recovery_put_json(&document, recovery, NULL);
    AUTO_JSON cJSON *json = NULL;
    struct subtx_error err;
    if (json_parse(buffer_bytes(&document), &json, &err) != SUBTX_OK)
        return;
    AUTO(buffer_release) struct buffer text = {0};
    summary_recovery(json, false, &text);
    print_text(STDERR_FILENO, STYLE_WARNING, buffer_text(&text));
}

static bool is_requested(void *cancel)
{
    return subtx_cancel_requested(cancel);
}

enum subtx_status foreground_offer_dialogue(const struct invocation *invocation,
                                            struct dialogue *dialogue,
                                            struct subtx_recover_options *options,
                                            struct subtx_error *err)
{
    int output_fd = isatty(STDERR_FILENO) || invocation->json ? STDERR_FILENO : STDOUT_FILENO;
    /* A job in the background would be stopped by its first read. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (!isatty(STDIN_FILENO) || !isatty(output_fd) || (foreground > 0 && foreground != getpgrp()))
        return SUBTX_OK;
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    *dialogue = (struct dialogue){
        .input_fd = STDIN_FILENO, .output_fd = output_fd, .cancel_fd = subtx_cancel_fd(cancel)};
    options->ask = dialogue_ask;
    options->context = dialogue;
    options->cancelled = is_requested;
    options->cancel_context = cancel;
    return SUBTX_OK;
}

enum subtx_status foreground_run(struct invocation *invocation, enum request_kind kind,
                                 struct subtx_error *err)
{
    struct request *request = &invocation->request;
    request->kind = kind;
    if (request->background)
        return background_start(invocation, err);
    if (request->name || request->team)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--name and --team make a teammate, which needs --background");

    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    struct dialogue dialogue;
    struct subtx_recover_options recovery = foreground_recover_options(invocation);
    if (kind == REQUEST_RUN)
        TRY(foreground_offer_dialogue(invocation, &dialogue, &recovery, err));
    struct display display = {invocation, cancel,
                              .changes = (size_t)cJSON_GetArraySize(request->changes)};
    struct run_hooks hooks = {
        .cancel = cancel,
        .recovery = &recovery,
        .attachment = invocation->json ? ATTACHED_TO_ERROR : ATTACHED,
        .recovered = on_recovered,
        .opened = on_opened,
        .event = invocation->quiet ? NULL : on_event,
        .progress = invocation->quiet ? NULL : on_progress,
        .output = on_output,
        .context = &display,
    };
    AUTO(result_release) struct result result = {0};
    TRY(request_run(request, &hooks, &result, err));
    print_result(invocation, &result);
    return SUBTX_OK;
}
