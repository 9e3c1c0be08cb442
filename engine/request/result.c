#include "engine/request/result.h"

#include "engine/request/cure.h"
#include "journal/os/clock.h"

#include <string.h>

enum {
    ACCOUNT_VERSION = 1,
    RESULTS_LIMIT_BYTES = 16 << 20,
};

const char *outcome_name(enum subtx_outcome outcome)
{
    static const char *const names[] = {"open", "committed", "rolled_back", "unrecovered",
                                        "waiting"};
    return names[outcome];
}

/* {"code","message"}, with "path" and "holder" if there are any. NULL gives null. */
static void json_add_error(cJSON *parent, const char *key, const struct subtx_error *error)
{
    if (!error) {
        json_add_null(parent, key);
        return;
    }
    cJSON *object = json_add_object(parent, key);
    json_add_string(object, "code", error->code);
    json_add_string(object, "message", error_with_cure(error).message);
    if (error->path[0])
        json_add_path(object, "path", error->path);
    if (error->holder[0])
        json_add_string(object, "holder", error->holder);
}

cJSON *refusal_json(const struct subtx_error *error)
{
    cJSON *refusal = cJSON_CreateObject();
    json_add_error(refusal, "error", error);
    return refusal;
}

cJSON *running_json(const char *id)
{
    cJSON *running = cJSON_CreateObject();
    json_add_string(running, "id", id);
    json_add_string(running, "status", "running");
    json_add_string(running, "hint",
                    "Not finished yet. `task_wait` with this id gives the result, which also comes "
                    "as a notification with a later answer; `task_stop` rolls it back.");
    return running;
}

bool document_is_live(const cJSON *document)
{
    return json_string_is(document, "status", "pending") ||
           json_string_is(document, "status", "running");
}

cJSON *document_parse(struct bytes text)
{
    cJSON *document = NULL;
    struct subtx_error err;
    if (text.size == 0 || json_parse_pieces(text, &document, &err) == SUBTX_OK)
        return document;
    AUTO_FREE char *copy = strndup(text.data, text.size);
    return cJSON_CreateRaw(copy);
}

static void add_moves(cJSON *parent, const char *key, struct subtx_moves moves, bool held)
{
    cJSON *array = json_add_array(parent, key);
    for (size_t i = 0; i < moves.count; i++) {
        cJSON *move = json_add_object(array, NULL);
        json_add_path(move, "source", moves.items[i]->source);
        json_add_path(move, "destination", moves.items[i]->destination);
        if (held) {
            json_add_string(move, "reason", moves.items[i]->reason);
            json_add_bool(move, "resumes", moves.items[i]->resumes);
        }
    }
}

void json_add_held_moves(cJSON *parent, const char *key, struct subtx_moves moves)
{
    add_moves(parent, key, moves, true);
}

void json_add_targets(cJSON *parent, const struct subtx_report *report)
{
    json_add_paths(parent, "write_targets", report->written);
    json_add_paths(parent, "delete_targets", report->deleted);
    add_moves(parent, "move_targets", report->moved, false);
    json_add_paths(parent, "restored", report->restored);
    json_add_paths(parent, "unrecovered", report->unrecovered);
    json_add_held_moves(parent, "held_moves", report->held_moves);
}

/* The account */

void account_release(struct account *account)
{
    arena_release(&account->arena);
    cJSON_Delete(account->results);
    cJSON_Delete(account->earlier);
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
    bool fits = account->results_bytes < RESULTS_LIMIT_BYTES;
    if (!account->results)
        account->results = cJSON_CreateArray();
    account->arena.failed |= !account->results;
    json_add_string(account->results, NULL, fits ? text : "[left out: results passed 16 MiB]");
    account->results_bytes += text ? strlen(text) : 0;
}

void account_add_usage(cJSON *parent, const struct account *account)
{
    cJSON *usage = json_add_object(parent, "usage");
    json_add_integer(usage, "input_tokens", (int64_t)account->input_tokens);
    json_add_integer(usage, "output_tokens", (int64_t)account->output_tokens);
    json_add_integer(usage, "tool_uses", (int64_t)account->tool_names.count);
    json_add_integer(usage, "duration_ms", clock_monotonic_ms() - account->started_ms);
}

static void add_command(cJSON *parent, const struct command_record *command)
{
    json_add_integer(parent, "exit_code", command->exit_code);
    json_add_string(parent, "output", command->output);
}

enum subtx_status account_go_on_from(struct account *account, const char *attachment,
                                     struct subtx_error *err)
{
    return json_parse(bytes_of(attachment), &account->earlier, err) == SUBTX_IO ? SUBTX_IO
                                                                                : SUBTX_OK;
}

static cJSON *continued_json(const struct account *account)
{
    cJSON *object = cJSON_Duplicate(account->earlier, true);
    bool failed = account->error.status != SUBTX_OK;
    cJSON_DeleteItemFromObject(object, "error");
    json_add_error(object, "error", failed ? &account->error : NULL);
    /* A command that was cut short gave no verdict. */
    if (account->verify.ran && (!failed || strcmp(account->reason, "verify_failed") == 0)) {
        cJSON_DeleteItemFromObject(object, "verify");
        add_command(json_add_object(object, "verify"), &account->verify);
    }
    if (account->sandbox) {
        cJSON_DeleteItemFromObject(object, "sandbox");
        json_add_string(object, "sandbox", account->sandbox);
    }
    if (account->arena.failed)
        json_fail(object);
    return object;
}

cJSON *account_json(const struct account *account)
{
    if (account->earlier)
        return continued_json(account);
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "subtx_account", ACCOUNT_VERSION);
    json_add_error(object, "error", account->error.status == SUBTX_OK ? NULL : &account->error);
    json_add_string(object, "reply", account->reply ? account->reply : "");
    json_add_bool(object, "reply_truncated", account->reply_truncated);
    json_add_integer(object, "provider_requests", (int64_t)account->provider_requests);
    json_add_strings(object, "tool_names", &account->tool_names);
    json_add_paths(object, "discarded", list_view(&account->discarded));
    json_add(object, "results",
             account->results ? cJSON_Duplicate(account->results, true) : cJSON_CreateArray());
    if (account->sandbox)
        json_add_string(object, "sandbox", account->sandbox);
    if (account->command.ran)
        add_command(object, &account->command);
    if (account->verify.ran)
        add_command(json_add_object(object, "verify"), &account->verify);
    account_add_usage(object, account);
    if (account->arena.failed)
        json_fail(object);
    return object;
}

/* The result */

void result_release(struct result *result)
{
    cJSON_Delete(take_pointer(&result->value));
}

enum exit_status result_exit_status(enum subtx_outcome outcome, const char *reason)
{
    if (outcome == SUBTX_OUTCOME_UNRECOVERED)
        return EXIT_UNRECOVERED;
    bool as_asked = strcmp(reason, "dry_run") == 0 ||
                    (outcome != SUBTX_OUTCOME_ROLLED_BACK && strcmp(reason, "completed") == 0);
    return outcome == SUBTX_OUTCOME_COMMITTED || as_asked ? EXIT_DONE : EXIT_ROLLED_BACK;
}

static void add_stored(cJSON *result, const cJSON *account, const char *key, const char *fallback)
{
    const cJSON *value = json_member(account, key);
    json_add(result, key, value ? cJSON_Duplicate(value, true) : cJSON_Parse(fallback));
}

cJSON *result_json(const struct subtx_report *report, const cJSON *account, const char *store)
{
    cJSON *result = cJSON_CreateObject();
    json_add_string(result, "id", report->id);
    json_add_string(result, "outcome", outcome_name(report->outcome));
    json_add_string(result, "reason", *report->reason ? report->reason : NULL);
    add_stored(result, account, "error", "null");
    add_stored(result, account, "reply", "\"\"");
    add_stored(result, account, "reply_truncated", "false");
    add_stored(result, account, "provider_requests", "0");
    add_stored(result, account, "tool_names", "[]");
    json_add_targets(result, report);
    json_add_path(result, "retained_journal",
                  report->outcome == SUBTX_OUTCOME_UNRECOVERED ? store : NULL);
    json_add_paths(result, "merged", report->merged);
    json_add_paths(result, "changed_by_others", report->changed_by_others);
    add_stored(result, account, "discarded", "[]");
    json_add_paths(result, "notes", report->notes);
    json_add_string(result, "agent", report->agent && *report->agent ? report->agent : NULL);
    json_add_paths(result, "inferred", report->inferred);
    json_add_paths(result, "gaps", report->gaps);
    add_stored(result, account, "results", "[]");
    add_stored(result, account, "exit_code", "null");
    add_stored(result, account, "output", "null");
    add_stored(result, account, "verify", "null");
    add_stored(result, account, "sandbox", "null");
    add_stored(result, account, "usage",
               "{\"input_tokens\":0,\"output_tokens\":0,\"tool_uses\":0,\"duration_ms\":0}");
    json_add_string(result, "description", report->description);
    json_add_time(result, "started_at", report->started_ms);
    json_add_time(result, "ended_at", report->ended_ms);
    if (account && !json_is_whole(account))
        json_fail(result);
    return result;
}

cJSON *result_from_history(const struct subtx_report *report, const char *store)
{
    AUTO_JSON cJSON *attached = NULL;
    struct subtx_error err;
    if (json_parse(bytes_of(report->attachment), &attached, &err) == SUBTX_IO)
        return NULL;
    bool is_ours = json_integer(attached, "subtx_account", 0) == ACCOUNT_VERSION;
    return result_json(report, is_ours ? attached : NULL, store);
}

enum subtx_status result_take(struct result *result, cJSON *value, struct subtx_error *err)
{
    result->value = value;
    return json_check(value, err);
}
