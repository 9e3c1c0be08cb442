#include "journal/transaction/bounds.h"

#include "journal/model/manifest.h"
#include "journal/transaction/guard.h"
#include "journal/transaction/real_names.h"
#include "journal/tree/mounts.h"

#include <errno.h>
#include <string.h>

enum subtx_status transaction_push_level(struct subtx_transaction *transaction,
                                         const struct subtx_scope *scope, struct subtx_error *err)
{
    AUTO(subtx_scope_free_pointer) struct subtx_scope *copy = NULL;
    if (scope) {
        TRY(scope_copy(scope, &copy, err));
        TRY(real_names_add(transaction->view, copy, err));
    }
    struct level *level = malloc(sizeof *level);
    if (!level)
        return error_memory(err);
    *level = (struct level){.outer = transaction->level,
                            .scope = take_pointer(&copy),
                            .start = transaction_savepoint(transaction)};
    transaction->level = level;
    return SUBTX_OK;
}

const struct subtx_scope *transaction_scope_at(const struct subtx_transaction *transaction,
                                               size_t index)
{
    size_t count = 0;
    for (const struct level *level = transaction->level; level; level = level->outer)
        count += level->scope != NULL;
    for (const struct level *level = transaction->level; level; level = level->outer)
        if (level->scope && --count == index)
            return level->scope;
    return NULL;
}

struct guard *transaction_guard(const struct subtx_transaction *transaction)
{
    return transaction->guard;
}

/* For a redo to hide them too, when the scopes are gone. */
static enum subtx_status record_hidden(struct subtx_transaction *transaction,
                                       struct subtx_error *err)
{
    struct arena *arena = &transaction->arena;
    for (const struct level *at = transaction->level; at; at = at->outer)
        for (size_t i = 0; i < scope_rule_count(at->scope); i++) {
            struct scope_rule rule = scope_rule_at(at->scope, i);
            if (rule.rule == SUBTX_RULE_HIDE &&
                !list_add(&transaction->header.hidden, arena, arena_text(arena, rule.pattern)))
                return error_memory(err);
        }
    list_sort_unique(&transaction->header.hidden);
    return SUBTX_OK;
}

enum subtx_status transaction_raise_guard(struct subtx_transaction *transaction,
                                          enum subtx_guard level, struct subtx_error *err)
{
    const struct subtx_transaction_options *options = &transaction->options;
    if (level <= transaction->header.guard)
        return SUBTX_OK;
    if (!transaction->guard) {
        AUTO(guard_close_pointer) struct guard *guard = NULL;
        TRY(guard_open(transaction->journal, level, options->exposed, &guard, err));
        for (const struct level *at = transaction->level; at; at = at->outer) {
            bool is_ceiling = transaction->has_ceiling && !at->outer;
            if (at->scope && !at->nested && (is_ceiling || !options->scope_from_model))
                TRY(guard_trust(guard, at->scope, err));
        }
        guard_look_through(guard, &transaction->view);
        /* What is undone, redone or resumed comes from the store, and may be anybody's. */
        if (transaction->header.target == 0)
            guard_follow(guard, &transaction->steps, &transaction->draft.steps);
        transaction->guard = take_pointer(&guard);
    }
    if (level == SUBTX_GUARD_MODEL)
        TRY(record_hidden(transaction, err));
    guard_raise(transaction->guard, level);
    transaction->header.guard = level;
    transaction->header.by_model |= level == SUBTX_GUARD_MODEL;
    return SUBTX_OK;
}

bool transaction_redoes_models_work(const struct subtx_transaction *transaction)
{
    return transaction->reverses_models_work && transaction->header.purpose == PURPOSE_REDO;
}

enum subtx_status transaction_inherit_guard(struct subtx_transaction *transaction,
                                            struct subtx_error *err)
{
    const struct list *hidden = &transaction->header.hidden;
    for (size_t i = 0; i < hidden->count; i++)
        TRY(subtx_scope_add(transaction->level->scope, SUBTX_RULE_HIDE, hidden->items[i], err));
    return transaction_raise_guard(transaction, SUBTX_GUARD_MODEL, err);
}

static enum subtx_status check_scopes(const struct subtx_transaction *transaction,
                                      enum access access, const char *path, struct subtx_error *err)
{
    for (const struct level *level = transaction->level; level; level = level->outer)
        if (level->scope)
            TRY(scope_check(level->scope, access, path, err));
    return SUBTX_OK;
}

static enum subtx_status check_guard(const struct subtx_transaction *transaction,
                                     enum access access, const char *path, struct subtx_error *err)
{
    struct list names = {0};
    TRY(guard_check(transaction->guard, access, path, err));
    TRY(guard_hard_links(transaction->guard, path, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        enum subtx_status status = check_scopes(transaction, ACCESS_READ, names.items[i], err);
        if (status == SUBTX_OK)
            status = guard_check(transaction->guard, ACCESS_READ, names.items[i], err);
        if (status == SUBTX_DENIED)
            return error_path(err, SUBTX_DENIED, "hidden", path,
                              "%.1500s is another name of a hidden file, so it can be neither read "
                              "nor changed; do without it",
                              path);
        TRY(status);
    }
    return SUBTX_OK;
}

/* A file that the draft has moved is still at its old path, where others can make and fill it. */
enum subtx_status transaction_check_origin(const struct subtx_transaction *transaction,
                                           const char *path, struct subtx_error *err)
{
    struct location at;
    if (draft_view_locate(transaction->view, path, &at) < 0 || at.version || !at.real ||
        strcmp(at.real, path) == 0)
        return SUBTX_OK;
    return check_scopes(transaction, ACCESS_READ, at.real, err);
}

enum subtx_status transaction_check(const struct subtx_transaction *transaction, enum access access,
                                    const char *path, struct subtx_error *err)
{
    TRY(check_scopes(transaction, access, path, err));
    TRY(transaction_check_origin(transaction, path, err));
    return check_guard(transaction, access, path, err);
}

enum subtx_status transaction_check_unseen(const struct subtx_transaction *transaction,
                                           enum access access, const char *path,
                                           struct subtx_error *err)
{
    TRY(check_scopes(transaction, access, path, err));
    return guard_check_protected(transaction->guard, access, path, err);
}

enum subtx_status transaction_check_plain(const struct subtx_transaction *transaction,
                                          const char *path, struct subtx_error *err)
{
    TRY(check_scopes(transaction, ACCESS_READ, path, err));
    return guard_check(transaction->guard, ACCESS_READ, path, err);
}

static enum subtx_status check_scopes_move(const struct subtx_transaction *transaction,
                                           const char *source, const char *destination,
                                           struct subtx_error *err)
{
    for (const struct level *level = transaction->level; level; level = level->outer)
        if (level->scope)
            TRY(scope_check_move(level->scope, source, destination, err));
    return SUBTX_OK;
}

enum subtx_status transaction_check_move(const struct subtx_transaction *transaction,
                                         const char *source, const char *destination,
                                         struct subtx_error *err)
{
    TRY(check_scopes_move(transaction, source, destination, err));
    TRY(transaction_check_origin(transaction, source, err));
    TRY(check_guard(transaction, ACCESS_DELETE, source, err));
    return check_guard(transaction, ACCESS_WRITE, destination, err);
}

enum subtx_status transaction_check_carried(const struct subtx_transaction *transaction,
                                            const char *source, const char *destination,
                                            struct subtx_error *err)
{
    bool stays_hidden = false;
    TRY(guard_may_carry(transaction->guard, source, destination, &stays_hidden, err));
    return stays_hidden ? check_scopes_move(transaction, source, destination, err)
                        : transaction_check_move(transaction, source, destination, err);
}

static enum subtx_status add_links_under(const struct subtx_transaction *transaction,
                                         const char *path, struct arena *arena, struct list *paths,
                                         struct subtx_error *err)
{
    struct list names = {0};
    TRY(guard_hard_links(transaction->guard, path, &names, err));
    for (size_t i = 0; i < names.count; i++)
        list_add(paths, arena, arena_text(arena, names.items[i]));

    AUTO(arena_release) struct arena own = {0};
    struct list entries = {0};
    int rc = draft_view_list(transaction->view, path, &own, &entries);
    if (rc < 0 && rc != -EACCES && !os_is_missing(rc))
        return error_io(err, rc, "look for hard links in", path);
    for (size_t i = 0; i < entries.count; i++) {
        const char *inside =
            path_join(&own, path, ((const struct os_entry *)entries.items[i])->name);
        if (!inside)
            return error_memory(err);
        if (strlen(inside) <= SUBTX_PATH_MAX)
            TRY(add_links_under(transaction, inside, arena, paths, err));
    }
    return SUBTX_OK;
}

enum subtx_status transaction_add_hard_links(const struct subtx_transaction *transaction,
                                             struct arena *arena, struct list *paths,
                                             struct subtx_error *err)
{
    for (size_t i = 0, count = transaction->guard ? paths->count : 0; i < count; i++)
        TRY(add_links_under(transaction, paths->items[i], arena, paths, err));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status transaction_list_all(const struct subtx_transaction *transaction,
                                       const char *path, struct arena *arena, struct list *entries,
                                       struct subtx_error *err)
{
    TRY(transaction_check_cancelled(transaction, err));
    int rc = draft_view_list(transaction->view, path, arena, entries);
    return rc < 0 ? error_io(err, rc, "list", path) : SUBTX_OK;
}

static enum kind kind_of(mode_t type)
{
    return S_ISREG(type)   ? KIND_FILE
           : S_ISLNK(type) ? KIND_LINK
           : S_ISDIR(type) ? KIND_DIRECTORY
                           : KIND_OPAQUE;
}

static enum subtx_status check_inside(const struct subtx_transaction *transaction,
                                      const char *source, const char *destination, size_t top_size,
                                      struct buffer *manifest, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    TRY(transaction_list_all(transaction, source, &arena, &entries, err));
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *from = NULL;
        const char *to = NULL;
        TRY(path_join_bounded(&arena, source, entry->name, &from, err));
        TRY(path_join_bounded(&arena, destination, entry->name, &to, err));
        TRY(transaction_check_carried(transaction, from, to, err));
        struct os_info info;
        if (draft_view_stat(transaction->view, from, &info) == 0 && info.is_mount_point)
            return mounts_refuse(from, S_ISDIR(info.mode), err);
        manifest_add(manifest, (struct manifest_entry){kind_of(entry->type), from + top_size + 1});
        if (S_ISDIR(entry->type))
            TRY(check_inside(transaction, from, to, top_size, manifest, err));
    }
    return manifest->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status transaction_check_folder_move(const struct subtx_transaction *transaction,
                                                const char *source, const char *destination,
                                                struct buffer *manifest, struct subtx_error *err)
{
    return check_inside(transaction, source, destination, strlen(source), manifest, err);
}
