/*
 * changes_in_scratch.c: finding what a command moved to where it would pass for scratch.
 *
 * Publishing the removal and discarding the arrival would leave the file nowhere. A move keeps the
 * modification time as well as the bytes, which tells it from a build's copy.
 */
#include "engine/workspace/changes/changes.h"

#include "engine/workspace/common/layer.h"
#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

/* The files that have one type, size and modification time. They are hashed only at need. */
struct lookalikes {
    struct list gone;
    struct list made;
    bool hashed;
    struct map missing; /* hash -> int64_t: how many more went than came */
};

struct search {
    struct changes *changes;
    struct arena arena;
    struct map by_looks;
    struct map *in_scratch;
};

static void search_release(struct search *search)
{
    arena_release(&search->arena);
}

static struct lookalikes *lookalikes_of(struct search *search, const struct item *item, bool create)
{
    const uint64_t looks[] = {item->mode & S_IFMT, item->size, (uint64_t)item->modified_ns};
    struct bytes key = {(const char *)looks, sizeof looks};
    return create ? map_ensure(&search->by_looks, &search->arena, key, sizeof(struct lookalikes))
                  : map_get(&search->by_looks, key);
}

static void note(struct search *search, const struct list *items, bool gone)
{
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->items[i];
        struct lookalikes *alike =
            S_ISREG(item->mode) || S_ISLNK(item->mode) ? lookalikes_of(search, item, gone) : NULL;
        if (alike)
            list_add(gone ? &alike->gone : &alike->made, &search->arena, item);
        note(search, &item->children, gone);
    }
}

/* What such a file replaces leaves the project too, as in `mv a.bak b.bak; mv a a.bak`. */
static void note_displaced(struct search *search)
{
    const struct changes *changes = search->changes;
    struct list displaced = {0};
    for (size_t i = 0; i < changes->made.count; i++) {
        const char *path = ((const struct item *)changes->made.items[i])->path;
        struct os_info real;
        if (!map_get(search->in_scratch, bytes_of(path)) ||
            draft_view_stat(changes->project.view, path, &real) < 0)
            continue;
        struct item *item = arena_alloc(&search->arena, sizeof *item);
        if (list_add(&displaced, &search->arena, item))
            *item = (struct item){path, real.mode, real.size, .modified_ns = real.modified_ns};
    }
    note(search, &displaced, true);
}

/* Files that cannot be read count as equal. Gives the new number that are missing. */
static int64_t tally(struct search *search, struct lookalikes *alike, const struct item *item,
                     bool gone)
{
    struct source source = gone ? search->changes->project : search->changes->upper;
    struct hash hash;
    if (source_hash(source, item->path, item->mode, &hash) < 0)
        hash = (struct hash){0};
    int64_t *missing =
        map_ensure(&alike->missing, &search->arena,
                   (struct bytes){(const char *)hash.bytes, HASH_BYTES}, sizeof *missing);
    if (!missing)
        return -1;
    *missing += gone ? 1 : -1;
    return *missing;
}

static bool is_missing_elsewhere(struct search *search, const struct item *item)
{
    struct lookalikes *alike = lookalikes_of(search, item, false);
    if (!alike)
        return false;
    for (size_t i = 0; !alike->hashed && i < alike->gone.count; i++)
        tally(search, alike, alike->gone.items[i], true);
    for (size_t i = 0; !alike->hashed && i < alike->made.count; i++)
        tally(search, alike, alike->made.items[i], false);
    alike->hashed = true;
    return tally(search, alike, item, false) >= 0;
}

/* Scratch may be of any depth or mode, so what cannot be reached stays scratch. */
static void look_in(struct search *search, int parent_fd, const char *path)
{
    struct changes *changes = search->changes;
    struct os_info info;
    if (!path || strlen(path) > SUBTX_PATH_MAX || scratch_is_declared(changes->rules, path) ||
        source_stat(changes->upper, parent_fd, path, &info) < 0)
        return;
    if (!S_ISDIR(info.mode)) {
        struct item item = {path, info.mode, info.size, .modified_ns = info.modified_ns};
        if (info.changed_ns >= changes->originals->since_ns && is_missing_elsewhere(search, &item))
            for (struct bytes at = bytes_of(path); at.size > 0; at = path_parent(at))
                map_put(search->in_scratch, &changes->arena, at, changes);
        return;
    }

    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int fd = os_open_directory(parent_fd, path_name(path));
    int rc = fd < 0 ? fd : source_list(changes->upper, path, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        look_in(search, fd,
                path_join(&arena, path, ((const struct os_entry *)entries.items[i])->name));
    search->arena.failed |= arena.failed || rc == -ENOMEM;
}

enum subtx_status changes_find_in_scratch(struct changes *changes, struct map *in_scratch,
                                          struct subtx_error *err)
{
    if (changes->gone.count == 0 || changes->scratch.count == 0)
        return SUBTX_OK;
    AUTO(search_release) struct search search = {changes, .in_scratch = in_scratch};
    note(&search, &changes->gone, true);
    note_displaced(&search);
    note(&search, &changes->made, false);
    for (size_t i = 0; i < changes->scratch.count; i++) {
        const char *path = changes->scratch.items[i];
        AUTO_CLOSE int parent_fd = layer_open_parent(changes->upper.fd, path);
        if (parent_fd < 0)
            return error_io(err, parent_fd, "look at", path);
        look_in(&search, parent_fd, path);
    }
    return search.arena.failed ? error_memory(err) : SUBTX_OK;
}
