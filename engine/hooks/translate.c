#include "engine/hooks/translate.h"

#include "engine/hooks/dialect.h"
#include "engine/json/print.h"
#include "journal/base/utf8.h"

#include <string.h>

enum {
    ID_MAX_BYTES = 256,
};

/* In the order of hooked_agents. */
static const struct {
    translator *translate;
    const char *turn_event; /* as an answer names it; NULL for our own plugin */
} dialects[HOOKED_AGENT_COUNT] = {
    {translate_claude, "UserPromptSubmit"},
    {translate_codex, "UserPromptSubmit"},
    {translate_opencode, NULL},
    {translate_gemini, "BeforeAgent"},
};

static bool is_sound(const char *text, size_t limit)
{
    return strlen(text) <= limit && utf8_is_valid(bytes_of(text));
}

/* What is wrong with it, or NULL. */
static const char *find_fault(const struct hook_event *event)
{
    if (!*event->session)
        return "names no session";
    const char *ids[] = {event->session, event->parent_session, event->sub_agent,
                         event->turn,    event->call.sub_agent, event->call.tool};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (!is_sound(ids[i], ID_MAX_BYTES))
            return "has an id that is too long, or is not text";
    if (!is_sound(event->folder, SUBTX_PATH_MAX) || (*event->folder && *event->folder != '/'))
        return "has no usable folder";
    if (event->call.targets.count > HOOK_TARGETS_MAX)
        return "names more than 10,000 files";
    for (size_t i = 0; i < event->call.targets.count; i++) {
        const struct hook_target *target = event->call.targets.items[i];
        if (!*target->path || !is_sound(target->path, SUBTX_PATH_MAX))
            return "has no usable path";
    }
    return NULL;
}

enum subtx_status hook_translate(const struct hooked_agent *agent, struct bytes text,
                                 struct arena *arena, cJSON **json, struct hook_event *event,
                                 struct subtx_error *err)
{
    if (text.size > HOOK_EVENT_MAX_BYTES)
        return error_set(err, SUBTX_INVALID, "bad_event", "an event was larger than %d MiB",
                         HOOK_EVENT_MAX_BYTES >> 20);
    /* A command's output may hold NUL, or be cut inside a character. The cause may quote it. */
    enum subtx_status status = json_parse_pieces(text, json, err);
    if (status == SUBTX_INVALID || (status == SUBTX_OK && !cJSON_IsObject(*json)))
        return error_set(err, SUBTX_INVALID, "bad_event", "an event was not a JSON object");
    TRY(status);

    *event = (struct hook_event){
        .folder = "",
        .session = "",
        .parent_session = "",
        .sub_agent = "",
        .turn = "",
        .prompt = "",
        .call = {.id = "", .tool = "", .text = "", .sub_agent = ""},
        .ended_call = "",
    };
    dialects[agent - hooked_agents].translate(*json, arena, event);
    if (arena->failed)
        return error_memory(err);
    const char *fault = event->kind == HOOK_OTHER ? NULL : find_fault(event);
    return fault ? error_set(err, SUBTX_INVALID, "bad_event", "an event %s", fault) : SUBTX_OK;
}

void hook_answer(const struct hooked_agent *agent, const char *context, struct buffer *out)
{
    const char *turn_event = dialects[agent - hooked_agents].turn_event;
    AUTO_JSON cJSON *answer = cJSON_CreateObject();
    if (turn_event) {
        cJSON *output = json_add_object(answer, "hookSpecificOutput");
        json_add_string(output, "hookEventName", turn_event);
        json_add_string(output, "additionalContext", context);
    } else {
        json_add_string(answer, "context", context);
    }
    json_print(out, answer);
}
