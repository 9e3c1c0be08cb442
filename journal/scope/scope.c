#include "journal/scope/scope.h"

#include "journal/base/glob.h"
#include "journal/base/match.h"
#include "journal/base/path.h"
#include "journal/scope/tables.h"

#include <string.h>

enum verdict {
    ALLOWED,
    HIDDEN,
    IS_ROOT,
    IN_GIT,
    RESERVED,
    PROTECTED,
    NOT_GRANTED,
};

static const struct subtx_scope *or_empty(const struct subtx_scope *scope)
{
    static const struct subtx_scope empty = {0};
    return scope ? scope : &empty;
}

static unsigned effects_on(const struct subtx_scope *scope, const char *path, unsigned wanted)
{
    if (scope->arena.failed)
        return EFFECT_PROTECT | EFFECT_HIDE;
    struct path_composed room;
    const char *composed = path_compose(path, &room);
    unsigned effects = rules_for_path(scope, bytes_of(composed));
    for (size_t i = 0; i < scope->wildcards.count; i++) {
        const struct wildcard_rule *rule = scope->wildcards.items[i];
        enum match_extent extent = rule->effects & EFFECT_PROTECT ? MATCH_OR_ABOVE : MATCH_WHOLE;
        if ((rule->effects & wanted & ~effects) && match_path(rule->pattern, composed, extent))
            effects |= rule->effects;
    }
    return effects;
}

static enum verdict judge(const struct subtx_scope *scope, enum access access, const char *path)
{
    unsigned guards = access == ACCESS_READ ? EFFECT_HIDE : EFFECT_HIDE | EFFECT_PROTECT;
    unsigned needed = (access == ACCESS_WRITE ? EFFECT_WRITE : 0U) |
                      (access == ACCESS_DELETE ? EFFECT_DELETE : 0U);
    unsigned effects = effects_on(or_empty(scope), path, guards | needed);
    if (effects & EFFECT_HIDE)
        return HIDDEN;
    if (access == ACCESS_READ)
        return ALLOWED;
    if (!*path)
        return IS_ROOT;
    if (path_in_git(path))
        return IN_GIT;
    if (path_is_temporary(path))
        return RESERVED;
    if (effects & EFFECT_PROTECT)
        return PROTECTED;
    return (effects & needed) == needed ? ALLOWED : NOT_GRANTED;
}

bool scope_allows(const struct subtx_scope *scope, enum access access, const char *path)
{
    return judge(scope, access, path) == ALLOWED;
}

/* "ACTION PATH[ to DESTINATION] is outside the scope: it allows ..." */
static enum subtx_status refuse(const struct subtx_scope *scope, const char *action,
                                const char *path, const char *destination, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer grants = {0};
    describe_grants(scope, &grants);
    return error_path(err, SUBTX_DENIED, "out_of_scope", path,
                      "%s %.500s%s%.500s is outside the scope: %s", action, path,
                      destination ? " to " : "", destination ? destination : "",
                      buffer_text(&grants));
}

enum subtx_status scope_check(const struct subtx_scope *scope, enum access access, const char *path,
                              struct subtx_error *err)
{
    static const char *const reasons[] = {
        [HIDDEN] = "is hidden by the scope, so it can be neither read nor changed; do without it",
        [IS_ROOT] = "is the project itself, which cannot be changed; name something in it",
        [IN_GIT] = "is protected: nothing in .git is ever changed; change the working files",
        [RESERVED] = "is protected: subtx keeps such names for its temporary files; use another",
        [PROTECTED] = "is protected by the scope; it can be read, but leave it as it is",
    };
    enum verdict verdict = judge(scope, access, path);
    if (verdict == ALLOWED)
        return SUBTX_OK;
    if (verdict == NOT_GRANTED)
        return refuse(scope, access == ACCESS_WRITE ? "writing" : "deleting", path, NULL, err);
    return error_path(err, SUBTX_DENIED, verdict == HIDDEN ? "hidden" : "protected", path,
                      "%.1500s %s", *path ? path : ".", reasons[verdict]);
}

static struct bytes last_name(struct bytes path)
{
    size_t parent = path_parent(path).size;
    size_t start = parent > 0 ? parent + 1 : 0;
    return bytes_after(path, start);
}

static bool has_move_rule(const struct subtx_scope *scope, const char *source,
                          const char *destination)
{
    struct path_composed rooms[2];
    struct bytes from = bytes_of(path_compose(source, &rooms[0]));
    struct bytes to = bytes_of(path_compose(destination, &rooms[1]));
    for (; from.size > 0 && to.size > 0; from = path_parent(from), to = path_parent(to)) {
        const struct map *destinations = map_get(&scope->move_sources, from);
        if (destinations && map_get(destinations, to))
            return true;
        if (!bytes_equal(last_name(from), last_name(to)))
            break;
    }
    return false;
}

enum subtx_status scope_check_move(const struct subtx_scope *scope, const char *source,
                                   const char *destination, struct subtx_error *err)
{
    TRY(scope_check(scope, ACCESS_UNGUARDED, source, err));
    TRY(scope_check(scope, ACCESS_UNGUARDED, destination, err));
    bool may_delete = scope_allows(scope, ACCESS_DELETE, source);
    if ((may_delete && scope_allows(scope, ACCESS_WRITE, destination)) ||
        has_move_rule(or_empty(scope), source, destination))
        return SUBTX_OK;
    enum subtx_status status = refuse(scope, "moving", source, destination, err);
    if (may_delete)
        error_fill(err, status, err->code, destination, "%s", err->message);
    return status;
}

/* The leading components of a pattern that have no special character. */
static struct bytes fixed_folder(const char *pattern)
{
    return path_parent((struct bytes){pattern, strcspn(pattern, "*?\\")});
}

/* What `scope` says of every path that `pattern`, which has a wildcard, can match. */
static unsigned effects_on_all(const struct subtx_scope *scope, const char *pattern)
{
    unsigned effects = rules_for_path(scope, fixed_folder(pattern));
    for (size_t i = 0; i < scope->wildcards.count; i++) {
        const struct wildcard_rule *rule = scope->wildcards.items[i];
        enum match_extent extent = rule->effects & EFFECT_PROTECT ? MATCH_OR_ABOVE : MATCH_WHOLE;
        if (match_contains(rule->pattern, pattern, extent))
            effects |= rule->effects;
    }
    return effects;
}

static enum subtx_status check_rule_within(struct scope_rule rule, const struct subtx_scope *outer,
                                           struct arena *arena, struct subtx_error *err)
{
    unsigned needed = rule_effects(rule.rule);
    struct glob glob = {0};
    TRY(glob_compile(arena, rule.pattern, &glob, err));
    for (size_t i = 0; i < glob.alternatives.count; i++) {
        const struct glob_alternative *part = glob.alternatives.items[i];
        unsigned effects =
            part->path ? effects_on(outer, part->path, ~0U) : effects_on_all(outer, part->composed);
        if (part->path && (effects & needed) != needed) {
            /* The path may be a folder, all of whose contents are granted. */
            const char *contents =
                arena_format(arena, "%s%s**", part->composed, *part->path ? "/" : "");
            if (!contents)
                return error_memory(err);
            effects |= effects_on_all(outer, contents);
        }
        if ((effects & EFFECT_PROTECT) || path_in_git(part->text))
            return error_path(err, SUBTX_DENIED, "protected", rule.pattern, "%.1000s is protected",
                              rule.pattern);
        if ((effects & needed) != needed)
            return refuse(outer, needed & ~effects & EFFECT_WRITE ? "writing" : "deleting",
                          rule.pattern, NULL, err);
    }
    return SUBTX_OK;
}

static enum subtx_status check_all_within(const struct subtx_scope *inner,
                                          const struct subtx_scope *outer, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    for (size_t i = 0; i < scope_rule_count(inner); i++) {
        struct scope_rule rule = scope_rule_at(inner, i);
        if (!(rule_effects(rule.rule) & EFFECT_PROTECT))
            TRY(check_rule_within(rule, outer, &arena, err));
    }
    for (size_t i = 0; i < scope_move_count(inner); i++) {
        struct subtx_move move = scope_move_at(inner, i);
        TRY(scope_check_move(outer, move.source, move.destination, err));
    }
    return SUBTX_OK;
}

enum subtx_status scope_check_within(const struct subtx_scope *inner,
                                     const struct subtx_scope *outer, struct subtx_error *err)
{
    enum subtx_status status = check_all_within(inner, or_empty(outer), err);
    if (status != SUBTX_DENIED)
        return status;
    return error_path(err, SUBTX_DENIED, "scope_too_wide", err->path,
                      "a scope can only narrow the one around it, and there %s", err->message);
}
