#include "engine/provider/script.h"

#include "engine/http/patience.h"
#include "engine/json/print.h"
#include "engine/provider/turn.h"
#include "journal/os/clock.h"

#include <string.h>

struct prepared_turn {
    const char *text;
    const char *error;
    struct list calls;
    int64_t input_tokens;
    int64_t output_tokens;
    int64_t delay_ms;
    enum subtx_stop stop;
    bool hang;
    bool repeat;
};

struct script {
    struct subtx_provider provider;
    struct arena arena;
    cJSON *document; /* the turns borrow its strings */
    struct list turns;
    size_t next;
};

static enum subtx_status read_call(struct arena *arena, const cJSON *source, struct list *calls,
                                   struct subtx_error *err)
{
    struct subtx_call *call = arena_alloc(arena, sizeof *call);
    if (!call || !list_add(calls, arena, call))
        return error_memory(err);
    TRY(json_get_string(source, "tool", JSON_REQUIRED, &call->name, err));
    TRY(json_get_string(source, "raw_arguments", JSON_OPTIONAL, &call->arguments, err));
    if (call->arguments)
        return json_check_fields(source, (const char *const[]){"tool", "raw_arguments", NULL}, err);

    AUTO_JSON cJSON *arguments = cJSON_Duplicate(source, true);
    cJSON_DeleteItemFromObjectCaseSensitive(arguments, "tool");
    call->arguments = json_print_in(arena, arguments);
    return call->arguments ? SUBTX_OK : error_memory(err);
}

static enum subtx_status read_stop(const cJSON *source, enum subtx_stop *stop,
                                   struct subtx_error *err)
{
    static const char *const names[] = {
        [SUBTX_STOP_CUT] = "cut",       [SUBTX_STOP_END] = "end",
        [SUBTX_STOP_LENGTH] = "length", [SUBTX_STOP_REFUSAL] = "refusal",
        [SUBTX_STOP_PAUSE] = "pause",
    };
    const char *name = "end";
    TRY(json_get_string(source, "stop", JSON_OPTIONAL, &name, err));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *stop = (enum subtx_stop)i;
            return SUBTX_OK;
        }
    }
    return error_set(err, SUBTX_INVALID, "invalid_argument",
                     "\"stop\" must be end, length, refusal, pause or cut");
}

static enum subtx_status read_usage(const cJSON *source, struct prepared_turn *turn,
                                    struct subtx_error *err)
{
    static const char *const fields[] = {"input_tokens", "output_tokens", NULL};
    const cJSON *usage = NULL;
    TRY(json_get_object(source, "usage", JSON_OPTIONAL, &usage, err));
    if (!usage)
        return SUBTX_OK;
    TRY(json_check_fields(usage, fields, err));
    TRY(json_get_integer(usage, fields[0], JSON_OPTIONAL, 0, INT32_MAX, &turn->input_tokens, err));
    return json_get_integer(usage, fields[1], JSON_OPTIONAL, 0, INT32_MAX, &turn->output_tokens,
                            err);
}

static enum subtx_status read_turn(struct script *script, const cJSON *source,
                                   struct subtx_error *err)
{
    static const char *const fields[] = {"text",  "calls", "usage",  "delay_ms", "hang",
                                         "error", "stop",  "repeat", NULL};
    struct prepared_turn *turn = arena_alloc(&script->arena, sizeof *turn);
    if (!turn || !list_add(&script->turns, &script->arena, turn))
        return error_memory(err);
    turn->stop = SUBTX_STOP_END;
    turn->text = cJSON_GetStringValue(source);
    if (turn->text)
        return SUBTX_OK;

    const cJSON *calls = NULL;
    TRY(json_check_fields(source, fields, err));
    TRY(json_get_string(source, "text", JSON_OPTIONAL, &turn->text, err));
    TRY(json_get_string(source, "error", JSON_OPTIONAL, &turn->error, err));
    TRY(json_get_integer(source, "delay_ms", JSON_OPTIONAL, 0, INT32_MAX, &turn->delay_ms, err));
    TRY(json_get_bool(source, "hang", JSON_OPTIONAL, &turn->hang, err));
    TRY(json_get_bool(source, "repeat", JSON_OPTIONAL, &turn->repeat, err));
    TRY(read_stop(source, &turn->stop, err));
    TRY(read_usage(source, turn, err));
    TRY(json_get_array(source, "calls", JSON_OPTIONAL, &calls, err));
    for (const cJSON *call = calls ? calls->child : NULL; call; call = call->next)
        TRY(read_call(&script->arena, call, &turn->calls, err));
    return SUBTX_OK;
}

static enum subtx_status script_complete(void *context, const struct subtx_prompt *prompt,
                                         struct subtx_turn *turn, struct subtx_error *err)
{
    struct script *script = context;
    if (script->next == script->turns.count)
        return error_set(err, SUBTX_PROVIDER, "script_ended",
                         "the scripted model has no turn %zu; end the script with a turn that has "
                         "text and no calls",
                         script->next + 1);
    const struct prepared_turn *prepared = script->turns.items[script->next];
    script->next += !prepared->repeat;

    struct patience patience = {prompt->cancel, prompt->deadline_ms};
    TRY(patience_sleep(
        patience, prepared->hang ? INT64_MAX : clock_monotonic_ms() + prepared->delay_ms, err));
    subtx_turn_set_usage(turn, (uint64_t)prepared->input_tokens, (uint64_t)prepared->output_tokens);
    if (prepared->error)
        return error_set(err, SUBTX_PROVIDER, "provider_error", "the scripted model failed: %s",
                         prepared->error);
    turn->scripted = true;
    if (prepared->text)
        subtx_turn_add_text(turn, prepared->text, strlen(prepared->text));
    for (size_t i = 0; i < prepared->calls.count; i++)
        subtx_turn_add_call(turn, prepared->calls.items[i]);
    subtx_turn_set_stop(turn, prepared->stop);
    return SUBTX_OK;
}

static void script_close(void *context)
{
    struct script *script = context;
    cJSON_Delete(script->document);
    arena_release(&script->arena);
    free(script);
}

enum subtx_status script_open(const char *path, struct subtx_provider **provider,
                              struct subtx_error *err)
{
    struct script *script = calloc(1, sizeof *script);
    if (!script)
        return error_memory(err);
    script->provider =
        (struct subtx_provider){sizeof script->provider, script_complete, script_close, script};
    AUTO(subtx_provider_close_pointer) struct subtx_provider *opened = &script->provider;

    if (json_read_file(path, &script->document, err) != SUBTX_OK)
        return error_set(err, SUBTX_INVALID, "invalid_script", "the scripted model: %s",
                         err->message);
    if (!cJSON_IsArray(script->document) || !script->document->child)
        return error_set(err, SUBTX_INVALID, "invalid_script",
                         "%s: a script is an array of turns, such as "
                         "[{\"calls\":[{\"tool\":\"list\"}]}, \"Done.\"]",
                         path);
    for (const cJSON *turn = script->document->child; turn; turn = turn->next) {
        enum subtx_status status = read_turn(script, turn, err);
        if (status == SUBTX_INVALID)
            return error_set(err, status, "invalid_script", "%s: turn %zu: %s", path,
                             script->turns.count, err->message);
        TRY(status);
    }
    *provider = take_pointer(&opened);
    return SUBTX_OK;
}
