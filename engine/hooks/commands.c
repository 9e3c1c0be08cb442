#include "engine/hooks/commands.h"

#include "engine/hooks/places.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"

#include <ctype.h>
#include <string.h>

enum {
    CLOCK_SLACK_MS = 2000, /* some file systems keep times no finer */
};

void comparison_release(struct comparison *comparison)
{
    baseline_close(comparison->baseline);
}

static bool is_told(const struct pending *call)
{
    return call->end == END_DONE || call->end == END_FAILED;
}

static bool takes_changes(const struct pending *call)
{
    return call->is_command && (call->state != CALL_LAPSED || is_told(call));
}

enum subtx_status commands_may_have_changed(struct watch *watch, const char *path, bool *may,
                                            struct subtx_error *err)
{
    const struct pending *oldest = NULL;
    for (size_t i = 0; !oldest && i < watch->calls.count; i++)
        oldest = takes_changes(watch->calls.items[i]) ? watch->calls.items[i] : NULL;
    if (!oldest)
        return SUBTX_OK;
    const struct kept_version *known =
        map_get(&watch->known_by_path, bytes_of(path + strlen(watch->root) + 1));
    if (known) {
        struct list changes = {0};
        TRY(watch_compare(watch, known, &changes, err));
        *may |= changes.count > 0;
        return SUBTX_OK;
    }
    /* If it was removed, that shows in the nearest folder that is left. */
    struct os_info info = {0};
    while (path && *path && os_stat(AT_FDCWD, path, &info) < 0)
        path = arena_bytes(&watch->arena, path_parent(bytes_of(path)));
    *may |= info.changed_ns / 1000000 + CLOCK_SLACK_MS >= oldest->started_ms;
    return path ? SUBTX_OK : error_memory(err);
}

enum subtx_status commands_look(struct watch *watch, struct comparison *comparison,
                                struct subtx_error *err)
{
    enum subtx_status status =
        baseline_update(watch->journal, watch->recording, &comparison->baseline, err);
    if (status == SUBTX_LIMIT) {
        comparison->gap =
            arena_format(&watch->arena, "its commands were not recorded: %s", err->message);
        return SUBTX_OK;
    }
    TRY(status);
    if (baseline_is_new(comparison->baseline))
        comparison->gap = "a command was not recorded, as the project's earlier state was lost";
    comparison->known = watch->known;
    comparison->known_by_path = watch->known_by_path;
    watch->is_changed |= watch->known.count > 0;
    watch->known = (struct list){0};
    watch->known_by_path = (struct map){0};
    return SUBTX_OK;
}

/* Whose change it is */

static bool mentions(const char *command, struct bytes name)
{
    const char *end = command + strlen(command);
    for (const char *at = command; (at = memmem(at, (size_t)(end - at), name.data, name.size));
         at++)
        if ((at == command || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[name.size]))
            return true;
    return false;
}

static size_t likelihood(const struct pending *call, const char *path)
{
    size_t named = 0; /* how deep the deepest component that it mentions is */
    struct bytes rest = bytes_of(path);
    for (size_t depth = 1; rest.size > 0; depth++)
        named = mentions(call->summary, bytes_take_until(&rest, '/')) ? depth : named;
    return named * 4 + (call->state == CALL_OPEN ? 2U : 0U) + (is_told(call) ? 1U : 0U);
}

struct sharing {
    struct watch *watch;
    const struct comparison *comparison;
    struct list *shares; /* of struct recorded_change, one for each call */
    struct map busy;     /* the paths of subtx's unfinished work */
    struct map projects; /* of the folders that were asked about */
    bool has_unowned;
};

/* The index of a call, or their count for nobody. `changed_ns` is 0 if it is unknown. */
static size_t find_owner(struct sharing *sharing, const char *path, int64_t changed_ns)
{
    const struct list *calls = &sharing->watch->calls;
    size_t owner = calls->count;
    size_t best = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct pending *call = calls->items[i];
        bool is_late = changed_ns / 1000000 > call->started_ms + CALL_OPEN_MS && !is_told(call);
        if (takes_changes(call) && !is_late && likelihood(call, path) >= best) {
            best = likelihood(call, path);
            owner = i;
        }
    }
    sharing->has_unowned |= owner == calls->count;
    return owner;
}

/* A file tool may write NAME.tmp.PID.HEX or NAME.UUID.tmp, and then rename that. */
static bool is_tools_temporary(const struct watch *watch, const char *path)
{
    for (size_t i = 0; strstr(path, ".tmp") && i < watch->calls.count; i++) {
        const struct pending *call = watch->calls.items[i];
        for (size_t j = 0; call->state == CALL_OPEN && j < call->files.count; j++) {
            const char *target = ((const struct pending_file *)call->files.items[j])->path;
            if (text_starts_with(path, target) && path[strlen(target)] == '.')
                return true;
        }
    }
    return false;
}

/* While a command runs, Codex's sandbox makes these folders, empty, to mount over them. */
static bool is_mount_point(const struct sharing *sharing, const struct baseline_change *found)
{
    const char *path = found->path;
    if (strcmp(path, ".agents") != 0 && strcmp(path, ".aws") != 0 && strcmp(path, ".codex") != 0)
        return false;
    const struct list *changes = baseline_changes(sharing->comparison->baseline);
    for (size_t i = 0; i < changes->count; i++) {
        const char *other = ((const struct baseline_change *)changes->items[i])->path;
        if (text_starts_with(other, path) && other[strlen(path)] == '/')
            return false;
    }
    return (found->before == KIND_ABSENT && found->after == KIND_DIRECTORY) ||
           (found->before == KIND_DIRECTORY && found->after == KIND_ABSENT);
}

static bool is_others(const struct sharing *sharing, const char *path)
{
    return map_get(&sharing->watch->known_by_path, bytes_of(path)) ||
           map_get(&sharing->busy, bytes_of(path));
}

/* Whether it went with a folder that subtx moved or removed. */
static bool has_lost_folder(const struct sharing *sharing, const char *path)
{
    for (struct bytes above = bytes_of(path); (above = path_parent(above)).size > 0;) {
        const struct kept_version *known = map_get(&sharing->watch->known_by_path, above);
        known = known ? known : map_get(&sharing->comparison->known_by_path, above);
        if (known && known->version.state.kind != KIND_DIRECTORY)
            return true;
    }
    return false;
}

/* A worktree inside the project is another, where its own calls are recorded. */
static bool is_in_worktree(struct sharing *sharing, const char *path)
{
    struct arena *arena = &sharing->watch->arena;
    const char *root = sharing->watch->root;
    struct bytes folder = path_parent(bytes_of(path));
    const char *project = map_get(&sharing->projects, folder);
    if (!project) {
        const char *whole = arena_format(arena, "%s/%s", root, path);
        project = whole ? places_project_of_file(arena, whole, root) : NULL;
        project = project ? project : root;
        map_put(&sharing->projects, arena, folder, project);
    }
    return strcmp(project, root) != 0;
}

static enum subtx_status find_busy(struct sharing *sharing, struct subtx_error *err)
{
    struct arena *arena = &sharing->watch->arena;
    struct list active = {0};
    struct list paths = {0};
    TRY(journal_active(sharing->watch->journal, arena, &active, err));
    for (size_t i = 0; i < active.count; i++) {
        const struct active_transaction *transaction = active.items[i];
        if (transaction->has_published)
            watch_list_paths(transaction->report, arena, &paths);
    }
    for (size_t i = 0; i < paths.count; i++)
        map_put(&sharing->busy, arena, bytes_of(paths.items[i]), paths.items[i]);
    return SUBTX_OK;
}

static enum subtx_status share_found(struct sharing *sharing, const struct baseline_change *found,
                                     struct subtx_error *err)
{
    struct watch *watch = sharing->watch;
    if (is_others(sharing, found->path) ||
        map_get(&sharing->comparison->known_by_path, bytes_of(found->path)) ||
        is_tools_temporary(watch, found->path) || is_mount_point(sharing, found) ||
        is_in_worktree(sharing, found->path) ||
        (found->after == KIND_ABSENT && has_lost_folder(sharing, found->path)))
        return SUBTX_OK;
    size_t owner = find_owner(sharing, found->path, found->changed_ns);
    if (owner == watch->calls.count)
        return SUBTX_OK;
    const struct pending *call = watch->calls.items[owner];
    const char *gap = NULL;
    struct recorded_change *change = arena_alloc(&watch->arena, sizeof *change);
    if (!change)
        return error_memory(err);
    TRY(baseline_import(sharing->comparison->baseline, found, change, &gap, err));
    if (gap)
        return recording_note_gap(watch->recording, &call->work, gap, err);
    list_add(&sharing->shares[owner], &watch->arena, change);
    return SUBTX_OK;
}

/* The baseline would miss a command that puts back what a file tool had changed. */
static enum subtx_status share_known(struct sharing *sharing, const struct kept_version *known,
                                     struct subtx_error *err)
{
    struct watch *watch = sharing->watch;
    struct list changes = {0};
    if (!is_others(sharing, known->path))
        TRY(watch_compare(watch, known, &changes, err));
    if (changes.count == 0)
        return SUBTX_OK;
    struct os_info info;
    bool exists = os_stat(journal_root_fd(watch->journal), known->path, &info) == 0;
    size_t owner = find_owner(sharing, known->path, exists ? info.changed_ns : 0);
    if (owner < watch->calls.count)
        list_add_all(&sharing->shares[owner], &watch->arena, changes);
    return SUBTX_OK;
}

enum subtx_status commands_share_out(struct watch *watch, const struct comparison *comparison,
                                     struct subtx_error *err)
{
    if (!watch_has_command(watch))
        return SUBTX_OK;
    struct sharing sharing = {
        watch, comparison,
        .shares = arena_alloc(&watch->arena, watch->calls.count * sizeof *sharing.shares)};
    if (!sharing.shares)
        return error_memory(err);
    if (comparison->baseline) {
        const struct list *found = baseline_changes(comparison->baseline);
        TRY(find_busy(&sharing, err));
        TRY(watch_allow_for_subtx(watch, err)); /* what has landed during the look */
        for (size_t i = 0; i < found->count; i++)
            TRY(share_found(&sharing, found->items[i], err));
        for (size_t i = 0; i < comparison->known.count; i++)
            TRY(share_known(&sharing, comparison->known.items[i], err));
    }
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        TRY(watch_adopt(watch, call, &sharing.shares[i], EVIDENCE_INFERRED, err));
        if (comparison->gap && takes_changes(call))
            TRY(recording_note_gap(watch->recording, &call->work, comparison->gap, err));
        if (call->is_command && sharing.has_unowned && !call->has_missed)
            call->has_missed = call->is_changed = true;
    }
    return SUBTX_OK;
}
