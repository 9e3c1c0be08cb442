#include "journal/scope/consent.h"

#include "journal/base/glob.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"

#include <stdio.h>
#include <string.h>

static bool path_names(const char *given, const char *top, const char *path)
{
    return path_within(given, top) && (path_within(path, given) || path_within(given, path));
}

static bool spells_out(const char *pattern, const char *top)
{
    char stem[SUBTX_PATH_MAX + 1];
    snprintf(stem, sizeof stem, "%s", pattern);
    for (size_t size = strlen(stem); size > 0 && strchr("*.", stem[size - 1]); size--)
        stem[size - 1] = '\0';
    return strstr(pattern, path_name(top)) ||
           (sensitive_secrecy(stem) != SECRET_NEVER && sensitive_secrecy(top) != SECRET_NEVER);
}

static bool glob_names(const char *pattern, const char *top, const char *path)
{
    AUTO(arena_release) struct arena arena = {0};
    struct glob glob = {0};
    struct subtx_error ignored;
    if (glob_compile(&arena, pattern, &glob, &ignored) != SUBTX_OK)
        return false;
    for (size_t i = 0; i < glob.alternatives.count; i++) {
        const struct glob_alternative *part = glob.alternatives.items[i];
        struct glob one = {{&glob.alternatives.items[i], 1, 1}};
        /* Only a folder needs the second test, and `**` reaches under every file too. */
        bool reaches = glob_match(&one, path) ||
                       (sensitive_secrecy(top) == SECRET_NEVER && glob_reaches_under(&one, path));
        if (reaches && spells_out(part->text, top))
            return true;
    }
    return false;
}

bool consent_is_given(const struct subtx_scope *scope, const char *top, const char *path)
{
    for (size_t i = 0; i < scope_rule_count(scope); i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        if (rule.rule == SUBTX_RULE_PROTECT || rule.rule == SUBTX_RULE_HIDE)
            continue;
        if (rule.path ? path_names(rule.path, top, path) : glob_names(rule.pattern, top, path))
            return true;
    }
    for (size_t i = 0; i < scope_move_count(scope); i++) {
        struct subtx_move move = scope_move_at(scope, i);
        if (path_names(move.source, top, path) || path_names(move.destination, top, path))
            return true;
    }
    return false;
}
