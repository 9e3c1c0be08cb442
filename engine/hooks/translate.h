/* translate.h: from what an agent writes to its hook, and to what it reads back. */
#ifndef ENGINE_HOOKS_TRANSLATE_H
#define ENGINE_HOOKS_TRANSLATE_H

#include "engine/hooks/agents.h"
#include "engine/hooks/event.h"
#include "engine/json/json.h"

enum {
    HOOK_EVENT_MAX_BYTES = 32 << 20,
    HOOK_TARGETS_MAX = 10000,
};

/*
 * `event` borrows from `*json`, which the caller frees even after a failure. An event that is
 * malformed or past a limit is SUBTX_INVALID; one that is merely unknown is HOOK_OTHER. Nothing but
 * `text` is looked at.
 */
MUST_CHECK enum subtx_status hook_translate(const struct hooked_agent *agent, struct bytes text,
                                            struct arena *arena, cJSON **json,
                                            struct hook_event *event, struct subtx_error *err);

/* Appends the answer to a HOOK_TURN_STARTS that gives the model `context`, and decides nothing. */
void hook_answer(const struct hooked_agent *agent, const char *context, struct buffer *out);

#endif
