#include "engine/runs/run.h"

#include "engine/agent/answer.h"
#include "engine/json/print.h"
#include "engine/request/summary.h"
#include "journal/base/hash.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAME_LIMIT_BYTES = 64,
    WORK_LIMIT_BYTES = 64 << 10,
};

/* A new run */

void run_new_id(char id[RUN_ID_DIGITS + 1])
{
    do
        random_hex(id, RUN_ID_DIGITS + 1);
    while (id[0] <= '9');
}

static enum subtx_status check_name(const char *name, const char *flag, struct subtx_error *err)
{
    size_t size = strlen(name);
    bool sound = size > 0 && size <= NAME_LIMIT_BYTES;
    for (size_t i = 0; i < size; i++)
        sound &= (unsigned char)name[i] >= ' ' && name[i] != '@';
    if (sound)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "usage",
                     "%s takes 1 to %d bytes, without `@` or control characters", flag,
                     NAME_LIMIT_BYTES);
}

static enum subtx_status name_teammate(const struct request *request, struct arena *arena,
                                       struct run *run, struct subtx_error *err)
{
    static const char *const colours[] = {"blue", "green", "magenta", "yellow", "cyan", "red"};
    if (!request->name || request->kind != REQUEST_RUN)
        return error_set(err, SUBTX_INVALID, "usage", "a teammate is a `run` with a --name");
    const char *team = request->team ? request->team : "default";
    TRY(check_name(request->name, "--name", err));
    TRY(check_name(team, "--team", err));
    run->type = RUN_TEAMMATE;
    run->identity = arena_format(arena, "%s@%s", request->name, team);
    if (!run->identity)
        return error_memory(err);
    run->colour = colours[hash_short(bytes_of(run->identity), 0) % COUNT_OF(colours)];
    return SUBTX_OK;
}

static void append_shell_word(struct buffer *line, const char *word)
{
    bool plain = *word && !word[strcspn(word, " \t\n'\"\\$`&|;<>()*?[]{}#~!")];
    buffer_printf(line, "%s%s", line->size > 0 ? " " : "", plain ? "" : "'");
    for (; *word; word++)
        buffer_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_append_text(line, plain ? "" : "'");
}

static const char *work_text(const struct request *request, struct arena *arena)
{
    AUTO(buffer_release) struct buffer whole = {0};
    if (request->kind == REQUEST_RUN)
        buffer_append_text(&whole, request->instruction);
    else if (request->kind == REQUEST_EXEC && request->description) /* it came as shell text */
        buffer_append_text(&whole, request->description);
    else
        for (size_t i = 0; i < request->arguments.count; i++)
            append_shell_word(&whole, request->arguments.items[i]);
    AUTO(buffer_release) struct buffer cut = {0};
    utf8_append_bounded(&cut, buffer_bytes(&whole), WORK_LIMIT_BYTES);
    return arena_text(arena, buffer_text(&cut));
}

enum subtx_status run_from_request(struct request *request, struct run *run,
                                   struct subtx_error *err)
{
    struct arena *arena = &request->arena;
    char id[RUN_ID_DIGITS + 1];
    run_new_id(id);
    if (!request->invocation)
        request->invocation = arena_text(arena, id);
    AUTO(buffer_release) struct buffer description = {0};
    request_describe(request, &description);
    *run = (struct run){
        .id = request->invocation,
        .type = request->kind == REQUEST_RUN ? RUN_SUBAGENT : RUN_SHELL,
        .description = arena_buffer(arena, &description),
        .work = work_text(request, arena),
        .identity = "",
        .colour = "",
        .session = request->session ? request->session : "default",
        .events = request->events ? request->events : "",
        .pid = (uint64_t)getpid(),
        .created_ms = (uint64_t)clock_wall_ms(),
        .transaction = "",
        .listening = request->kind == REQUEST_RUN,
        .error = "",
    };
    if (arena->failed)
        return error_memory(err);
    if (strlen(run->id) > SUBTX_ID_MAX)
        return error_set(err, SUBTX_INVALID, "invalid_id", "an id has at most %d characters",
                         SUBTX_ID_MAX);
    return request->name || request->team ? name_teammate(request, arena, run, err) : SUBTX_OK;
}

/* Its record */

bool run_has_ended(const struct run *run)
{
    return run->status >= RUN_COMPLETED;
}

const char *run_status_name(const struct run *run)
{
    static const char *const names[] = {"pending", "running", "completed", "failed", "killed"};
    return names[run->died ? RUN_FAILED : run->status];
}

static void list_fields(struct fields *fields, void *item)
{
    struct run *run = item;
    const char **texts[] = {&run->id,       &run->description, &run->work,
                            &run->identity, &run->colour,      &run->session,
                            &run->events,   &run->transaction, &run->error};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        field_text(fields, texts[i]);
    uint64_t *numbers[] = {&run->number,
                           &run->pid,
                           &run->created_ms,
                           &run->started_ms,
                           &run->ended_ms,
                           &run->usage.input_tokens,
                           &run->usage.output_tokens,
                           &run->usage.tool_uses,
                           &run->output_bytes,
                           &run->exit_code};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        FIELD_NUMBER(fields, *numbers[i], UINT64_MAX);
    FIELD_NUMBER(fields, run->type, RUN_TEAMMATE);
    FIELD_NUMBER(fields, run->status, RUN_KILLED);
    FIELD_NUMBER(fields, run->exit_status, EXIT_UNRECOVERED);
    FIELD_NUMBER(fields, run->idle, true);
    FIELD_NUMBER(fields, run->listening, true);
}

const struct record_type run_record = {"a run's record is malformed", sizeof(struct run),
                                       list_fields};

void run_take_result(struct run *run, struct arena *arena, const cJSON *result,
                     enum exit_status exit_status)
{
    run->exit_status = exit_status;
    run->exit_code = (uint64_t)json_integer(result, "exit_code", exit_status);
    const cJSON *error = json_member(result, "error");
    const char *kept = cJSON_IsObject(error) ? json_print_in(arena, error) : NULL;
    run->error = kept ? kept : "";
}

/* As JSON */

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static void add_usage(cJSON *usage, const struct run *run)
{
    uint64_t until_ms = run->ended_ms ? run->ended_ms : (uint64_t)clock_wall_ms();
    bool timed = run->started_ms > 0 && until_ms > run->started_ms;
    json_add_integer(usage, "input_tokens", (int64_t)run->usage.input_tokens);
    json_add_integer(usage, "output_tokens", (int64_t)run->usage.output_tokens);
    json_add_integer(usage, "tool_uses", (int64_t)run->usage.tool_uses);
    json_add_integer(usage, "duration_ms", timed ? (int64_t)(until_ms - run->started_ms) : 0);
}

/* What `ps` and a notification have in common. */
static cJSON *state_json(const struct run *run, const char *folder)
{
    static const char *const types[] = {"shell", "subagent", "teammate"};
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "id", run->id);
    json_add_string(out, "type", types[run->type]);
    json_add_string(out, "status", run_status_name(run));
    json_add_string(out, "identity", or_null(run->identity));
    json_add_bool(out, "idle", run->idle && !run->died && !run_has_ended(run));
    if (run_has_ended(run))
        json_add_integer(out, "exit_code", (int64_t)run->exit_code);
    else
        json_add_null(out, "exit_code");
    json_add_stored(out, "error", *run->error ? run->error : "null");
    AUTO_FREE char *output_file = text_format("%s/%" PRIu64 "/output", folder, run->number);
    if (!output_file)
        json_fail(out);
    json_add_path(out, "output_file", output_file);
    add_usage(json_add_object(out, "usage"), run);
    return out;
}

cJSON *run_json(const struct run *run, const char *folder)
{
    cJSON *out = state_json(run, folder);
    json_add_string(out, "description", run->description);
    json_add_string(out, "command", run->type == RUN_SHELL ? or_null(run->work) : NULL);
    json_add_string(out, "prompt", run->type == RUN_SHELL ? NULL : run->work);
    json_add_integer(out, "pid", (int64_t)run->pid);
    json_add_integer(out, "depth", 1);
    json_add_string(out, "color", or_null(run->colour));
    json_add_string(out, "session", run->session);
    json_add_string(out, "transaction", or_null(run->transaction));
    json_add_time(out, "created_at", (int64_t)run->created_ms);
    json_add_time(out, "started_at", (int64_t)run->started_ms);
    json_add_time(out, "ended_at", (int64_t)run->ended_ms);
    return out;
}

void run_print_notification(struct buffer *out, const struct run *run, const char *folder,
                            const cJSON *result)
{
    AUTO(buffer_release) struct buffer summary = {0};
    buffer_printf(&summary, "%s: %s", *run->identity ? run->identity : run->description,
                  run->idle && !run_has_ended(run) ? "idle" : run_status_name(run));
    if (json_string(result, "outcome")) {
        buffer_append_text(&summary, run->type == RUN_TEAMMATE ? "; last turn " : "; ");
        summary_outcome(result, &summary);
        buffer_append_text(&summary, ", ");
        summary_counts(result, &summary);
    }
    if (json_string_is(result, "outcome", "waiting"))
        buffer_printf(&summary, "; to land it: subtx accept %s", json_string(result, "id"));
    AUTO_JSON cJSON *notification = state_json(run, folder);
    json_add_string(notification, "summary", buffer_text(&summary));
    json_add_copy(notification, "result", result);
    json_print(out, notification);
    out->failed |= summary.failed;
}
