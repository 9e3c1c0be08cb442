/* changes_pair.c: finding the moves among what a command removed and made. */
#include "engine/workspace/changes/changes.h"

#include "journal/base/path.h"

#include <string.h>

enum {
    CANDIDATES_TRIED = 64, /* of many equal files, so that pairing stays linear */
};

/* The removed things that have one digest. */
struct candidates {
    struct list items;
    size_t first_free;
};

struct pairing {
    struct changes *changes;
    struct map by_digest;
};

static struct bytes raw(const void *data, size_t size)
{
    return (struct bytes){data, size};
}

/* It stays unset for what cannot be read or was changed by somebody else, and for the folders
 * around that. */
static void digest(struct source source, struct item *item)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, raw(&item->mode, sizeof item->mode));
    struct hash content;
    bool known = S_ISDIR(item->mode);
    if ((S_ISREG(item->mode) || S_ISLNK(item->mode)) &&
        source_hash(source, item->path, item->mode, &content) == 0) {
        hasher_add(&hasher, raw(&content, sizeof content));
        known = true;
    }
    for (size_t i = 0; i < item->children.count; i++) {
        struct item *child = item->children.items[i];
        const char *name = path_name(child->path);
        digest(source, child);
        known &= hash_is_set(&child->digest);
        hasher_add(&hasher, raw(name, strlen(name) + 1));
        hasher_add(&hasher, raw(&child->digest, sizeof child->digest));
    }
    if (known && item->base == BASE_CURRENT)
        item->digest = hasher_finish(&hasher);
}

static void offer(struct pairing *pairing, struct item *item)
{
    struct arena *arena = &pairing->changes->arena;
    struct candidates *candidates = map_ensure(
        &pairing->by_digest, arena, raw(&item->digest, sizeof item->digest), sizeof *candidates);
    if (candidates && hash_is_set(&item->digest))
        list_add(&candidates->items, arena, item);
    for (size_t i = 0; i < item->children.count; i++)
        offer(pairing, item->children.items[i]);
}

static void mark_moved(struct item *item)
{
    item->moved = true;
    for (size_t i = 0; i < item->children.count; i++)
        mark_moved(item->children.items[i]);
}

static bool is_taken(const struct item *item)
{
    return item->moved || item->part_moved;
}

/* Of equal things, one that keeps its name is the likeliest. */
static struct item *choose(const struct pairing *pairing, const struct item *made)
{
    struct candidates *candidates =
        map_get(&pairing->by_digest, raw(&made->digest, sizeof made->digest));
    if (!candidates)
        return NULL;
    const struct list *items = &candidates->items;
    while (candidates->first_free < items->count && is_taken(items->items[candidates->first_free]))
        candidates->first_free++;
    struct item *chosen = NULL;
    size_t end = candidates->first_free + CANDIDATES_TRIED;
    for (size_t i = candidates->first_free; i < items->count && i < end; i++) {
        struct item *gone = items->items[i];
        bool same_name = strcmp(path_name(gone->path), path_name(made->path)) == 0;
        struct subtx_error refusal;
        if (is_taken(gone) || (chosen && !same_name) ||
            transaction_check_move(pairing->changes->transaction, gone->path, made->path,
                                   &refusal) != SUBTX_OK)
            continue;
        if (same_name)
            return gone;
        chosen = gone;
    }
    return chosen;
}

static void pair(const struct pairing *pairing, const struct list *items, bool folders)
{
    for (size_t i = 0; i < items->count; i++) {
        struct item *made = items->items[i];
        if (made->replaces || made->moved_from)
            continue;
        struct item *gone = S_ISDIR(made->mode) == folders ? choose(pairing, made) : NULL;
        if (!gone) {
            pair(pairing, &made->children, folders);
            continue;
        }
        made->moved_from = gone;
        mark_moved(gone);
        for (struct item *above = gone->parent; above; above = above->parent)
            above->part_moved = true;
    }
}

enum subtx_status changes_pair(struct changes *changes, struct subtx_error *err)
{
    bool any_new = false;
    for (size_t i = 0; changes->gone.count > 0 && i < changes->made.count; i++) {
        struct item *made = changes->made.items[i];
        if (!made->replaces)
            digest(changes->upper, made);
        any_new |= !made->replaces;
    }
    struct pairing pairing = {.changes = changes};
    for (size_t i = 0; any_new && i < changes->gone.count; i++) {
        digest(changes->project, changes->gone.items[i]);
        offer(&pairing, changes->gone.items[i]);
    }
    /* Whole folders first, before a single file can take one apart. */
    pair(&pairing, &changes->made, true);
    pair(&pairing, &changes->made, false);
    return changes->arena.failed ? error_memory(err) : SUBTX_OK;
}
