/* Keeping the versions of whole paths for a recording, and comparing them with the tree. */
#include "journal/base/map.h"
#include "journal/history/recording.h"
#include "journal/store/journal.h"

#include <errno.h>

static enum subtx_status keep_one(struct recording *recording, const char *path, struct list *kept,
                                  const struct version **version, struct subtx_error *err)
{
    struct arena *arena = recording_arena(recording);
    struct kept_version *one = arena_alloc(arena, sizeof *one);
    if (!one || !path)
        return error_memory(err);
    one->path = path;
    *version = &one->version;
    TRY(recording_observe(recording, path, &one->version, err));
    return list_add(kept, arena, one) ? SUBTX_OK : error_memory(err);
}

/* Adds all that is under a folder, apart from what `known` has. */
static enum subtx_status keep_inside(struct recording *recording, const char *folder,
                                     const struct map *known, struct list *kept,
                                     struct subtx_error *err)
{
    struct arena *arena = recording_arena(recording);
    struct list entries = {0};
    int rc = path_in_git(folder)
                 ? 0
                 : tree_list(&recording_journal(recording)->tree, folder, arena, &entries);
    if (rc < 0 && !os_is_missing(rc) && rc != -EACCES)
        return error_io(err, rc, "list", folder);
    for (size_t i = 0; i < entries.count; i++) {
        const char *path = NULL;
        const struct version *version = NULL;
        TRY(path_join_bounded(arena, folder, ((const struct os_entry *)entries.items[i])->name,
                              &path, err));
        if (map_get(known, bytes_of(path)))
            continue;
        TRY(keep_one(recording, path, kept, &version, err));
        if (version->state.kind == KIND_DIRECTORY)
            TRY(keep_inside(recording, path, known, kept, err));
    }
    return SUBTX_OK;
}

enum subtx_status recording_keep(struct recording *recording, const char *path, struct list *kept,
                                 struct subtx_error *err)
{
    if (!*path)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the whole project cannot be kept");
    struct arena *arena = recording_arena(recording);
    const struct version *version = NULL;
    TRY(keep_one(recording, arena_text(arena, path), kept, &version, err));
    if (version->state.kind == KIND_DIRECTORY)
        return keep_inside(recording, path, &(struct map){0}, kept, err);
    for (struct bytes above = path_parent(bytes_of(path));
         above.size > 0 && version->state.kind == KIND_ABSENT; above = path_parent(above)) {
        TRY(keep_one(recording, arena_bytes(arena, above), kept, &version, err));
        kept->count -= version->state.kind != KIND_ABSENT;
    }
    return SUBTX_OK;
}

struct comparing {
    struct recording *recording;
    struct arena *arena;
    struct map kept;    /* by path; the first counts */
    struct map holders; /* the folders above them */
    struct map filled;  /* the folders above the changes */
    struct list *changes;
};

static void mark_above(struct map *folders, struct arena *arena, const char *path)
{
    for (struct bytes above = bytes_of(path); (above = path_parent(above)).size > 0;)
        map_put(folders, arena, above, path);
}

static void add_change(struct comparing *comparing, const struct version *before,
                       const struct kept_version *now)
{
    if (state_equal(&before->state, &now->version.state))
        return;
    struct recorded_change *change = arena_alloc(comparing->arena, sizeof *change);
    if (list_add(comparing->changes, comparing->arena, change))
        *change = (struct recorded_change){now->path, *before, now->version};
    mark_above(&comparing->filled, comparing->arena, now->path);
}

/* A missing folder above a path. Others may make and fill it too, so it counts only for that path.
 */
static bool is_on_the_way(const struct comparing *comparing, const struct kept_version *kept)
{
    return kept->version.state.kind == KIND_ABSENT &&
           map_get(&comparing->holders, bytes_of(kept->path));
}

static enum subtx_status compare(struct comparing *comparing, const struct kept_version *kept,
                                 struct subtx_error *err)
{
    struct list found = {0};
    const struct version *now = NULL;
    TRY(keep_one(comparing->recording, arena_text(comparing->arena, kept->path), &found, &now,
                 err));
    if (now->state.kind == KIND_DIRECTORY && !is_on_the_way(comparing, kept))
        TRY(keep_inside(comparing->recording, kept->path, &comparing->kept, &found, err));
    for (size_t i = 0; i < found.count; i++)
        add_change(comparing, i == 0 ? &kept->version : &version_absent, found.items[i]);
    return SUBTX_OK;
}

enum subtx_status recording_compare(struct recording *recording, const struct list *kept,
                                    struct list *changes, struct subtx_error *err)
{
    struct arena *arena = recording_arena(recording);
    struct comparing comparing = {recording, arena, .changes = changes};
    struct list distinct = {0};
    for (size_t i = 0; i < kept->count; i++) {
        const struct kept_version *one = kept->items[i];
        if (map_get(&comparing.kept, bytes_of(one->path)))
            continue;
        map_put(&comparing.kept, arena, bytes_of(one->path), one);
        mark_above(&comparing.holders, arena, one->path);
        list_add(&distinct, arena, one);
    }
    for (size_t i = 0; i < distinct.count; i++)
        if (!is_on_the_way(&comparing, distinct.items[i]))
            TRY(compare(&comparing, distinct.items[i], err));
    for (size_t i = 0; i < distinct.count; i++) {
        const struct kept_version *one = distinct.items[i];
        if (is_on_the_way(&comparing, one) && map_get(&comparing.filled, bytes_of(one->path)))
            TRY(compare(&comparing, one, err));
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
