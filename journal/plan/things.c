#include "journal/plan/things.h"

#include "journal/base/path.h"
#include "journal/model/manifest.h"
#include "journal/store/blob.h"
#include "journal/store/schema.h"

#include <limits.h>
#include <string.h>

struct spot_key {
    const struct thing *folder;
    char name[NAME_MAX + 1];
};

static struct bytes spot_key(struct spot_key *key, struct spot spot)
{
    size_t size = strnlen(spot.name, sizeof key->name);
    key->folder = spot.folder;
    memcpy(key->name, spot.name, size);
    return (struct bytes){(const char *)key, offsetof(struct spot_key, name) + size};
}

struct thing *spots_get(const struct map *spots, struct spot spot)
{
    struct spot_key key;
    return spot.folder ? map_get(spots, spot_key(&key, spot)) : NULL;
}

void spots_put(struct map *spots, struct arena *arena, struct spot spot, const struct thing *thing)
{
    struct spot_key key;
    if (spot.folder)
        map_put(spots, arena, spot_key(&key, spot), thing);
}

bool spot_equal(struct spot a, struct spot b)
{
    return a.folder == b.folder && (!a.folder || strcmp(a.name, b.name) == 0);
}

uint32_t state_real_mode(const struct state *state)
{
    return state->mode & ~(state->metadata == METADATA_INHERITED ? os_umask() : 0);
}

bool thing_is_made(const struct thing *thing)
{
    return !thing->spots[SIDE_BEFORE].folder && thing->spots[SIDE_AFTER].folder;
}

bool thing_is_deleted(const struct thing *thing)
{
    return thing->spots[SIDE_BEFORE].folder && !thing->spots[SIDE_AFTER].folder;
}

static bool stays(const struct thing *thing)
{
    return thing->spots[SIDE_BEFORE].folder && thing->spots[SIDE_AFTER].folder;
}

bool thing_is_moved(const struct thing *thing)
{
    return stays(thing) && !spot_equal(thing->spots[SIDE_BEFORE], thing->spots[SIDE_AFTER]);
}

bool thing_is_edited(const struct thing *thing)
{
    return thing->writes.count > 0 && !state_same_content(&thing->versions[SIDE_BEFORE].state,
                                                          &thing->versions[SIDE_AFTER].state);
}

bool thing_changes_mode(const struct thing *thing)
{
    const struct state *before = &thing->versions[SIDE_BEFORE].state;
    const struct state *after = &thing->versions[SIDE_AFTER].state;
    return stays(thing) && before->kind == after->kind && before->kind != KIND_LINK &&
           state_real_mode(before) != state_real_mode(after);
}

bool thing_is_item(const struct thing *thing)
{
    if (stays(thing))
        return thing_is_moved(thing) || thing->writes.count > 0 || thing_changes_mode(thing);
    return (thing_is_made(thing) && thing->inside[SIDE_AFTER].count == 0) ||
           (thing_is_deleted(thing) && thing->inside[SIDE_BEFORE].count == 0);
}

const char *thing_path(const struct thing *thing)
{
    return thing->paths[thing->paths[SIDE_AFTER] ? SIDE_AFTER : SIDE_BEFORE];
}

/* Plays the steps. Until the end, a thing's second spot is where it is now, or last was. */
struct player {
    struct arena *arena;
    struct things *things;
    struct map spots;
};

static struct thing *add_thing(struct player *player, struct spot spot, enum kind kind, bool is_new)
{
    struct thing *thing = arena_alloc(player->arena, sizeof *thing);
    if (!list_add(&player->things->all, player->arena, thing))
        return NULL;
    thing->index = player->things->all.count - 1;
    thing->is_folder = kind == KIND_DIRECTORY;
    for (enum side side = is_new ? SIDE_AFTER : SIDE_BEFORE; side < SIDES; side++) {
        thing->spots[side] = spot;
        thing->versions[side].state.kind = kind;
    }
    spots_put(&player->spots, player->arena, spot, thing);
    return thing;
}

static bool is_gone(const struct thing *thing)
{
    return thing->versions[SIDE_AFTER].state.kind == KIND_ABSENT;
}

/* Somebody else has removed it, as a later step at its spot shows. */
static void displace(struct thing *thing)
{
    if (thing)
        thing->versions[SIDE_AFTER] = version_absent;
}

/* What is at a spot, where a step finds or makes something of that kind. */
static struct thing *meet(struct player *player, struct spot spot, enum kind kind, bool is_new)
{
    struct thing *thing = spots_get(&player->spots, spot);
    /* A folder that is removed and made again is the same one, so that its files are too. */
    if (thing && thing->is_folder == (kind == KIND_DIRECTORY) &&
        (thing->is_folder || !is_gone(thing))) {
        if (is_gone(thing))
            thing->versions[SIDE_AFTER].state.kind = kind;
        return thing;
    }
    displace(thing);
    return spot.folder ? add_thing(player, spot, kind, is_new) : NULL;
}

/* Nowhere once the arena has failed. */
static struct spot reach(struct player *player, struct thing *folder, const char *path)
{
    for (struct bytes rest = bytes_of(path); folder;) {
        struct spot spot = {folder, arena_bytes(player->arena, bytes_take_until(&rest, '/'))};
        if (!spot.name)
            break;
        if (rest.size == 0)
            return spot;
        folder = meet(player, spot, KIND_DIRECTORY, false);
    }
    return (struct spot){0};
}

static void add_write(struct arena *arena, struct thing *thing, const struct step *step)
{
    struct list *writes = &thing->writes;
    struct step *last = writes->count > 0 ? writes->items[writes->count - 1] : NULL;
    if (!last)
        thing->versions[SIDE_BEFORE] = step->before;
    if (!last || !state_equal(&last->after.state, &step->before.state)) {
        if (!list_add(writes, arena, last = arena_alloc(arena, sizeof *last)))
            return;
        last->before = step->before;
    }
    last->after = thing->versions[SIDE_AFTER] = step->after;
    last->modified_ns = step->modified_ns;
    last->by_command = step->by_command;
    last->base_unknown |= step->base_unknown;
}

static enum subtx_status play_move(const struct store *store, struct player *player,
                                   struct thing *thing, const struct step *move,
                                   struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer manifest = {0};
    const struct bytes *given = map_get(&player->things->manifests, BYTES_OF_VALUE(move->manifest));
    if (!given)
        TRY(blob_read(store, &move->manifest, move->path, &manifest, err));
    struct decoder decoder = {.rest = given ? *given : buffer_bytes(&manifest)};
    for (struct manifest_entry entry; manifest_next(&decoder, player->arena, &entry);) {
        struct spot spot = reach(player, thing, entry.path);
        if (spot.folder && !spots_get(&player->spots, spot))
            add_thing(player, spot, entry.kind, false);
    }
    struct spot target = reach(player, player->things->all.items[0], move->destination);
    displace(spots_get(&player->spots, target));
    spots_put(&player->spots, player->arena, thing->spots[SIDE_AFTER], NULL);
    spots_put(&player->spots, player->arena, target, thing);
    thing->spots[SIDE_AFTER] = target;
    return SUBTX_OK;
}

static enum subtx_status play(const struct store *store, struct player *player,
                              const struct step *step, struct subtx_error *err)
{
    bool is_new = step->before.state.kind == KIND_ABSENT;
    enum kind kind = (is_new ? &step->after : &step->before)->state.kind;
    struct thing *thing =
        meet(player, reach(player, player->things->all.items[0], step->path), kind, is_new);
    if (!thing)
        return error_memory(err);
    if (!thing->known) {
        thing->versions[SIDE_BEFORE] = thing->versions[SIDE_AFTER] = step->before;
        if (is_new)
            thing->spots[SIDE_BEFORE] = (struct spot){0};
    }
    thing->known = true;
    thing->implied |= step->implied;
    thing->settled |= step->taken_out && !step->destination && thing->writes.count == 0;
    if (step->destination)
        return play_move(store, player, thing, step, err);
    if (thing->is_folder)
        thing->versions[SIDE_AFTER] = step->after;
    else
        add_write(player->arena, thing, step);
    return SUBTX_OK;
}

/* A file that is made where one was deleted, as an editor saves, is a change to that one. */
static void join_replacement(struct arena *arena, const struct things *things, struct thing *made)
{
    struct thing *old = spots_get(&things->occupied, made->spots[SIDE_AFTER]);
    if (!thing_is_made(made) || made->is_folder || !old || old->is_folder || !thing_is_deleted(old))
        return;
    for (size_t i = 0; i < made->writes.count; i++)
        add_write(arena, old, made->writes.items[i]);
    old->spots[SIDE_AFTER] = made->spots[SIDE_AFTER];
    *made = (struct thing){.index = made->index};
}

static bool changes_nothing(const struct step *write)
{
    const struct state *before = &write->before.state;
    const struct state *after = &write->after.state;
    bool exact = before->metadata == METADATA_EXACT && after->metadata == METADATA_EXACT;
    return exact ? state_equal(before, after)
                 : state_same_content(before, after) &&
                       (after->kind == KIND_LINK ||
                        state_real_mode(before) == state_real_mode(after));
}

static const char *find_path(struct arena *arena, struct thing *thing, enum side side)
{
    struct spot spot = thing->spots[side];
    if (thing->paths[side] || !spot.folder)
        return thing->paths[side];
    /* What somebody else put in a new folder was nowhere else before. */
    const char *folder = find_path(arena, spot.folder, side);
    if (!folder)
        folder = find_path(arena, spot.folder, side == SIDE_BEFORE ? SIDE_AFTER : SIDE_BEFORE);
    return thing->paths[side] = path_join(arena, folder ? folder : "", spot.name);
}

static int compare_items(const void *a, const void *b)
{
    const struct thing *x = *(const struct thing *const *)a;
    const struct thing *y = *(const struct thing *const *)b;
    int order = strcmp(thing_path(x), thing_path(y));
    return order != 0 ? order : (int)thing_is_deleted(y) - (int)thing_is_deleted(x);
}

static void conclude(struct arena *arena, struct things *things)
{
    struct thing **all = (struct thing **)things->all.items;
    for (size_t i = 1; i < things->all.count; i++) {
        if (is_gone(all[i]))
            all[i]->spots[SIDE_AFTER] = (struct spot){0};
        spots_put(&things->occupied, arena, all[i]->spots[SIDE_BEFORE], all[i]);
    }
    for (size_t i = 1; i < things->all.count; i++)
        join_replacement(arena, things, all[i]);
    all[0]->paths[SIDE_BEFORE] = all[0]->paths[SIDE_AFTER] = "";
    for (size_t i = 1; i < things->all.count; i++) {
        if ((all[i]->writes.count == 1 && changes_nothing(all[i]->writes.items[0])) ||
            (all[i]->settled && !all[i]->is_folder && stays(all[i]))) {
            all[i]->writes.count = 0;
            all[i]->versions[SIDE_AFTER] = all[i]->versions[SIDE_BEFORE];
        }
        for (enum side side = SIDE_BEFORE; side < SIDES; side++)
            if (find_path(arena, all[i], side))
                list_add(&all[i]->spots[side].folder->inside[side], arena, all[i]);
    }
    for (size_t i = 1; !arena->failed && i < things->all.count; i++)
        if (thing_is_item(all[i]))
            list_add(&things->items, arena, all[i]);
    list_sort(&things->items, compare_items);
}

enum subtx_status things_collect(const struct store *store, const struct list *steps,
                                 struct arena *arena, struct things *things,
                                 struct subtx_error *err)
{
    struct player player = {arena, things, {0}};
    AUTO(buffer_release) struct buffer summary = {0};
    if (!add_thing(&player, (struct spot){0}, KIND_DIRECTORY, false))
        return error_memory(err);
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        TRY(play(store, &player, step, err));
        encode_text(&summary, step->path);
        encode_text(&summary, step->destination);
        state_encode(&summary, &step->before.state);
        state_encode(&summary, &step->after.state);
    }
    things->digest = hash_of(buffer_bytes(&summary));
    if (!arena->failed)
        conclude(arena, things);
    return arena->failed || summary.failed ? error_memory(err) : SUBTX_OK;
}
