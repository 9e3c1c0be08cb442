#include "journal/scope/rules.h"

#include "journal/base/glob.h"
#include "journal/base/path.h"
#include "journal/scope/tables.h"

enum subtx_status subtx_scope_new(struct subtx_scope **scope, struct subtx_error *err)
{
    struct subtx_scope *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    *scope = made;
    return SUBTX_OK;
}

void subtx_scope_free(struct subtx_scope *scope)
{
    if (!scope)
        return;
    arena_release(&scope->arena);
    free(scope);
}

unsigned rule_effects(enum subtx_rule rule)
{
    switch (rule) {
    case SUBTX_RULE_ALL:
        return EFFECT_WRITE | EFFECT_DELETE;
    case SUBTX_RULE_WRITE:
        return EFFECT_WRITE;
    case SUBTX_RULE_DELETE:
        return EFFECT_DELETE;
    case SUBTX_RULE_PROTECT:
        return EFFECT_PROTECT;
    case SUBTX_RULE_HIDE:
        return EFFECT_PROTECT | EFFECT_HIDE;
    }
    return 0;
}

unsigned rules_for_path(const struct subtx_scope *scope, struct bytes path)
{
    unsigned effects = 0;
    for (;; path = path_parent(path)) {
        const unsigned *found = map_get(&scope->paths, path);
        effects |= found ? *found : 0;
        if (path.size == 0)
            return effects;
    }
}

static void index_path(struct subtx_scope *scope, enum subtx_rule rule, const char *path)
{
    struct path_composed room;
    unsigned *effects = map_ensure(&scope->paths, &scope->arena,
                                   bytes_of(path_compose(path, &room)), sizeof *effects);
    if (effects)
        *effects |= rule_effects(rule);
}

static void index_wildcard(struct subtx_scope *scope, enum subtx_rule rule, const char *pattern)
{
    struct wildcard_rule *wildcard = arena_alloc(&scope->arena, sizeof *wildcard);
    if (!wildcard)
        return;
    *wildcard = (struct wildcard_rule){pattern, rule_effects(rule)};
    list_add(&scope->wildcards, &scope->arena, wildcard);
}

static enum subtx_status list_rule(struct subtx_scope *scope, struct scope_rule rule,
                                   struct subtx_error *err)
{
    struct scope_rule *kept = arena_alloc(&scope->arena, sizeof *kept);
    if (!kept || scope->arena.failed)
        return error_memory(err);
    *kept = rule;
    return list_add(&scope->rules, &scope->arena, kept) ? SUBTX_OK : error_memory(err);
}

enum subtx_status scope_add_path(struct subtx_scope *scope, enum subtx_rule rule, const char *path,
                                 struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer pattern = {0};
    glob_escape(&pattern, path);
    if (pattern.failed)
        return error_memory(err);
    index_path(scope, rule, path);
    struct scope_rule given = {rule, arena_text(&scope->arena, buffer_text(&pattern)),
                               arena_text(&scope->arena, path)};
    return list_rule(scope, given, err);
}

/* A path in braces is a rule of its own, to be claimed and followed through links like any other.
 */
static enum subtx_status list_pattern(struct subtx_scope *scope, enum subtx_rule rule,
                                      const char *pattern, const struct glob *glob,
                                      struct subtx_error *err)
{
    const struct list *parts = &glob->alternatives;
    bool stays_whole = parts->count > 1;
    for (size_t i = 0; i < parts->count; i++)
        stays_whole &= ((const struct glob_alternative *)parts->items[i])->path == NULL;
    if (stays_whole)
        return list_rule(scope, (struct scope_rule){rule, arena_text(&scope->arena, pattern), NULL},
                         err);
    for (size_t i = 0; i < parts->count; i++) {
        const struct glob_alternative *part = parts->items[i];
        TRY(list_rule(scope, (struct scope_rule){rule, *part->text ? part->text : ".", part->path},
                      err));
    }
    return SUBTX_OK;
}

enum subtx_status subtx_scope_add(struct subtx_scope *scope, enum subtx_rule rule,
                                  const char *pattern, struct subtx_error *err)
{
    if (!scope || !pattern || !rule_effects(rule))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a rule needs a scope, a pattern and one of the SUBTX_RULE_* kinds");
    struct glob glob = {0};
    TRY(glob_compile(&scope->arena, pattern, &glob, err));

    for (size_t i = 0; i < glob.alternatives.count; i++) {
        const struct glob_alternative *alternative = glob.alternatives.items[i];
        if (alternative->path)
            index_path(scope, rule, alternative->path);
        else
            index_wildcard(scope, rule, alternative->composed);
    }
    return list_pattern(scope, rule, pattern, &glob, err);
}

static void index_move(struct subtx_scope *scope, const char *source, const char *destination)
{
    struct path_composed room;
    struct map *destinations =
        map_ensure(&scope->move_sources, &scope->arena, bytes_of(path_compose(source, &room)),
                   sizeof(struct map));
    if (destinations)
        map_put(destinations, &scope->arena, bytes_of(path_compose(destination, &room)), scope);
}

enum subtx_status subtx_scope_add_move(struct subtx_scope *scope, const char *source,
                                       const char *destination, struct subtx_error *err)
{
    if (!scope)
        return error_set(err, SUBTX_INVALID, "invalid_argument", "a move rule needs a scope");
    AUTO_FREE char *from = NULL;
    AUTO_FREE char *to = NULL;
    TRY(path_clean(NULL, source, &from, err));
    TRY(path_clean(NULL, destination, &to, err));
    if (!*from || !*to)
        return error_set(err, SUBTX_INVALID, "invalid_path",
                         "the project itself cannot be either end of a move; name the full path "
                         "that the file or folder is to have");

    index_move(scope, from, to);
    struct subtx_move *move = arena_alloc(&scope->arena, sizeof *move);
    if (!move)
        return error_memory(err);
    move->source = arena_text(&scope->arena, from);
    move->destination = arena_text(&scope->arena, to);
    move->reason = "";
    if (scope->arena.failed || !list_add(&scope->moves, &scope->arena, move))
        return error_memory(err);
    return SUBTX_OK;
}

enum subtx_status scope_copy(const struct subtx_scope *scope, struct subtx_scope **copy,
                             struct subtx_error *err)
{
    if (scope && scope->arena.failed)
        return error_memory(err);
    AUTO(subtx_scope_free_pointer) struct subtx_scope *made = NULL;
    TRY(subtx_scope_new(&made, err));
    for (size_t i = 0; i < scope_rule_count(scope); i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        TRY(rule.path ? scope_add_path(made, rule.rule, rule.path, err)
                      : subtx_scope_add(made, rule.rule, rule.pattern, err));
    }
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        struct subtx_move move = scope_move_at(scope, i);
        TRY(subtx_scope_add_move(made, move.source, move.destination, err));
    }
    *copy = take_pointer(&made);
    return SUBTX_OK;
}

size_t scope_rule_count(const struct subtx_scope *scope)
{
    return scope ? scope->rules.count : 0;
}

struct scope_rule scope_rule_at(const struct subtx_scope *scope, size_t index)
{
    return *(const struct scope_rule *)scope->rules.items[index];
}

size_t scope_move_count(const struct subtx_scope *scope)
{
    return scope ? scope->moves.count : 0;
}

struct subtx_move scope_move_at(const struct subtx_scope *scope, size_t index)
{
    return *(const struct subtx_move *)scope->moves.items[index];
}
