#include "engine/request/result.h"

#include "engine/json/paths.h"
#include "engine/request/cure.h"
#include "journal/os/clock.h"

#include <string.h>
#include <time.h>

enum {
    ACCOUNT_VERSION = 1,
    RESULTS_LIMIT_BYTES = 16 << 20,
};

const char *outcome_name(enum subtx_outcome outcome)
{
    static const char *const names[] = {"open", "committed", "rolled_back", "unrecovered"};
    return names[outcome];
}

void json_put_error(struct buffer *out, const char *key, const struct subtx_error *error)
{
    if (!error) {
        json_put_null(out, key);
        return;
    }
    json_open_object(out, key);
    json_put_string(out, "code", error->code);
    json_put_string(out, "message", error_with_cure(error).message);
    if (error->path[0])
        json_put_path(out, "path", error->path);
    if (error->holder[0])
        json_put_string(out, "holder", error->holder);
    json_close_object(out);
}

void json_put_refusal(struct buffer *out, const struct subtx_error *error)
{
    json_open_object(out, NULL);
    json_put_error(out, "error", error);
    json_close_object(out);
}

void json_put_time(struct buffer *out, const char *key, int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm parts;
    char text[40];
    bool known = wall_ms > 0 && gmtime_r(&seconds, &parts) &&
                 strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts) > 0;
    json_put_string(out, key, known ? text : NULL);
}

static void put_moves(struct buffer *out, const char *key, struct subtx_moves moves, bool held)
{
    json_open_array(out, key);
    for (size_t i = 0; i < moves.count; i++) {
        json_open_object(out, NULL);
        json_put_path(out, "source", moves.items[i]->source);
        json_put_path(out, "destination", moves.items[i]->destination);
        if (held) {
            json_put_string(out, "reason", moves.items[i]->reason);
            json_put_bool(out, "resumes", moves.items[i]->resumes);
        }
        json_close_object(out);
    }
    json_close_array(out);
}

void json_put_held_moves(struct buffer *out, const char *key, struct subtx_moves moves)
{
    put_moves(out, key, moves, true);
}

void json_put_targets(struct buffer *out, const struct subtx_report *report)
{
    json_put_paths(out, "write_targets", report->written);
    json_put_paths(out, "delete_targets", report->deleted);
    put_moves(out, "move_targets", report->moved, false);
    json_put_paths(out, "restored", report->restored);
    json_put_paths(out, "unrecovered", report->unrecovered);
    json_put_held_moves(out, "held_moves", report->held_moves);
}

/* The account */

void account_release(struct account *account)
{
    arena_release(&account->arena);
    buffer_release(&account->results);
}

static const char *reason_for(const struct subtx_error *error)
{
    if (strcmp(error->code, "verify_failed") == 0)
        return "verify_failed";
    switch (error->status) {
    case SUBTX_CANCELLED:
        return "cancelled";
    case SUBTX_TIMEOUT:
        return "timeout";
    case SUBTX_CONFLICT:
        return "conflict";
    case SUBTX_DENIED:
        return "denied";
    default:
        return "failed";
    }
}

void account_fail(struct account *account, const char *reason, const struct subtx_error *error)
{
    if (account->error.status != SUBTX_OK)
        return;
    account->error = *error;
    if (account->error.status == SUBTX_OK) /* an embedder's provider may leave it so */
        account->error.status = SUBTX_IO;
    account->reason = reason ? reason : reason_for(error);
}

void account_add_result(struct account *account, const char *text)
{
    bool fits = account->results.size < RESULTS_LIMIT_BYTES;
    json_put_string(&account->results, NULL, fits ? text : "[left out: results passed 16 MiB]");
}

void account_put_usage(struct buffer *out, const struct account *account)
{
    json_open_object(out, "usage");
    json_put_integer(out, "input_tokens", (int64_t)account->input_tokens);
    json_put_integer(out, "output_tokens", (int64_t)account->output_tokens);
    json_put_integer(out, "tool_uses", (int64_t)account->tool_names.count);
    json_put_integer(out, "duration_ms", clock_monotonic_ms() - account->started_ms);
    json_close_object(out);
}

static void put_command(struct buffer *out, const struct command_record *command)
{
    json_put_integer(out, "exit_code", command->exit_code);
    json_put_string(out, "output", command->output);
}

void account_put_json(struct buffer *out, const struct account *account)
{
    json_open_object(out, NULL);
    json_put_integer(out, "subtx_account", ACCOUNT_VERSION);
    json_put_error(out, "error", account->error.status == SUBTX_OK ? NULL : &account->error);
    json_put_string(out, "reply", account->reply ? account->reply : "");
    json_put_bool(out, "reply_truncated", account->reply_truncated);
    json_put_integer(out, "provider_requests", (int64_t)account->provider_requests);
    json_put_strings(out, "tool_names", &account->tool_names);
    json_put_paths(out, "discarded", list_view(&account->discarded));
    json_open_array(out, "results");
    json_put_raw(out, NULL, buffer_bytes(&account->results));
    json_close_array(out);
    if (account->command.ran)
        put_command(out, &account->command);
    if (account->verify.ran) {
        json_open_object(out, "verify");
        put_command(out, &account->verify);
        json_close_object(out);
    }
    account_put_usage(out, account);
    json_close_object(out);
    out->failed |= account->arena.failed || account->results.failed;
}

/* The result */

void result_release(struct result *result)
{
    buffer_release(&result->json);
}

enum exit_status result_exit_status(enum subtx_outcome outcome, const char *reason)
{
    if (outcome == SUBTX_OUTCOME_UNRECOVERED)
        return EXIT_UNRECOVERED;
    bool as_asked = strcmp(reason, "dry_run") == 0 ||
                    (outcome == SUBTX_OUTCOME_OPEN && strcmp(reason, "completed") == 0);
    return outcome == SUBTX_OUTCOME_COMMITTED || as_asked ? EXIT_DONE : EXIT_ROLLED_BACK;
}

static void put_stored(struct buffer *out, const cJSON *account, const char *key,
                       const char *fallback)
{
    const cJSON *value = json_member(account, key);
    if (value)
        json_put_value(out, key, value);
    else
        json_put_raw(out, key, bytes_of(fallback));
}

void result_put_json(struct buffer *out, const char *key, const struct subtx_report *report,
                     const char *store)
{
    AUTO_JSON cJSON *attached = NULL;
    struct subtx_error err;
    out->failed |= json_parse(bytes_of(report->attachment), &attached, &err) == SUBTX_IO;
    const cJSON *account =
        json_integer(attached, "subtx_account", 0) == ACCOUNT_VERSION ? attached : NULL;

    json_open_object(out, key);
    json_put_string(out, "id", report->id);
    json_put_string(out, "outcome", outcome_name(report->outcome));
    json_put_string(out, "reason", *report->reason ? report->reason : NULL);
    put_stored(out, account, "error", "null");
    put_stored(out, account, "reply", "\"\"");
    put_stored(out, account, "reply_truncated", "false");
    put_stored(out, account, "provider_requests", "0");
    put_stored(out, account, "tool_names", "[]");
    json_put_targets(out, report);
    json_put_path(out, "retained_journal",
                  report->outcome == SUBTX_OUTCOME_UNRECOVERED ? store : NULL);
    json_put_paths(out, "changed_by_others", report->changed_by_others);
    put_stored(out, account, "discarded", "[]");
    json_put_paths(out, "notes", report->notes);
    put_stored(out, account, "results", "[]");
    put_stored(out, account, "exit_code", "null");
    put_stored(out, account, "output", "null");
    put_stored(out, account, "verify", "null");
    put_stored(out, account, "usage",
               "{\"input_tokens\":0,\"output_tokens\":0,\"tool_uses\":0,\"duration_ms\":0}");
    json_put_string(out, "description", report->description);
    json_put_time(out, "started_at", report->started_ms);
    json_put_time(out, "ended_at", report->ended_ms);
    json_close_object(out);
}
