#include "journal/plan/choice.h"

#include "journal/base/path.h"

#include <string.h>

enum {
    NAMED_AT_MOST = 8,
};

struct mark {
    bool chosen;
    bool by_new_name; /* and not by its old one, so it has to get to that very path */
    bool covers;      /* a moved folder that was named itself */
};

struct chooser {
    const struct things *things;
    struct arena *arena;
    bool by_paths;
    struct share *shares;
    struct mark *marks;
    struct list missing;       /* the paths of what is needed, and cannot go along */
    const struct thing *needy; /* the first that needed one of them */
    bool grew;
};

bool choice_covers(const char *path, const char *name)
{
    struct path_composed rooms[2];
    return name && path_within(path_compose(name, &rooms[0]), path_compose(path, &rooms[1]));
}

enum subtx_status choice_refuse_path(const char *path, struct subtx_error *err)
{
    return error_path(err, SUBTX_INVALID, "not_in_work", path, "that work changes nothing at %s",
                      path[0] ? path : "all");
}

static bool is_within(const struct thing *thing, enum side side, const char *path)
{
    return choice_covers(path, thing->paths[side]);
}

static bool is_named(const struct thing *thing, const char *path)
{
    return is_within(thing, SIDE_BEFORE, path) || is_within(thing, SIDE_AFTER, path);
}

static bool is_carried(const struct thing *thing)
{
    return thing->paths[SIDE_BEFORE] && thing->paths[SIDE_AFTER] &&
           strcmp(thing->paths[SIDE_BEFORE], thing->paths[SIDE_AFTER]) != 0;
}

bool choice_touches(const struct things *things, struct subtx_list paths)
{
    for (size_t i = 0; i < things->all.count; i++) {
        const struct thing *thing = things->all.items[i];
        for (size_t j = 0; j < paths.count; j++)
            if (is_named(thing, paths.items[j]) && (thing_is_item(thing) || is_carried(thing)))
                return true;
    }
    return false;
}

static void take(struct chooser *chooser, const struct thing *thing)
{
    chooser->shares[thing->index] = (struct share){.placed = true, .changed = true};
    chooser->marks[thing->index].chosen = true;
}

static enum subtx_status choose_path(struct chooser *chooser, const char *path,
                                     struct subtx_error *err)
{
    const struct things *things = chooser->things;
    bool any = false;
    for (size_t i = 0; i < things->items.count; i++) {
        const struct thing *thing = things->items.items[i];
        struct mark *mark = &chooser->marks[thing->index];
        if (!is_named(thing, path))
            continue;
        any = true;
        take(chooser, thing);
        mark->by_new_name |= !is_within(thing, SIDE_BEFORE, path);
        mark->covers |= thing_is_moved(thing) && (choice_covers(thing->paths[SIDE_BEFORE], path) ||
                                                  choice_covers(thing->paths[SIDE_AFTER], path));
    }
    if (any)
        return SUBTX_OK;
    /* The only change to something that was carried along is the move of its folder. */
    for (size_t i = 0; i < things->all.count; i++) {
        const struct thing *thing = things->all.items[i];
        if (is_carried(thing) && is_named(thing, path)) {
            any = chooser->marks[i].by_new_name = true;
            take(chooser, thing);
        }
    }
    return any ? SUBTX_OK : choice_refuse_path(path, err);
}

static bool is_covered(const struct chooser *chooser, const struct thing *thing)
{
    for (enum side side = SIDE_BEFORE; side < SIDES; side++)
        for (const struct thing *at = thing; (at = at->spots[side].folder);)
            if (chooser->marks[at->index].covers)
                return true;
    return false;
}

static enum subtx_status choose_paths(struct chooser *chooser, struct subtx_list paths,
                                      struct subtx_error *err)
{
    const struct list *items = &chooser->things->items;
    for (size_t i = 0; i < paths.count; i++)
        TRY(choose_path(chooser, paths.items[i], err));
    for (size_t i = 0; i < items->count; i++)
        if (paths.count == 0 || is_covered(chooser, items->items[i]))
            take(chooser, items->items[i]);
    return SUBTX_OK;
}

/* For a file that stays a file. */
static enum subtx_status choose_version(struct chooser *chooser, const struct thing *thing,
                                        const struct pick *pick, struct subtx_error *err)
{
    const struct state *before = &thing->versions[SIDE_BEFORE].state;
    const struct state *after = &thing->versions[SIDE_AFTER].state;
    bool keeps_mode = pick->without_mode && thing_changes_mode(thing);
    struct state between = keeps_mode ? *before : *after;
    between.size = (pick->without_edit ? before : after)->size;
    between.content = (pick->without_edit ? before : after)->content;
    if (pick->has_content && !pick->without_edit) {
        between.size = pick->content.size;
        between.content = hash_of(pick->content);
    }
    struct share *share = &chooser->shares[thing->index];
    share->changed = !keeps_mode && state_same_content(&between, after);
    if (share->changed || (state_same_content(&between, before) &&
                           state_real_mode(&between) == state_real_mode(before)))
        return SUBTX_OK;

    struct version *version = arena_alloc(chooser->arena, sizeof *version);
    if (!version)
        return error_memory(err);
    version->state = between;
    share->between = version;
    share->content = pick->has_content && !pick->without_edit ? &pick->content : NULL;
    return SUBTX_OK;
}

static enum subtx_status choose_pick(struct chooser *chooser, const struct pick *pick,
                                     struct subtx_error *err)
{
    const struct list *items = &chooser->things->items;
    const struct thing *thing = pick->item < items->count ? items->items[pick->item] : NULL;
    bool is_file = thing && thing->versions[SIDE_BEFORE].state.kind == KIND_FILE &&
                   thing->versions[SIDE_AFTER].state.kind == KIND_FILE;
    if (!thing || chooser->marks[thing->index].chosen ||
        (pick->has_content && !(is_file && thing_is_edited(thing))))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "item %zu is picked twice, or is not in the work as it is picked",
                         pick->item);
    take(chooser, thing);
    struct share *share = &chooser->shares[thing->index];
    share->placed = !(thing_is_moved(thing) && pick->without_move);
    if (is_file)
        return choose_version(chooser, thing, pick, err);
    share->changed = thing->is_folder ? !(pick->without_mode && thing_changes_mode(thing))
                                      : !(pick->without_edit && thing_is_edited(thing));
    if (thing_is_made(thing) || thing_is_deleted(thing))
        share->placed = share->changed;
    return SUBTX_OK;
}

static bool is_placed(const struct chooser *chooser, const struct thing *thing)
{
    return chooser->shares[thing->index].placed;
}

static bool holds_only_chosen(const struct chooser *chooser, const struct thing *folder)
{
    const struct list *inside = &folder->inside[SIDE_BEFORE];
    for (size_t i = 0; i < inside->count; i++) {
        const struct thing *thing = inside->items[i];
        if (!chooser->marks[thing->index].chosen &&
            (thing->inside[SIDE_BEFORE].count == 0 || !holds_only_chosen(chooser, thing)))
            return false;
    }
    return true;
}

static void place(struct chooser *chooser, const struct thing *thing)
{
    struct share *share = &chooser->shares[thing->index];
    share->changed |= !thing_is_moved(thing);
    share->placed = chooser->grew = true;
}

/* Places it either way, so that one refusal names all that is missing. */
static void need(struct chooser *chooser, const struct thing *needy, const struct thing *thing,
                 bool may_go_along)
{
    if (is_placed(chooser, thing))
        return;
    place(chooser, thing);
    if (may_go_along || !thing_is_item(thing))
        return;
    list_add(&chooser->missing, chooser->arena, thing_path(thing));
    if (!chooser->needy)
        chooser->needy = needy;
}

static bool was_inside(const struct thing *thing, const struct thing *folder)
{
    while (thing && thing != folder)
        thing = thing->spots[SIDE_BEFORE].folder;
    return thing != NULL;
}

/* A folder cannot go into one that is still inside it. */
static void need_way_out(struct chooser *chooser, const struct thing *thing)
{
    const struct thing *behind = NULL;
    const struct thing *at = thing->spots[SIDE_AFTER].folder;
    for (size_t left = chooser->things->all.count; at && at != thing && left > 0; left--) {
        if (!behind && thing_is_moved(at) && !is_placed(chooser, at))
            behind = at;
        at = at->spots[is_placed(chooser, at) ? SIDE_AFTER : SIDE_BEFORE].folder;
    }
    if (at == thing && behind)
        need(chooser, thing, behind, false);
}

static void add_needs(struct chooser *chooser, const struct thing *thing)
{
    struct spot spot = thing->spots[SIDE_AFTER];
    const struct mark *mark = &chooser->marks[thing->index];
    const struct thing *in_the_way = spots_get(&chooser->things->occupied, spot);
    if (spot.folder && thing_is_made(spot.folder))
        need(chooser, thing, spot.folder, true);
    if (in_the_way && in_the_way != thing)
        need(chooser, thing, in_the_way, chooser->by_paths && thing_is_deleted(in_the_way));
    for (size_t i = 0; thing_is_deleted(thing) && i < thing->inside[SIDE_BEFORE].count; i++)
        need(chooser, thing, thing->inside[SIDE_BEFORE].items[i], false);
    if (thing->is_folder && thing_is_moved(thing))
        need_way_out(chooser, thing);
    for (const struct thing *at = spot.folder; chooser->by_paths && mark->chosen && at;
         at = at->spots[SIDE_AFTER].folder)
        if (thing_is_moved(at) && (mark->by_new_name || !was_inside(thing, at)))
            need(chooser, thing, at, holds_only_chosen(chooser, at));
}

static bool is_emptied(const struct chooser *chooser, const struct thing *folder)
{
    const struct list *inside = &folder->inside[SIDE_BEFORE];
    for (size_t i = 0; i < inside->count; i++)
        if (!is_placed(chooser, inside->items[i]))
            return false;
    return inside->count > 0;
}

static void complete(struct chooser *chooser)
{
    const struct list *all = &chooser->things->all;
    do {
        chooser->grew = false;
        for (size_t i = all->count; i-- > 0;) {
            const struct thing *thing = all->items[i];
            if (is_placed(chooser, thing))
                add_needs(chooser, thing);
            else if (thing_is_deleted(thing) && is_emptied(chooser, thing))
                place(chooser, thing);
        }
    } while (chooser->grew);
}

static enum subtx_status refuse_missing(struct chooser *chooser, struct subtx_error *err)
{
    struct list *missing = &chooser->missing;
    AUTO(buffer_release) struct buffer names = {0};
    list_sort_unique(missing);
    for (size_t i = 0; i < missing->count && i < NAMED_AT_MOST; i++)
        buffer_printf(&names, "%s%.150s", i > 0 ? ", " : "", (const char *)missing->items[i]);
    if (missing->count > NAMED_AT_MOST)
        buffer_printf(&names, " and %zu more", missing->count - NAMED_AT_MOST);
    const char *path = thing_path(chooser->needy);
    return error_path(err, SUBTX_INVALID, "inseparable", path,
                      "the change to %.300s cannot be had without the change to %s; choose %s too",
                      path, buffer_text(&names), missing->count > 1 ? "those" : "that");
}

enum subtx_status choice_check_digest(const struct things *things, const struct hash *digest,
                                      struct subtx_error *err)
{
    if (hash_equal(digest, &things->digest))
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "work_changed",
                     "the work has changed since it was looked at; look at it again");
}

enum subtx_status choice_make(const struct things *things, const struct selection *selection,
                              struct arena *arena, const struct share **shares,
                              struct subtx_error *err)
{
    struct chooser chooser = {things, arena, .by_paths = selection->pick_count == 0};
    chooser.shares = arena_alloc(arena, things->all.count * sizeof *chooser.shares);
    chooser.marks = arena_alloc(arena, things->all.count * sizeof *chooser.marks);
    if (!chooser.shares || !chooser.marks)
        return error_memory(err);
    if (!chooser.by_paths || hash_is_set(&selection->digest))
        TRY(choice_check_digest(things, &selection->digest, err));
    if (chooser.by_paths)
        TRY(choose_paths(&chooser, selection->paths, err));
    for (size_t i = 0; i < selection->pick_count; i++)
        TRY(choose_pick(&chooser, &selection->picks[i], err));
    complete(&chooser);
    if (arena->failed)
        return error_memory(err);
    if (chooser.needy)
        return refuse_missing(&chooser, err);
    *shares = chooser.shares;
    return SUBTX_OK;
}
