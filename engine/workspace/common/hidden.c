#include "engine/workspace/common/hidden.h"

#include "journal/base/glob.h"
#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/interface/secrets.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

struct search {
    struct glob glob; /* every rule's alternatives together */
    struct source source;
    struct arena *arena;
    struct list *paths;
};

/* The rules are matched as if `folder` were at `name`. */
static enum subtx_status search_in(const struct search *search, const char *folder,
                                   const char *name, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = source_list(search->source, folder, &arena, &entries);
    /* A folder that cannot be listed may still let a name through, so all of it is hidden. */
    if (rc == -EACCES && *folder)
        list_add(search->paths, search->arena, arena_text(search->arena, folder));
    else if (rc < 0 && !os_is_missing(rc))
        return error_io(err, rc, "look for hidden paths in", *folder ? folder : ".");
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        const char *inside = path_join(&arena, name, entry->name);
        if (!path || !inside)
            return error_memory(err);
        if (glob_covers(&search->glob, inside))
            list_add(search->paths, search->arena, arena_text(search->arena, path));
        else if (S_ISDIR(entry->type) && glob_reaches_under(&search->glob, inside))
            TRY(search_in(search, path, inside, err));
    }
    return SUBTX_OK;
}

/* A hidden file may have appeared in a folder since the draft moved that. */
static enum subtx_status search_moved(const struct search *search, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list changes = {0};
    draft_view_changes(search->source.view, &arena, &changes);
    for (size_t i = 0; i < changes.count; i++) {
        const char *path = changes.items[i];
        struct view_entry entry;
        if (draft_view_entry(search->source.view, path, &arena, &entry) == 0 &&
            S_ISDIR(entry.info.mode) && entry.real && strcmp(entry.real, path) != 0)
            TRY(search_in(search, path, entry.real, err));
    }
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status hidden_find(const struct subtx_transaction *transaction, struct source source,
                              struct arena *arena, struct list *paths, struct subtx_error *err)
{
    struct search search = {.source = source, .arena = arena, .paths = paths};
    const struct subtx_scope *scope = NULL;
    for (size_t level = 0; (scope = transaction_scope_at(transaction, level)); level++)
        for (size_t i = 0; i < scope_rule_count(scope); i++) {
            struct scope_rule rule = scope_rule_at(scope, i);
            struct glob glob = {0};
            if (rule.rule == SUBTX_RULE_HIDE)
                TRY(glob_compile(arena, rule.pattern, &glob, err));
            for (size_t j = 0; j < glob.alternatives.count; j++)
                list_add(&search.glob.alternatives, arena, glob.alternatives.items[j]);
        }
    if (search.glob.alternatives.count > 0)
        TRY(search_in(&search, "", "", err));
    if (search.glob.alternatives.count > 0 && source.view)
        TRY(search_moved(&search, err));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status hidden_find_all(const struct subtx_transaction *transaction, struct arena *arena,
                                  struct hidden *hidden, struct subtx_error *err)
{
    struct list paths = {0};
    TRY(hidden_find(transaction, (struct source){.view = transaction_view(transaction)}, arena,
                    &paths, err));
    size_t first_secret = paths.count;
    TRY(guard_find_secrets(transaction_guard(transaction), arena, &paths, err));
    size_t secrets_end = paths.count;
    TRY(transaction_add_hard_links(transaction, arena, &paths, err));
    struct map known = {0};
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (map_get(&known, bytes_of(path)))
            continue;
        bool is_cleaned = i >= first_secret && i < secrets_end && sensitive_is_settings(path);
        map_put(&known, arena, bytes_of(path), path);
        list_add(is_cleaned ? &hidden->cleaned : &hidden->absent, arena, path);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
