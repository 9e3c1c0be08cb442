#include "engine/request/events.h"

#include "engine/json/print.h"
#include "engine/tools/toolbox.h"
#include "journal/base/utf8.h"
#include "journal/interface/transaction.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <string.h>

enum {
    LINE_LIMIT_BYTES = 300,
};

enum audience {
    HOOK_ONLY,
    HOOK_AND_FILE,
};

enum subtx_status events_open(struct work *work, struct subtx_error *err)
{
    const char *path = work->request->events;
    if (!path)
        return SUBTX_OK;
    /* Appending lets runs share one file, since each line is one write. */
    work->events_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    return work->events_fd < 0 ? error_io(err, -errno, "open the events file", path) : SUBTX_OK;
}

static bool is_heard(const struct work *work, enum audience audience)
{
    return work->hooks.event || (audience == HOOK_AND_FILE && work->events_fd >= 0);
}

static cJSON *new_event(const char *name, const char *invocation)
{
    int64_t depth = 1;
    for (const char *at = invocation; *at; at++)
        depth += *at == '/';
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "event", name);
    json_add_string(out, "invocation", invocation);
    const char *slash = strrchr(invocation, '/');
    if (slash)
        json_add_bytes(out, "parent", (struct bytes){invocation, (size_t)(slash - invocation)});
    else
        json_add_null(out, "parent");
    json_add_integer(out, "depth", depth);
    json_add_time(out, "time", clock_wall_ms());
    return out;
}

static void send_event(struct work *work, const cJSON *event, enum audience audience)
{
    AUTO(buffer_release) struct buffer line = {0};
    json_print(&line, event);
    buffer_append_byte(&line, '\n');
    if (line.failed)
        return;
    if (work->hooks.event)
        work->hooks.event(work->hooks.context, (struct bytes){line.data, line.size - 1});
    if (audience == HOOK_ONLY || work->events_fd < 0)
        return;
    int rc = os_write_all(work->events_fd, buffer_bytes(&line));
    if (rc < 0) { /* a watcher that went away is no reason to lose the work */
        close(take_fd(&work->events_fd));
        transaction_note(work->transaction, "the events file is incomplete: %s", strerror(-rc));
    }
}

static const char *own_id(const struct work *work)
{
    return subtx_transaction_id(work->transaction);
}

static struct bytes first_line(const char *text)
{
    return utf8_cut((struct bytes){text, strcspn(text, "\n")}, LINE_LIMIT_BYTES);
}

static void add_call(cJSON *out, const char *name, const cJSON *arguments)
{
    AUTO(buffer_release) struct buffer line = {0};
    const char *subject =
        json_string(arguments, strcmp(name, "delegate") == 0 ? "instruction" : "command");
    if (subject && !tool_find(name))
        buffer_printf(&line, "%s %.*s", name, (int)first_line(subject).size, subject);
    else
        tool_describe(name, arguments, &line);
    json_add_string(out, "tool", name);
    json_add_buffer(out, "summary", &line);
}

static void add_model_call(cJSON *out, const struct subtx_call *call)
{
    AUTO_JSON cJSON *arguments = NULL;
    struct subtx_error err;
    bool parsed = json_parse(bytes_of(call->arguments), &arguments, &err) == SUBTX_OK;
    add_call(out, call->name, parsed ? arguments : NULL);
}

void events_started(struct work *work, const char *description)
{
    AUTO_JSON cJSON *out = new_event("started", own_id(work));
    json_add_string(out, "kind", request_kind_name(work->request->kind));
    json_add_string(out, "description", description);
    send_event(work, out, HOOK_AND_FILE);
}

void events_warning(struct work *work, const char *summary)
{
    AUTO_JSON cJSON *out = new_event("warning", own_id(work));
    json_add_string(out, "summary", summary);
    send_event(work, out, HOOK_ONLY);
}

void events_ended(struct work *work, const struct subtx_report *report)
{
    AUTO_JSON cJSON *out = new_event("ended", report->id);
    json_add_string(out, "outcome", outcome_name(report->outcome));
    json_add_string(out, "reason", report->reason);
    account_add_usage(out, &work->account);
    send_event(work, out, work->request->defers_ended ? HOOK_ONLY : HOOK_AND_FILE);
}

bool events_write_notification(int fd, const char *invocation, const cJSON *result,
                               const struct buffer *notification)
{
    AUTO_JSON cJSON *out = new_event("ended", invocation);
    static const char *const copied[] = {"outcome", "reason", "usage"};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_add_copy(out, copied[i], json_member(result, copied[i]));
    if (!notification->failed && notification->size > 0)
        json_add_printed(out, "notification", buffer_bytes(notification));
    AUTO(buffer_release) struct buffer line = {0};
    json_print(&line, out);
    buffer_append_byte(&line, '\n');
    return !line.failed && os_write_all(fd, buffer_bytes(&line)) == 0;
}

void events_changes(struct work *work)
{
    if (!is_heard(work, HOOK_AND_FILE))
        return;
    AUTO_JSON cJSON *out = new_event("calls", own_id(work));
    json_add_integer(out, "step", 0);
    json_add_string(out, "text", "");
    cJSON *names = json_add_array(out, "tool_names");
    cJSON *calls = json_add_array(out, "calls");
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, work->request->changes) {
        json_add_string(names, NULL, json_string(change, "tool"));
        add_call(json_add_object(calls, NULL), json_string(change, "tool"), change);
    }
    account_add_usage(out, &work->account);
    send_event(work, out, HOOK_AND_FILE);
}

void events_change(struct work *work, const cJSON *change)
{
    if (!is_heard(work, HOOK_ONLY))
        return;
    AUTO_JSON cJSON *out = new_event("calling", own_id(work));
    add_call(out, json_string(change, "tool"), change);
    send_event(work, out, HOOK_ONLY);
}

static void add_usage_so_far(cJSON *out, const struct subtx_result *result)
{
    struct account so_far = {
        .tool_names.count = result->tool_names.count,
        .input_tokens = result->input_tokens,
        .output_tokens = result->output_tokens,
        .started_ms = clock_monotonic_ms() - (int64_t)result->duration_ms,
    };
    account_add_usage(out, &so_far);
}

static void add_turn(cJSON *out, const struct subtx_event *event)
{
    json_add_integer(out, "step", (int64_t)event->result->provider_requests);
    json_add_string(out, "text", event->text);
    cJSON *names = json_add_array(out, "tool_names");
    cJSON *calls = json_add_array(out, "calls");
    for (size_t i = 0; i < event->calls.count; i++) {
        json_add_string(names, NULL, event->calls.items[i]->name);
        add_model_call(json_add_object(calls, NULL), event->calls.items[i]);
    }
    add_usage_so_far(out, event->result);
}

void events_activity(struct work *work, const struct subtx_event *event)
{
    static const char *const names[] = {"started",  "calls", "calling",
                                        "answered", "ended", "retrying"};
    bool edge = event->kind == SUBTX_EVENT_STARTED || event->kind == SUBTX_EVENT_ENDED;
    bool of_one_call = event->kind == SUBTX_EVENT_CALLING || event->kind == SUBTX_EVENT_ANSWERED;
    enum audience audience = of_one_call ? HOOK_ONLY : HOOK_AND_FILE;
    if (!is_heard(work, audience) || (edge && !strchr(event->invocation, '/')))
        return;

    AUTO_JSON cJSON *out = new_event(names[event->kind], event->invocation);
    switch (event->kind) {
    case SUBTX_EVENT_STARTED:
        json_add_string(out, "kind", "delegate");
        json_add_bytes(out, "description", first_line(event->text));
        break;
    case SUBTX_EVENT_CALLS:
        add_turn(out, event);
        break;
    case SUBTX_EVENT_CALLING:
        add_model_call(out, event->calls.items[0]);
        break;
    case SUBTX_EVENT_ANSWERED:
        json_add_string(out, "tool", event->calls.items[0]->name);
        json_add_bool(out, "ok", event->verdict == SUBTX_CALL_DONE);
        if (event->verdict == SUBTX_CALL_DONE)
            json_add_null(out, "message");
        else
            json_add_bytes(out, "message", first_line(event->text));
        break;
    case SUBTX_EVENT_RETRYING:
        json_add_bytes(out, "summary", first_line(event->text));
        break;
    case SUBTX_EVENT_ENDED:
        json_add_string(out, "reason", subtx_reason_name(event->result->reason));
        add_usage_so_far(out, event->result);
        break;
    }
    send_event(work, out, audience);
}
