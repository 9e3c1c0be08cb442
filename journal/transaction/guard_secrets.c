/* Which of the project's files the guard takes for secret. */
#include "journal/transaction/guard.h"

#include "journal/base/path.h"
#include "journal/base/sensitive.h"
#include "journal/model/step.h"
#include "journal/os/file.h"
#include "journal/transaction/guard_state.h"

#include <errno.h>
#include <string.h>

enum {
    HEAD_BYTES = 256 << 10, /* of a file, all that is searched for secrets */
};

static bool is_exposed(const struct guard *guard, const char *path)
{
    return guard_folder_around(&guard->exposed, path) || guard_is_named(guard, path, path);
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

/* `head` stays empty for a file that cannot be read. */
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

enum subtx_status guard_judge_secret(struct guard *guard, const char *path, bool *hidden,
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
    /* Its contents cannot clear it, and a command could `chmod +r` it. */
    if (info.owner == os_user() && !(info.mode & S_IRUSR)) {
        *hidden = !is_exposed(guard, link ? link : path);
        return SUBTX_OK;
    }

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
    TRY(guard_add_resolved(guard, &targets, link, FOLLOW_ALL, err));
    *target = targets.count > 0 ? targets.items[0] : NULL;
    if (*target &&
        (sensitive_is_example(path_name(*target)) || sensitive_secrecy(*target) != SECRET_NEVER))
        *target = NULL;
    /* A second link, with a weaker name or one that the scope has, must not expose it. */
    bool hidden = false;
    if (*target)
        TRY(guard_judge_secret(guard, *target, &hidden, err));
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
        TRY(guard_judge_secret(guard, path, &hidden, err));
    *hidden_path = hidden ? path : NULL;
    return SUBTX_OK;
}

enum subtx_status guard_judge_link(struct guard *guard, const char *path, bool *hidden,
                                   struct subtx_error *err)
{
    struct os_info info;
    const char *target = NULL;
    if (draft_view_stat(*guard->view, path, &info) == 0 && S_ISLNK(info.mode))
        TRY(judge_entry(guard, path, S_IFLNK, &target, err));
    *hidden = target != NULL;
    return SUBTX_OK;
}

/*
 * Of a folder that cannot be listed. A command can still open the names in one of mode 0711, and
 * can `chmod` one of the user's own.
 */
static bool may_be_entered(const struct guard *guard, const char *folder, struct arena *arena)
{
    struct view_entry entry = {0};
    if (draft_view_entry(*guard->view, folder, arena, &entry) < 0 || !entry.real ||
        entry.info.owner == os_user())
        return true;
    const char *inside = path_join(arena, entry.real, ".");
    return !inside || os_stat(guard->project.tree->fd, inside, &entry.info) != -EACCES;
}

enum subtx_status guard_search(struct guard *guard, const char *folder, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = draft_view_list(*guard->view, folder, &arena, &entries);
    if (rc == -EACCES && *folder) {
        if (!guard_folder_around(&guard->exposed, folder) && may_be_entered(guard, folder, &arena))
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
            TRY(guard_search(guard, path, err));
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
    TRY(guard_search(guard, "", err));
    list_sort_unique(&guard->found);
    for (size_t i = 0; i < guard->found.count; i++)
        list_add(paths, arena, guard->found.items[i]);
    return guard->arena.failed || arena->failed ? error_memory(err) : SUBTX_OK;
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
        guard_folder_around(&guard->startup_files, source) ||
        guard_folder_around(&guard->startup_files, destination))
        return SUBTX_OK;
    bool hidden = false;
    TRY(guard_judge_secret(guard, source, &hidden, err));
    return hidden ? guard_hides_stored(guard, destination, may, err) : SUBTX_OK;
}

struct bytes guard_read_secret(struct arena *arena, const char *path)
{
    enum secrecy secrecy = sensitive_secrecy(path + 1);
    struct bytes contents = file_read(arena, secrecy == SECRET_NEVER ? NULL : path, 0);
    return contents.data && sensitive_holds_secret(secrecy, contents.data) ? contents
                                                                           : (struct bytes){0};
}
