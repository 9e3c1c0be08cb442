#include "journal/transaction/guard.h"

#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/draft/places.h"
#include "journal/draft/resolve.h"
#include "journal/git/git.h"
#include "journal/model/step.h"
#include "journal/os/file.h"
#include "journal/scope/consent.h"
#include "journal/store/journal.h"
#include "journal/tree/hard_links.h"

#include <errno.h>
#include <string.h>

enum {
    HEAD_BYTES = 256 << 10, /* of a file, all that is searched for secrets */
};

struct guard {
    struct arena arena;
    struct draft_view project;
    const struct draft_view *const *view; /* what it looks at */
    const struct draft_view *project_view;
    enum subtx_guard level;
    struct list exposed; /* paths */
    struct list trusted; /* struct subtx_scope */
    const struct list *published;
    const struct list *drafted;

    /* From guard_look(). */
    bool has_looked;
    struct ignore *git;
    struct list repository;    /* folders of git's that have another name than `.git` */
    struct list startup_files; /* those that no name gives away */
    struct map linked;         /* a link's target -> the link, which has a secret's name */

    struct list contents; /* struct bytes */
    struct map known_contents;
    struct list found;
    struct list inner_repositories;
    struct hard_links hard_links;
};

/* Adds the path in the project that `path` stands for, if there is one. */
static enum subtx_status add_resolved(struct guard *guard, struct list *paths, const char *path,
                                      enum follow follow, struct subtx_error *err)
{
    AUTO_FREE char *real = NULL;
    enum subtx_status status =
        path ? draft_view_resolve(*guard->view, path, follow, &real, err) : SUBTX_OK;
    if (status == SUBTX_IO && err->system_error == ENOMEM)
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
        TRY(add_resolved(made, &made->exposed, exposed.items[i], FOLLOW_PARENTS, err));
        TRY(add_resolved(made, &made->exposed, exposed.items[i], FOLLOW_ALL, err));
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

/* The one of `folders` that `path` is within, or NULL. */
static const char *folder_around(const struct list *folders, const char *path)
{
    for (size_t i = 0; i < folders->count; i++)
        if (path_within(path, folders->items[i]))
            return folders->items[i];
    return NULL;
}

static bool is_named(const struct guard *guard, const char *top, const char *path)
{
    for (size_t i = 0; i < guard->trusted.count; i++)
        if (consent_is_given(guard->trusted.items[i], top, path))
            return true;
    return false;
}

/* Secret files */

static bool is_exposed(const struct guard *guard, const char *path)
{
    return folder_around(&guard->exposed, path) || is_named(guard, path, path);
}

/* What the transaction did to the file that is now at some path. */
struct past {
    const char *origin;         /* where it was before any moves; NULL without memory */
    const struct hash *written; /* its last contents, if the transaction wrote it */
    bool made;
};

static struct past past_of(const struct guard *guard, const char *path, struct arena *arena)
{
    const struct hash *latest = NULL;
    size_t published = guard->published ? guard->published->count : 0;
    for (size_t i = guard->drafted ? published + guard->drafted->count : 0; path && i-- > 0;) {
        const struct step *step =
            i < published ? guard->published->items[i] : guard->drafted->items[i - published];
        if (!step_is_work(step) || step->conflict != 0)
            continue;
        if (step->destination && path_within(path, step->destination)) {
            path = arena_format(arena, "%s%s", step->path, path + strlen(step->destination));
        } else if (!step->destination && strcmp(step->path, path) == 0) {
            latest = latest ? latest : &step->after.state.content;
            if (step_action(step) == STEP_CREATE)
                return (struct past){path, latest, true};
        }
    }
    return (struct past){path, latest, false};
}

/* `head` stays empty for a file that cannot be read, since then no tool or command can either. */
static enum subtx_status read_head(const struct draft_view *view, const char *path,
                                   struct buffer *head, struct subtx_error *err)
{
    AUTO_CLOSE int fd = -1;
    enum subtx_status status = draft_view_open(view, path, &fd, err);
    if (status != SUBTX_OK)
        return err->system_error == EACCES || os_is_missing(-err->system_error) ? SUBTX_OK : status;
    char *room = buffer_reserve(head, HEAD_BYTES);
    ssize_t size = room ? os_read_at(fd, room, HEAD_BYTES, 0) : -ENOMEM;
    if (size < 0)
        return error_io(err, (int)size, "read", path);
    buffer_resize(head, (size_t)size);
    return SUBTX_OK;
}

/*
 * Whether git has the file, and nobody has filled in a secret since. That would be in the project's
 * own file, which is at `path` or, if its move is only drafted, at its origin.
 */
static enum subtx_status is_committed(const struct guard *guard, const char *path, struct past past,
                                      bool *committed, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer in_git = {0};
    TRY(ignore_read_committed(guard->git, past.origin, HEAD_BYTES, &in_git, committed, err));
    const char *places[] = {path, strcmp(path, past.origin) != 0 ? past.origin : NULL};
    for (size_t i = 0; *committed && i < COUNT_OF(places) && places[i]; i++) {
        AUTO(buffer_release) struct buffer head = {0};
        struct os_info info;
        int rc = tree_stat(guard->project.tree, places[i], &info);
        if (rc == 0 && S_ISREG(info.mode))
            TRY(read_head(&guard->project, places[i], &head, err));
        else if (rc < 0 && rc != -EACCES && !os_is_missing(rc))
            return error_io(err, rc, "look at", places[i]);
        struct hash now = hash_of(buffer_bytes(&head));
        *committed = (past.written && hash_equal(past.written, &now)) ||
                     !sensitive_adds_secret(buffer_bytes(&in_git), buffer_bytes(&head));
    }
    return SUBTX_OK;
}

static enum subtx_status keep_contents(struct guard *guard, struct bytes head,
                                       struct subtx_error *err)
{
    if (head.size == 0 || map_get(&guard->known_contents, head))
        return SUBTX_OK;
    struct bytes *copy = arena_alloc(&guard->arena, sizeof *copy);
    const char *data = arena_bytes(&guard->arena, head);
    if (!copy || !data)
        return error_memory(err);
    *copy = (struct bytes){data, head.size};
    if (!list_add(&guard->contents, &guard->arena, copy) ||
        !map_put(&guard->known_contents, &guard->arena, head, copy))
        return error_memory(err);
    return SUBTX_OK;
}

/* By its real name too: after a draft's `mv .npmrc notes`, a token put in `.npmrc` shows there. */
static enum secrecy secrecy_at(const struct guard *guard, const char *path)
{
    enum secrecy secrecy = sensitive_secrecy(path);
    struct location at;
    if (secrecy != SECRET_NEVER || draft_view_locate(*guard->view, path, &at) < 0 || at.version ||
        !at.real || strcmp(at.real, path) == 0)
        return secrecy;
    return sensitive_secrecy(at.real);
}

static enum subtx_status judge_secret(struct guard *guard, const char *path, bool *hidden,
                                      struct subtx_error *err)
{
    *hidden = false;
    const char *link = map_get(&guard->linked, bytes_of(path));
    enum secrecy secrecy = link ? sensitive_secrecy(link) : secrecy_at(guard, path);
    struct os_info info;
    int rc = secrecy == SECRET_NEVER ? -ENOENT : draft_view_stat(*guard->view, path, &info);
    if (rc < 0 && rc != -EACCES && !os_is_missing(rc))
        return error_io(err, rc, "look at", path);
    if (rc < 0 || !S_ISREG(info.mode))
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct past past = past_of(guard, path, &arena);
    if (!past.origin)
        return error_memory(err);
    bool committed = false;
    TRY(is_committed(guard, path, past, &committed, err));
    /* `mv settings.txt .env` hides nothing that was not seen already. */
    if (committed || (!link && sensitive_secrecy(past.origin) == SECRET_NEVER))
        return SUBTX_OK;

    bool exposed = is_exposed(guard, path) || is_exposed(guard, link ? link : past.origin);
    AUTO(buffer_release) struct buffer head = {0};
    if (exposed || past.made || secrecy != SECRET_ALWAYS)
        TRY(read_head(*guard->view, path, &head, err));
    /* A new `.env` is the transaction's own only until the user fills it in. */
    struct hash now = hash_of(buffer_bytes(&head));
    if ((past.made && hash_equal(past.written, &now)) ||
        !sensitive_holds_secret(secrecy, buffer_text(&head)))
        return SUBTX_OK;
    *hidden = !exposed;
    return exposed ? keep_contents(guard, buffer_bytes(&head), err) : SUBTX_OK;
}

/* Gives the target of a link that has a secret's name, unless the target's own name decides. */
static enum subtx_status learn_link(struct guard *guard, const char *link, const char **target,
                                    struct subtx_error *err)
{
    struct list targets = {0};
    TRY(add_resolved(guard, &targets, link, FOLLOW_ALL, err));
    *target = targets.count > 0 ? targets.items[0] : NULL;
    if (*target &&
        (sensitive_is_example(path_name(*target)) || sensitive_secrecy(*target) != SECRET_NEVER))
        *target = NULL;
    /* A second link, with a weaker name or one that the scope has, must not expose it. */
    bool hidden = false;
    if (*target)
        TRY(judge_secret(guard, *target, &hidden, err));
    if (!*target || hidden)
        return SUBTX_OK;
    const char *copy = arena_text(&guard->arena, link);
    return copy && map_put(&guard->linked, &guard->arena, bytes_of(*target), copy)
               ? SUBTX_OK
               : error_memory(err);
}

/* Gives the secret file that a folder's entry is or leads to, if that is hidden. Else NULL. */
static enum subtx_status judge_entry(struct guard *guard, const char *path, mode_t type,
                                     const char **hidden_path, struct subtx_error *err)
{
    *hidden_path = NULL;
    if (secrecy_at(guard, path) == SECRET_NEVER)
        return SUBTX_OK;
    if (S_ISLNK(type))
        TRY(learn_link(guard, path, &path, err));
    bool hidden = false;
    if (path)
        TRY(judge_secret(guard, path, &hidden, err));
    *hidden_path = hidden ? path : NULL;
    return SUBTX_OK;
}

/* Whether `path` is a link that makes its target secret, so that removing it would show that. */
static enum subtx_status judge_link(struct guard *guard, const char *path, bool *hidden,
                                    struct subtx_error *err)
{
    struct os_info info;
    const char *target = NULL;
    if (draft_view_stat(*guard->view, path, &info) == 0 && S_ISLNK(info.mode))
        TRY(judge_entry(guard, path, S_IFLNK, &target, err));
    *hidden = target != NULL;
    return SUBTX_OK;
}

static enum subtx_status search(struct guard *guard, const char *folder, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = draft_view_list(*guard->view, folder, &arena, &entries);
    if (rc == -EACCES && *folder) {
        /* Without the right to list it, there may still be the right to open a name in it. */
        const char *inside = path_join(&arena, folder, ".env");
        if (!inside || draft_view_stat(*guard->view, inside, &(struct os_info){0}) != -EACCES)
            list_add(&guard->found, &guard->arena, arena_text(&guard->arena, folder));
    } else if (rc < 0 && !os_is_missing(rc)) {
        return error_io(err, rc, "look for secret files in", *folder ? folder : ".");
    }
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        const char *path = path_join(&arena, folder, entry->name);
        const char *hidden = NULL;
        if (!path)
            return error_memory(err);
        if (strlen(path) > SUBTX_PATH_MAX)
            continue;
        if (!S_ISDIR(entry->type))
            TRY(judge_entry(guard, path, entry->type, &hidden, err));
        else if (path_in_git(entry->name) && *folder)
            list_add(&guard->inner_repositories, &guard->arena, arena_text(&guard->arena, path));
        else if (!path_in_git(entry->name) && !sensitive_is_package_folder(entry->name))
            TRY(search(guard, path, err));
        if (hidden)
            list_add(&guard->found, &guard->arena, arena_text(&guard->arena, hidden));
    }
    return SUBTX_OK;
}

enum subtx_status guard_find_secrets(struct guard *guard, struct arena *arena, struct list *paths,
                                     struct subtx_error *err)
{
    if (!guard)
        return SUBTX_OK;
    TRY(guard_look(guard, err));
    guard->found.count = 0;
    guard->inner_repositories.count = 0;
    TRY(search(guard, "", err));
    list_sort_unique(&guard->found);
    for (size_t i = 0; i < guard->found.count; i++)
        list_add(paths, arena, guard->found.items[i]);
    return guard->arena.failed || arena->failed ? error_memory(err) : SUBTX_OK;
}

/* The first look */

/* Adds where the file or folder really is, and where the links directly in it lead. */
static enum subtx_status add_startup_file(struct guard *guard, const char *path,
                                          struct subtx_error *err)
{
    struct list *files = &guard->startup_files;
    size_t count = files->count;
    TRY(add_resolved(guard, files, path, FOLLOW_PARENTS, err));
    TRY(add_resolved(guard, files, path, FOLLOW_ALL, err));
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
            TRY(add_resolved(guard, files, path_join(&arena, folder, entry->name), FOLLOW_ALL,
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
        TRY(judge_secret(guard, guard->exposed.items[i], &hidden, err));
    for (size_t i = 0; i < guard->trusted.count; i++)
        for (size_t j = 0; j < scope_rule_count(guard->trusted.items[i]); j++) {
            const char *path = scope_rule_at(guard->trusted.items[i], j).path;
            if (path)
                TRY(judge_secret(guard, path, &hidden, err));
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
    TRY(add_resolved(guard, &guard->repository, repository->git_folder, FOLLOW_ALL, err));
    TRY(add_resolved(guard, &guard->repository, repository->common_folder, FOLLOW_ALL, err));
    TRY(add_startup_file(guard, ignore_hooks_folder(guard->git), err));
    TRY(look_in_root(guard, err));
    /* Any file may be the target of a link with a secret's name, which only a walk can tell. */
    TRY(search(guard, "", err));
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
           !is_named(guard, startup_file, startup_file);
}

static enum subtx_status check_startup_files(const struct guard *guard, enum access access,
                                             const char *path, struct subtx_error *err)
{
    struct bytes by_name = sensitive_startup_file(path);
    AUTO_FREE char *top = text_format("%.*s", (int)by_name.size, path);
    if (!top)
        return error_memory(err);
    bool guarded = *top;
    bool named = guarded && is_named(guard, top, path);
    for (size_t i = 0; i < guard->startup_files.count; i++) {
        const char *file = guard->startup_files.items[i];
        bool within = path_within(path, file);
        guarded |= within || redirects(guard, access, path, file);
        named |= within && is_named(guard, file, path);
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
    if (path_in_git(path) || folder_around(&guard->repository, path))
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
        TRY(judge_link(guard, path, &hidden, err));
    if (guard && !hidden)
        TRY(judge_secret(guard, path, &hidden, err));
    if (!hidden)
        return SUBTX_OK;
    return error_path(err, SUBTX_DENIED, "hidden", path,
                      "%.1500s is withheld, because such a file usually holds secrets: it can be "
                      "neither read nor changed unless the user exposes it; do without it",
                      path);
}

enum subtx_status guard_hides_stored(struct guard *guard, const char *path, bool *hides,
                                     struct subtx_error *err)
{
    *hides = false;
    TRY(guard_look(guard, err));
    if (!guard ||
        (sensitive_secrecy(path) == SECRET_NEVER && !map_get(&guard->linked, bytes_of(path))))
        return SUBTX_OK;
    bool committed = false;
    TRY(is_committed(guard, path, (struct past){.origin = path}, &committed, err));
    *hides = !committed;
    return SUBTX_OK;
}

enum subtx_status guard_may_carry(struct guard *guard, const char *source, const char *destination,
                                  bool *may, struct subtx_error *err)
{
    *may = false;
    TRY(guard_look(guard, err));
    if (!guard || sensitive_secrecy(source) != sensitive_secrecy(destination) ||
        map_get(&guard->linked, bytes_of(source)) || is_exposed(guard, destination) ||
        sensitive_startup_file(source).size > 0 || sensitive_startup_file(destination).size > 0 ||
        folder_around(&guard->startup_files, source) ||
        folder_around(&guard->startup_files, destination))
        return SUBTX_OK;
    bool hidden = false;
    TRY(judge_secret(guard, source, &hidden, err));
    return hidden ? guard_hides_stored(guard, destination, may, err) : SUBTX_OK;
}

struct bytes guard_read_secret(struct arena *arena, const char *path)
{
    enum secrecy secrecy = sensitive_secrecy(path + 1);
    struct bytes contents = file_read(arena, secrecy == SECRET_NEVER ? NULL : path, 0);
    return contents.data && sensitive_holds_secret(secrecy, contents.data) ? contents
                                                                           : (struct bytes){0};
}
