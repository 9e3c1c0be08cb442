#include "engine/runs/run.h"

#include "engine/agent/answer.h"
#include "engine/json/paths.h"
#include "engine/request/summary.h"
#include "journal/base/codec.h"
#include "journal/base/hash.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAME_LIMIT_BYTES = 64,
    TASK_LIMIT_BYTES = 64 << 10,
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

static const char *task_text(const struct request *request, struct arena *arena)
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
    append_model_text(&cut, buffer_bytes(&whole), TASK_LIMIT_BYTES);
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
        .description = arena_text(arena, buffer_text(&description)),
        .task = task_text(request, arena),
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

void run_encode(const struct run *run, struct buffer *record)
{
    const char *texts[] = {run->id,       run->description, run->task,
                           run->identity, run->colour,      run->session,
                           run->events,   run->transaction, run->error};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        encode_text(record, texts[i]);
    uint64_t numbers[] = {run->number,
                          run->pid,
                          run->created_ms,
                          run->started_ms,
                          run->ended_ms,
                          run->usage.input_tokens,
                          run->usage.output_tokens,
                          run->usage.tool_uses,
                          run->output_bytes,
                          run->exit_code};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        encode_number(record, numbers[i]);
    encode_number(record, run->type);
    encode_number(record, run->status);
    encode_number(record, run->exit_status);
    encode_number(record, run->idle);
    encode_number(record, run->listening);
}

bool run_decode(struct bytes record, struct arena *arena, struct run *run)
{
    struct decoder decoder = {.rest = record};
    const char **texts[] = {&run->id,       &run->description, &run->task,
                            &run->identity, &run->colour,      &run->session,
                            &run->events,   &run->transaction, &run->error};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = decode_text(&decoder, arena);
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
        *numbers[i] = decode_number(&decoder);
    run->type = (enum run_type)decode_at_most(&decoder, RUN_TEAMMATE);
    run->status = (enum run_status)decode_at_most(&decoder, RUN_KILLED);
    run->exit_status = (enum exit_status)decode_at_most(&decoder, EXIT_UNRECOVERED);
    run->idle = decode_at_most(&decoder, 1) != 0;
    run->listening = decode_at_most(&decoder, 1) != 0;
    run->died = false;
    return decode_finished(&decoder);
}

void run_take_result(struct run *run, struct arena *arena, const cJSON *result,
                     enum exit_status exit_status)
{
    run->exit_status = exit_status;
    run->exit_code = (uint64_t)json_integer(result, "exit_code", exit_status);
    AUTO(buffer_release) struct buffer error = {0};
    if (cJSON_IsObject(json_member(result, "error")))
        json_put_value(&error, NULL, json_member(result, "error"));
    const char *kept = error.failed ? NULL : arena_text(arena, buffer_text(&error));
    run->error = kept ? kept : "";
}

void run_fill_death(struct subtx_error *error)
{
    error_fill(error, SUBTX_IO, "worker_died", NULL,
               "the process that did the work died before it had finished");
}

/* As JSON */

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static void put_usage(struct buffer *out, const struct run *run)
{
    uint64_t until_ms = run->ended_ms ? run->ended_ms : (uint64_t)clock_wall_ms();
    bool timed = run->started_ms > 0 && until_ms > run->started_ms;
    json_open_object(out, "usage");
    json_put_integer(out, "input_tokens", (int64_t)run->usage.input_tokens);
    json_put_integer(out, "output_tokens", (int64_t)run->usage.output_tokens);
    json_put_integer(out, "tool_uses", (int64_t)run->usage.tool_uses);
    json_put_integer(out, "duration_ms", timed ? (int64_t)(until_ms - run->started_ms) : 0);
    json_close_object(out);
}

/* What `ps` and a notification have in common. */
static void put_state(struct buffer *out, const struct run *run, const char *folder)
{
    static const char *const types[] = {"shell", "subagent", "teammate"};
    json_put_string(out, "id", run->id);
    json_put_string(out, "type", types[run->type]);
    json_put_string(out, "status", run_status_name(run));
    json_put_string(out, "identity", or_null(run->identity));
    json_put_bool(out, "idle", run->idle && !run->died && !run_has_ended(run));
    if (run_has_ended(run))
        json_put_integer(out, "exit_code", (int64_t)run->exit_code);
    else
        json_put_null(out, "exit_code");
    if (run->died) {
        struct subtx_error death;
        run_fill_death(&death);
        json_put_error(out, "error", &death);
    } else {
        json_put_raw(out, "error", bytes_of(*run->error ? run->error : "null"));
    }
    AUTO_FREE char *output_file = text_format("%s/%" PRIu64 "/output", folder, run->number);
    out->failed |= !output_file;
    json_put_path(out, "output_file", output_file);
    put_usage(out, run);
}

void run_put_json(struct buffer *out, const struct run *run, const char *folder)
{
    json_open_object(out, NULL);
    put_state(out, run, folder);
    json_put_string(out, "description", run->description);
    json_put_string(out, "command", run->type == RUN_SHELL ? or_null(run->task) : NULL);
    json_put_string(out, "prompt", run->type == RUN_SHELL ? NULL : run->task);
    json_put_integer(out, "pid", (int64_t)run->pid);
    json_put_integer(out, "depth", 1);
    json_put_string(out, "color", or_null(run->colour));
    json_put_string(out, "session", run->session);
    json_put_string(out, "transaction", or_null(run->transaction));
    json_put_time(out, "created_at", (int64_t)run->created_ms);
    json_put_time(out, "started_at", (int64_t)run->started_ms);
    json_put_time(out, "ended_at", (int64_t)run->ended_ms);
    json_close_object(out);
}

void run_put_notification(struct buffer *out, const struct run *run, const char *folder,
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
    json_open_object(out, NULL);
    put_state(out, run, folder);
    json_put_string(out, "summary", buffer_text(&summary));
    json_put_value(out, "result", result);
    json_close_object(out);
    out->failed |= summary.failed;
}
