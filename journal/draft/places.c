#include "journal/draft/places.h"

#include "journal/base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

void draft_view_clear(struct draft_view *view)
{
    arena_release(&view->arena);
    *view = (struct draft_view){.tree = view->tree, .blobs = view->blobs};
}

struct spelling_key {
    const struct node *folder;
    char name[3 * NAME_MAX + 1];
};

static struct bytes spelling_key(struct spelling_key *key, const struct node *folder,
                                 const char *name)
{
    struct path_composed room;
    key->folder = folder;
    snprintf(key->name, sizeof key->name, "%s", path_compose(name, &room));
    return (struct bytes){(const char *)key,
                          offsetof(struct spelling_key, name) + strlen(key->name)};
}

const char *draft_view_spelling(const struct draft_view *view, const struct draft_place *place,
                                const char *name)
{
    struct spelling_key key;
    return place ? map_get(&view->spellings, spelling_key(&key, &place->node, name)) : NULL;
}

static struct draft_place *reach(struct draft_view *view, const char *path)
{
    view->places.arena = &view->arena;
    view->places.node_size = sizeof(struct draft_place);
    struct draft_place *place = trie_reach(&view->places, bytes_of(path));
    struct spelling_key key;
    if (place && !bytes_are_ascii(bytes_of(place->node.name)))
        map_put(&view->spellings, &view->arena,
                spelling_key(&key, place->node.parent, place->node.name), place->node.name);
    return place;
}

/* One write can stand for two only if nothing became of the folders above in between. */
static struct step *earlier_write(const struct draft_place *place)
{
    struct step *last = place->last_write;
    for (const struct node *at = &place->node; last && at; at = at->parent)
        if (((const struct draft_place *)at)->restructured > last->index)
            return NULL;
    return last;
}

bool draft_view_apply(struct draft_view *view, struct step *step)
{
    struct draft_place *place = reach(view, step->path);
    if (!place)
        return false;
    bool structural = step_is_structural(step);
    step->earlier = structural ? NULL : earlier_write(place);
    place->last_write = structural ? NULL : step;
    if (structural)
        place->restructured = step->index + 1;
    if (!step->destination) {
        place->version = &step->after;
        place->modified_ns = step->modified_ns;
        return !view->arena.failed;
    }

    struct draft_place *target = reach(view, step->destination);
    struct draft_place *vacated =
        target ? trie_move(&view->places, &place->node, &target->node) : NULL;
    if (!vacated)
        return false;
    place->moved = true;
    vacated->version = &version_absent;
    return !view->arena.failed;
}

int draft_view_locate(const struct draft_view *view, const char *path, struct location *location)
{
    const struct draft_place *place = (const struct draft_place *)view->places.root;
    location->place = NULL;
    location->version = NULL;
    location->real = path;
    if (!place)
        return 0;

    struct bytes rest = bytes_of(path);
    while (rest.size > 0) {
        enum kind kind = place->version ? place->version->state.kind : KIND_DIRECTORY;
        if (kind != KIND_DIRECTORY)
            return kind == KIND_ABSENT ? -ENOENT : -ENOTDIR;
        struct bytes after = rest;
        const struct draft_place *child =
            trie_child(&view->places, &place->node, bytes_take_until(&after, '/'));
        if (!child)
            break;
        place = child;
        rest = after;
    }
    const char *origin = location->real = place->node.origin;
    if (rest.size == 0) {
        location->place = place;
        location->version = place->version;
    } else if (origin) {
        int size = snprintf(location->room, sizeof location->room, "%s%s%s", origin,
                            *origin ? "/" : "", rest.data);
        if (size > SUBTX_PATH_MAX)
            return -ENAMETOOLONG;
        location->real = location->room;
    }
    return 0;
}

bool draft_view_is_untouched(const struct draft_view *view, struct bytes path)
{
    const struct draft_place *place = (const struct draft_place *)view->places.root;
    while (place && !place->version && !place->moved && path.size > 0)
        place = trie_child(&view->places, &place->node, bytes_take_until(&path, '/'));
    return !place || (!place->version && !place->moved);
}

static void add_changes(const struct draft_view *view, const struct node *folder, const char *path,
                        struct arena *arena, struct list *paths)
{
    for (size_t i = 0; i < folder->names.count && !arena->failed; i++) {
        const char *name = folder->names.items[i];
        const struct draft_place *place = trie_child(&view->places, folder, bytes_of(name));
        const char *inside = path_join(arena, path, name);
        if (place->version || place->moved)
            list_add(paths, arena, inside);
        if (inside && (!place->version || place->version->state.kind == KIND_DIRECTORY))
            add_changes(view, &place->node, inside, arena, paths);
    }
}

void draft_view_changes(const struct draft_view *view, struct arena *arena, struct list *paths)
{
    if (view->places.root)
        add_changes(view, view->places.root, "", arena, paths);
}
