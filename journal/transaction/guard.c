#include "journal/transaction/guard.h"

#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/draft/resolve.h"
#include "journal/scope/consent.h"
#include "journal/store/journal.h"
#include "journal/transaction/guard_state.h"

#include <errno.h>

enum subtx_status guard_add_resolved(struct guard *guard, struct list *paths, const char *path,
                                     enum follow follow, struct subtx_error *err)
{
    AUTO_FREE char *real = NULL;
    enum subtx_status status =
        path ? draft_view_resolve(*guard->view, path, follow, &real, err) : SUBTX_OK;
    /* A link that could not be followed just now may still lead to a secret. */
    if (status == SUBTX_IO && os_is_breakdown(-err->system_error))
        return status;
    if (real && !list_add(paths, &guard->arena, arena_text(&guard->arena, real)))
        return error_memory(err);
    return SUBTX_OK;
}

enum subtx_status guard_open(const struct subtx_journal *journal, enum subtx_guard level,
                             struct subtx_list exposed, struct guard **guard,
                             struct subtx_error *err)
{
    AUTO(guard_close_pointer) struct guard *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->project.tree = &journal->tree;
    made->project_view = &made->project;
    made->view = &made->project_view;
    made->level = level;
    for (size_t i = 0; i < exposed.count; i++) {
        TRY(guard_add_resolved(made, &made->exposed, exposed.items[i], FOLLOW_PARENTS, err));
        TRY(guard_add_resolved(made, &made->exposed, exposed.items[i], FOLLOW_ALL, err));
    }
    *guard = take_pointer(&made);
    return SUBTX_OK;
}

void guard_close(struct guard *guard)
{
    if (!guard)
        return;
    ignore_close(guard->git);
    hard_links_release(&guard->hard_links);
    arena_release(&guard->arena);
    free(guard);
}

void guard_raise(struct guard *guard, enum subtx_guard level)
{
    if (level > guard->level)
        guard->level = level;
}

enum subtx_status guard_trust(struct guard *guard, const struct subtx_scope *scope,
                              struct subtx_error *err)
{
    return list_add(&guard->trusted, &guard->arena, scope) ? SUBTX_OK : error_memory(err);
}

void guard_look_through(struct guard *guard, const struct draft_view *const *view)
{
    guard->view = view;
}

void guard_follow(struct guard *guard, const struct list *published, const struct list *drafted)
{
    guard->published = published;
    guard->drafted = drafted;
}

struct list guard_last_found(const struct guard *guard)
{
    return guard ? guard->found : (struct list){0};
}

struct list guard_inner_repositories(const struct guard *guard)
{
    return guard ? guard->inner_repositories : (struct list){0};
}

struct list guard_exposed_contents(const struct guard *guard)
{
    return guard ? guard->contents : (struct list){0};
}

enum subtx_status guard_hard_links(struct guard *guard, const char *path, struct list *paths,
                                   struct subtx_error *err)
{
    struct location at;
    if (!guard || draft_view_locate(*guard->view, path, &at) < 0 || at.version || !at.real)
        return SUBTX_OK;
    return hard_links_of(&guard->hard_links, guard->project.tree, at.real, paths, err);
}

const char *guard_folder_around(const struct list *folders, const char *path)
{
    for (size_t i = 0; i < folders->count; i++)
        if (path_within(path, folders->items[i]))
            return folders->items[i];
    return NULL;
}

bool guard_is_named(const struct guard *guard, const char *top, const char *path)
{
    for (size_t i = 0; i < guard->trusted.count; i++)
        if (consent_is_given(guard->trusted.items[i], top, path))
            return true;
    return false;
}

/* The first look */

/* Adds where the file or folder really is, and where the links directly in it lead. */
static enum subtx_status add_startup_file(struct guard *guard, const char *path,
                                          struct subtx_error *err)
{
    struct list *files = &guard->startup_files;
    size_t count = files->count;
    TRY(guard_add_resolved(guard, files, path, FOLLOW_PARENTS, err));
    TRY(guard_add_resolved(guard, files, path, FOLLOW_ALL, err));
    if (files->count == count)
        return SUBTX_OK;
    const char *folder = files->items[files->count - 1];
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (draft_view_list(*guard->view, folder, &arena, &entries) == -ENOMEM)
        return error_memory(err);
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        if (S_ISLNK(entry->type))
            TRY(guard_add_resolved(guard, files, path_join(&arena, folder, entry->name), FOLLOW_ALL,
                                   err));
    }
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status look_in_root(struct guard *guard, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = draft_view_list(*guard->view, "", &arena, &entries);
    if (rc < 0)
        return error_io(err, rc, "look for secret files in", ".");
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        if (sensitive_startup_file(entry->name).size > 0)
            TRY(add_startup_file(guard, entry->name, err));
    }
    return SUBTX_OK;
}

/* So that their values are known before any other file that repeats them is read. */
static enum subtx_status look_at_named(struct guard *guard, struct subtx_error *err)
{
    bool hidden = false;
    for (size_t i = 0; i < guard->exposed.count; i++)
        TRY(guard_judge_secret(guard, guard->exposed.items[i], &hidden, err));
    for (size_t i = 0; i < guard->trusted.count; i++)
        for (size_t j = 0; j < scope_rule_count(guard->trusted.items[i]); j++) {
            const char *path = scope_rule_at(guard->trusted.items[i], j).path;
            if (path)
                TRY(guard_judge_secret(guard, path, &hidden, err));
        }
    return SUBTX_OK;
}

/* A link or a setting that leads to the root would put the whole project out of reach. */
static void drop_root(struct list *paths)
{
    size_t kept = 0;
    for (size_t i = 0; i < paths->count; i++)
        if (*(const char *)paths->items[i])
            paths->items[kept++] = paths->items[i];
    paths->count = kept;
}

enum subtx_status guard_look(struct guard *guard, struct subtx_error *err)
{
    if (!guard || guard->has_looked)
        return SUBTX_OK;
    if (!guard->git)
        TRY(ignore_open(guard->project.tree->path, &guard->git, err));
    const struct repository *repository = ignore_repository(guard->git);
    TRY(guard_add_resolved(guard, &guard->repository, repository->git_folder, FOLLOW_ALL, err));
    TRY(guard_add_resolved(guard, &guard->repository, repository->common_folder, FOLLOW_ALL, err));
    TRY(add_startup_file(guard, ignore_hooks_folder(guard->git), err));
    TRY(look_in_root(guard, err));
    /* Any file may be the target of a link with a secret's name, which only a walk can tell. */
    TRY(guard_search(guard, "", err));
    TRY(look_at_named(guard, err));
    drop_root(&guard->repository);
    drop_root(&guard->startup_files);
    guard->has_looked = !guard->arena.failed;
    return guard->has_looked ? SUBTX_OK : error_memory(err);
}

/* Verdicts */

/* With `core.hooksPath = tools/hooks`, a link that is made at `tools` would choose the hooks. */
static bool redirects(const struct guard *guard, enum access access, const char *path,
                      const char *startup_file)
{
    struct os_info info;
    return access == ACCESS_WRITE && path_within(startup_file, path) &&
           (draft_view_stat(*guard->view, path, &info) < 0 || !S_ISDIR(info.mode)) &&
           !guard_is_named(guard, startup_file, startup_file);
}

static enum subtx_status check_startup_files(const struct guard *guard, enum access access,
                                             const char *path, struct subtx_error *err)
{
    struct bytes by_name = sensitive_startup_file(path);
    AUTO_FREE char *top = text_format("%.*s", (int)by_name.size, path);
    if (!top)
        return error_memory(err);
    bool guarded = *top;
    bool named = guarded && guard_is_named(guard, top, path);
    for (size_t i = 0; i < guard->startup_files.count; i++) {
        const char *file = guard->startup_files.items[i];
        bool within = path_within(path, file);
        guarded |= within || redirects(guard, access, path, file);
        named |= within && guard_is_named(guard, file, path);
    }
    if (!guarded || named)
        return SUBTX_OK;
    return error_path(err, SUBTX_DENIED, "protected", path,
                      "%.1500s is protected, because it decides what runs later with the user's "
                      "rights; leave it as it is, unless the user names it in the scope",
                      path);
}

enum subtx_status guard_check_protected(struct guard *guard, enum access access, const char *path,
                                        struct subtx_error *err)
{
    if (!guard)
        return SUBTX_OK;
    TRY(guard_look(guard, err));
    if (path_in_git(path) || guard_folder_around(&guard->repository, path))
        return error_path(err, SUBTX_DENIED, access == ACCESS_READ ? "hidden" : "protected", path,
                          "%.1500s is git's own, and may hold credentials, so it can be neither "
                          "read nor changed; use the working files",
                          path);
    if (access != ACCESS_READ && guard->level == SUBTX_GUARD_MODEL)
        TRY(check_startup_files(guard, access, path, err));
    return SUBTX_OK;
}

enum subtx_status guard_check(struct guard *guard, enum access access, const char *path,
                              struct subtx_error *err)
{
    TRY(guard_check_protected(guard, access, path, err));
    bool hidden = false;
    if (guard && sensitive_secrecy(path) != SECRET_NEVER)
        TRY(guard_judge_link(guard, path, &hidden, err));
    if (guard && !hidden)
        TRY(guard_judge_secret(guard, path, &hidden, err));
    if (!hidden)
        return SUBTX_OK;
    return error_path(err, SUBTX_DENIED, "hidden", path,
                      "%.1500s is withheld, because such a file usually holds secrets: it can be "
                      "neither read nor changed unless the user exposes it; do without it",
                      path);
}
