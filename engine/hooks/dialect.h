/* dialect.h: one agent's events, and what their translators share. */
#ifndef ENGINE_HOOKS_DIALECT_H
#define ENGINE_HOOKS_DIALECT_H

#include "engine/hooks/event.h"
#include "engine/json/json.h"

/* Fills an event whose texts are all "". What it does not know stays HOOK_OTHER. */
typedef void translator(const cJSON *json, struct arena *arena, struct hook_event *event);

translator translate_claude, translate_codex, translate_gemini, translate_opencode;

struct event_name {
    const char *name;
    enum hook_kind kind;
};

/* `names` ends with a NULL name. */
enum hook_kind dialect_kind(const struct event_name *names, const char *name);
/* "" unless `object` has such a string. */
const char *dialect_text(const cJSON *object, const char *key);
bool dialect_is_true(const cJSON *object, const char *key);

/* These do nothing without memory; the target is then NULL. */
struct hook_target *dialect_add_target(struct hook_call *call, struct arena *arena,
                                       const char *path, enum target_effect effect);
/* A text that is NULL leaves the target's effect unknown. */
void dialect_add_replacement(struct hook_target *target, struct arena *arena,
                             struct replacement replacement);
void dialect_add_write(struct hook_call *call, struct arena *arena, const char *path,
                       const char *content);

#endif
