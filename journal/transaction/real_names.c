#include "journal/transaction/real_names.h"

#include "journal/base/glob.h"
#include "journal/draft/resolve.h"

#include <errno.h>
#include <string.h>

/* NULL if the path is real already, or leads nowhere that a rule could cover. */
static enum subtx_status real_name(const struct draft_view *view, const char *path,
                                   enum follow follow, char **real, struct subtx_error *err)
{
    AUTO_FREE char *resolved = NULL;
    enum subtx_status status =
        path[0] ? draft_view_resolve(view, path, follow, &resolved, err) : SUBTX_OK;
    if (status == SUBTX_IO && err->system_error != EACCES)
        return status;
    *real = resolved && strcmp(resolved, path) != 0 ? take_pointer(&resolved) : NULL;
    return SUBTX_OK;
}

static enum subtx_status twin_path(const struct draft_view *view, struct subtx_scope *scope,
                                   enum subtx_rule rule, const char *path, enum follow follow,
                                   struct subtx_error *err)
{
    AUTO_FREE char *real = NULL;
    TRY(real_name(view, path, follow, &real, err));
    return real ? scope_add_path(scope, rule, real, err) : SUBTX_OK;
}

/* Sets `folder` to the unescaped components before the first wildcard, and gives the others. */
static const char *split_at_wildcard(const char *pattern, struct buffer *folder)
{
    const char *rest = pattern;
    size_t folder_size = 0;
    for (const char *at = pattern; *at && *at != '*' && *at != '?'; at++) {
        at += at[0] == '\\' && at[1];
        if (*at == '/') {
            folder_size = folder->size;
            rest = at + 1;
        }
        buffer_append_byte(folder, *at);
    }
    buffer_resize(folder, folder_size);
    return rest;
}

static enum subtx_status twin_wildcard(const struct draft_view *view, struct subtx_scope *scope,
                                       enum subtx_rule rule, const char *pattern,
                                       struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer folder = {0};
    AUTO_FREE char *real = NULL;
    const char *rest = split_at_wildcard(pattern, &folder);
    if (folder.failed)
        return error_memory(err);
    TRY(real_name(view, buffer_text(&folder), FOLLOW_ALL, &real, err));
    if (!real)
        return SUBTX_OK;

    AUTO(buffer_release) struct buffer twin = {0};
    glob_escape(&twin, real[0] ? real : ".");
    buffer_printf(&twin, "/%s", rest);
    return twin.failed ? error_memory(err) : subtx_scope_add(scope, rule, buffer_text(&twin), err);
}

static enum subtx_status twin_guard(const struct draft_view *view, struct subtx_scope *scope,
                                    struct scope_rule guard, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct glob glob = {0};
    TRY(glob_compile(&arena, guard.pattern, &glob, err));
    for (size_t i = 0; i < glob.alternatives.count; i++) {
        const struct glob_alternative *part = glob.alternatives.items[i];
        if (part->path) {
            TRY(twin_path(view, scope, guard.rule, part->path, FOLLOW_ALL, err));
            TRY(twin_path(view, scope, guard.rule, part->path, FOLLOW_PARENTS, err));
        } else {
            TRY(twin_wildcard(view, scope, guard.rule, part->text, err));
        }
    }
    return SUBTX_OK;
}

static enum subtx_status twin_move(const struct draft_view *view, struct subtx_scope *scope,
                                   struct subtx_move move, struct subtx_error *err)
{
    AUTO_FREE char *source = NULL;
    AUTO_FREE char *destination = NULL;
    TRY(real_name(view, move.source, FOLLOW_PARENTS, &source, err));
    TRY(real_name(view, move.destination, FOLLOW_PARENTS, &destination, err));
    if (!source && !destination)
        return SUBTX_OK;
    return subtx_scope_add_move(scope, source ? source : move.source,
                                destination ? destination : move.destination, err);
}

enum subtx_status real_names_add(const struct draft_view *view, struct subtx_scope *scope,
                                 struct subtx_error *err)
{
    for (size_t i = 0, count = scope_rule_count(scope); i < count; i++) {
        struct scope_rule rule = scope_rule_at(scope, i);
        if (rule.rule == SUBTX_RULE_PROTECT || rule.rule == SUBTX_RULE_HIDE)
            TRY(twin_guard(view, scope, rule, err));
        else if (rule.path)
            TRY(twin_path(view, scope, rule.rule, rule.path, FOLLOW_PARENTS, err));
    }
    for (size_t i = 0, count = scope_move_count(scope); i < count; i++)
        TRY(twin_move(view, scope, scope_move_at(scope, i), err));
    return SUBTX_OK;
}
