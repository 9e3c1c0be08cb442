#include "engine/request/trail.h"

#include "engine/json/print.h"
#include "engine/tools/toolbox.h"
#include "journal/base/utf8.h"
#include "journal/interface/trail.h"
#include "journal/interface/transaction.h"

#include <string.h>

/* JSON can take six bytes for one, and an entry must stay within 64 KiB. */
enum {
    SUMMARY_BYTES = 1 << 10,
    CALL_BYTES = 4 << 10,
    LONG_BYTES = 8 << 10, /* of a task, and of the output of an exec or a verify */
};

/* Writing */

/* Each time, since the calls of an open transaction can each let other secrets through. */
static cJSON *new_entry(struct work *work, const char *kind, int64_t depth)
{
    request_add_secrets(work->request, &work->redactor);
    redactor_learn(&work->redactor, transaction_guard(work->transaction));

    cJSON *entry = cJSON_CreateObject();
    json_add_string(entry, "kind", kind);
    json_add_integer(entry, "depth", depth);
    return entry;
}

/* Blanked first, since a cut could leave a part of a secret that is no longer recognised. */
static void add_text(const struct work *work, cJSON *entry, const char *key, const char *text,
                     size_t limit)
{
    AUTO(buffer_release) struct buffer blanked = {0};
    AUTO(buffer_release) struct buffer cut = {0};
    redactor_blank(&work->redactor, bytes_of(text), &blanked);
    struct bytes whole = buffer_bytes(&blanked);
    if (whole.size > limit) {
        struct bytes start = utf8_cut(whole, limit / 4);
        struct bytes end = bytes_after(whole, utf8_cut(whole, whole.size - limit / 4 * 3).size);
        buffer_append(&cut, start.data, start.size);
        buffer_printf(&cut, "\n[%zu bytes left out]\n", whole.size - start.size - end.size);
        buffer_append(&cut, end.data, end.size);
    }
    json_add_bytes(entry, key, whole.size > limit ? buffer_bytes(&cut) : whole);
    if (blanked.failed || cut.failed)
        json_fail(entry);
}

static void enter(struct work *work, const cJSON *entry)
{
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, entry);
    if (!text.failed)
        transaction_add_to_trail(work->transaction, buffer_bytes(&text));
}

struct deed {
    const char *tool; /* NULL for a verify */
    int64_t depth;
    const char *summary;
    const char *output; /* NULL as it starts */
    size_t output_limit;
    bool ok;
};

static void enter_deed(struct work *work, struct deed deed)
{
    AUTO_JSON cJSON *entry = new_entry(work, deed.tool ? "call" : "verify", deed.depth);
    if (deed.tool)
        add_text(work, entry, "tool", deed.tool, SUMMARY_BYTES / 4);
    add_text(work, entry, "summary", deed.summary, SUMMARY_BYTES);
    json_add(entry, "ok", deed.output ? cJSON_CreateBool(deed.ok) : cJSON_CreateNull());
    if (deed.output && work->last_command.ran)
        json_add_integer(entry, "exit_code", work->last_command.exit_code);
    else
        json_add_null(entry, "exit_code");
    work->last_command.ran = false;
    add_text(work, entry, "output", deed.output ? deed.output : "", deed.output_limit);
    enter(work, entry);
}

static bool takes_long(const char *tool)
{
    return strcmp(tool, "command") == 0 || strcmp(tool, "delegate") == 0;
}

/* Fills in the summary. What the project's files hold is not kept. */
static void enter_call(struct work *work, struct deed deed, const cJSON *arguments)
{
    AUTO(buffer_release) struct buffer summary = {0};
    AUTO(buffer_release) struct buffer size = {0};
    const char *command = json_string(arguments, "command");
    if (strcmp(deed.tool, "command") == 0 && command)
        buffer_printf(&summary, "command %s", command);
    else /* a nested child's instruction is an entry of its own */
        tool_describe(deed.tool, takes_long(deed.tool) ? NULL : arguments, &summary);
    if (deed.ok && (strcmp(deed.tool, "read") == 0 || strcmp(deed.tool, "search") == 0)) {
        buffer_printf(&size, "[%zu bytes, not kept]", strlen(deed.output));
        deed.output = buffer_text(&size);
    }
    deed.summary = buffer_text(&summary);
    deed.output_limit = CALL_BYTES;
    enter_deed(work, deed);
}

static void enter_words(struct work *work, const char *kind, int64_t depth, const char *text,
                        size_t limit)
{
    AUTO_JSON cJSON *entry = new_entry(work, kind, depth);
    add_text(work, entry, "text", text, limit);
    enter(work, entry);
}

static void enter_model_call(struct work *work, const struct subtx_event *event, int64_t depth)
{
    const struct subtx_call *call = event->calls.items[0];
    bool answered = event->kind == SUBTX_EVENT_ANSWERED;
    if (!answered && !takes_long(call->name))
        return;
    AUTO_JSON cJSON *arguments = NULL;
    struct subtx_error err;
    bool parsed = json_parse(bytes_of(call->arguments), &arguments, &err) == SUBTX_OK;
    struct deed deed = {call->name, depth, .output = answered ? event->text : NULL,
                        .ok = answered && event->verdict == SUBTX_CALL_DONE};
    enter_call(work, deed, parsed ? arguments : NULL);
}

void trail_activity(struct work *work, const struct subtx_event *event)
{
    int64_t depth = 1;
    for (const char *at = event->invocation; *at; at++)
        depth += *at == '/';
    if (event->kind == SUBTX_EVENT_STARTED) {
        /* No tool has run yet, so the guard may not know the files that are exposed. */
        struct subtx_error ignored;
        if (work->request->expose.count == 0 ||
            guard_look(transaction_guard(work->transaction), &ignored) == SUBTX_OK)
            enter_words(work, "task", depth, event->text, LONG_BYTES);
    } else if (event->kind == SUBTX_EVENT_CALLS && *event->text) {
        enter_words(work, "text", depth, event->text, SUMMARY_BYTES);
    } else if (event->kind == SUBTX_EVENT_CALLING || event->kind == SUBTX_EVENT_ANSWERED) {
        enter_model_call(work, event, depth);
    }
    transaction_share_trail(work->transaction);
}

void trail_change_started(struct work *work, const cJSON *change)
{
    const char *tool = json_string(change, "tool");
    if (!takes_long(tool))
        return;
    enter_call(work, (struct deed){tool, .depth = 1}, change);
    transaction_share_trail(work->transaction);
}

void trail_change(struct work *work, const cJSON *change, const char *output,
                  const struct subtx_error *failure)
{
    AUTO(buffer_release) struct buffer text = {0};
    if (failure)
        buffer_printf(&text, "%s%s%s", failure->message, *output ? "\n" : "", output);
    struct deed deed = {json_string(change, "tool"), .depth = 1,
                        .output = failure ? buffer_text(&text) : output, .ok = !failure};
    enter_call(work, deed, change);
}

void trail_command(struct work *work, enum trail_command command, const char *text,
                   const char *output, bool ok)
{
    AUTO(buffer_release) struct buffer summary = {0};
    if (command == TRAIL_EXEC) /* no more of its arguments than history has anyway */
        request_describe(work->request, &summary);
    enter_deed(work, (struct deed){command == TRAIL_EXEC ? "exec" : NULL, 1,
                                   text ? text : buffer_text(&summary), output, LONG_BYTES, ok});
    transaction_share_trail(work->transaction);
}

void trail_command_started(struct work *work, enum trail_command command, const char *text)
{
    trail_command(work, command, text, NULL, false);
}

/* Reading */

struct reading {
    cJSON *result;
    cJSON *trail;
    struct arena arena;
    struct list started; /* the entries that have not ended, innermost last */
};

static void reading_release(struct reading *reading)
{
    arena_release(&reading->arena);
}

/* The entry of the start of what `entry` ends, or NULL. */
static cJSON *take_start(struct reading *reading, const cJSON *entry)
{
    if (!cJSON_IsBool(json_member(entry, "ok")) || reading->started.count == 0)
        return NULL;
    cJSON *start = reading->started.items[reading->started.count - 1];
    if (json_integer(start, "depth", 0) != json_integer(entry, "depth", 0) ||
        !cJSON_Compare(json_member(start, "summary"), json_member(entry, "summary"), true))
        return NULL;
    reading->started.count--;
    return start;
}

static void read_entry(void *context, uint64_t left_out, struct bytes text)
{
    struct reading *reading = context;
    if (left_out > 0) {
        cJSON *gap = json_add_object(reading->trail, NULL);
        json_add_string(gap, "kind", "left_out");
        json_add_integer(gap, "count", (int64_t)left_out);
        reading->started.count = 0; /* their ends may be among those */
    }
    AUTO_JSON cJSON *entry = NULL;
    struct subtx_error err;
    if (!reading->trail || json_parse(text, &entry, &err) != SUBTX_OK) {
        json_fail(reading->result);
        return;
    }
    cJSON *start = take_start(reading, entry);
    if (start) {
        cJSON_ReplaceItemViaPointer(reading->trail, start, take_pointer(&entry));
    } else if (json_string_is(entry, "kind", "task") && !json_member(reading->result, "task")) {
        json_add_copy(reading->result, "task", json_member(entry, "text"));
    } else {
        if (json_member(entry, "summary") && !json_member(entry, "ok"))
            list_add(&reading->started, &reading->arena, entry);
        json_add(reading->trail, NULL, take_pointer(&entry));
    }
}

enum subtx_status trail_add_to_result(struct subtx_journal *journal, cJSON *result,
                                      struct subtx_error *err)
{
    TRY(json_check(result, err));
    AUTO(reading_release)
    struct reading reading = {result, .trail = json_add_array(result, "trail")};
    TRY(history_trail(journal, json_string(result, "id"), read_entry, &reading, err));
    if (!json_member(result, "task"))
        json_add_copy(result, "task", json_member(result, "description"));
    return reading.arena.failed ? error_memory(err) : json_check(result, err);
}
