#include "engine/hooks/dialect.h"

#include <string.h>

enum hook_kind dialect_kind(const struct event_name *names, const char *name)
{
    for (; names->name; names++)
        if (strcmp(names->name, name) == 0)
            return names->kind;
    return HOOK_OTHER;
}

const char *dialect_text(const cJSON *object, const char *key)
{
    const char *text = json_string(object, key);
    return text ? text : "";
}

bool dialect_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_member(object, key));
}

struct hook_target *dialect_add_target(struct hook_call *call, struct arena *arena,
                                       const char *path, enum target_effect effect)
{
    struct hook_target *target = arena_alloc(arena, sizeof *target);
    if (!list_add(&call->targets, arena, target))
        return NULL;
    *target = (struct hook_target){.path = path, .source = path, .effect = effect};
    return target;
}

void dialect_add_replacement(struct hook_target *target, struct arena *arena,
                             struct replacement replacement)
{
    if (!target)
        return;
    if (!replacement.old_text || !replacement.new_text) {
        target->effect = TARGET_UNKNOWN;
        return;
    }
    struct replacement *kept = arena_alloc(arena, sizeof *kept);
    if (list_add(&target->replacements, arena, kept))
        *kept = replacement;
}

void dialect_add_write(struct hook_call *call, struct arena *arena, const char *path,
                       const char *content)
{
    dialect_add_replacement(dialect_add_target(call, arena, path, TARGET_WRITES), arena,
                            (struct replacement){.old_text = "", .new_text = content});
}
