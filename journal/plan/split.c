#include "journal/plan/split.h"

#include "journal/base/path.h"
#include "journal/model/manifest.h"

enum {
    OPEN_MODE = 0700, /* what changing a folder's entries takes */
};

/* A thing, as the steps so far have left it. */
struct piece {
    const struct thing *thing;
    struct spot spot;
    struct version version;
    struct list arrivals; /* struct spot: where in it something has come, and may have left */
    size_t entries;
    bool parked;  /* under a passing name */
    bool written; /* at least partly */

    /* Where these steps are to bring it. */
    struct spot goal;
    const struct version *wanted;
};

struct builder {
    struct arena *arena;
    struct piece *pieces; /* by the things' indexes */
    size_t count;
    struct map spots;
    struct list *steps;
    struct map *contents;
};

static struct piece *piece_of(const struct builder *builder, const struct thing *thing)
{
    return thing ? &builder->pieces[thing->index] : NULL;
}

static const char *path_of(const struct builder *builder, struct spot spot)
{
    if (!spot.folder)
        return "";
    const char *folder = path_of(builder, piece_of(builder, spot.folder)->spot);
    const char *path = path_join(builder->arena, folder, spot.name);
    return path ? path : "";
}

static void put_at(struct builder *builder, struct piece *piece, struct spot spot)
{
    if (piece->spot.folder)
        piece_of(builder, piece->spot.folder)->entries--;
    spots_put(&builder->spots, builder->arena, piece->spot, NULL);
    spots_put(&builder->spots, builder->arena, spot, piece->thing);
    piece->spot = spot;
    struct piece *folder = piece_of(builder, spot.folder);
    struct spot *arrival = folder ? arena_alloc(builder->arena, sizeof *arrival) : NULL;
    if (arrival && list_add(&folder->arrivals, builder->arena, arrival))
        *arrival = spot;
    if (folder)
        folder->entries++;
}

static void add_step(struct builder *builder, const struct piece *piece, struct step step)
{
    struct step *copy = arena_alloc(builder->arena, sizeof *copy);
    step.index = builder->steps->count;
    step.status = STEP_RESOLVED;
    step.path = path_of(builder, piece->spot);
    if (list_add(builder->steps, builder->arena, copy))
        *copy = step;
}

static void set_mode(struct builder *builder, struct piece *folder, uint32_t mode)
{
    struct step step = {.before = folder->version};
    step.before.state.mode = state_real_mode(&step.before.state);
    if (step.before.state.metadata == METADATA_INHERITED)
        step.before.state.metadata = METADATA_MODE_ONLY;
    step.after = step.before;
    step.after.state.mode = mode;
    if (step.before.state.mode == mode)
        return;
    add_step(builder, folder, step);
    folder->version = step.after;
}

/* Only one whose mode the work has seen, and may have changed for a while itself. */
static void open_folder(struct builder *builder, const struct thing *folder)
{
    struct piece *piece = piece_of(builder, folder);
    if (piece && folder->known)
        set_mode(builder, piece, state_real_mode(&piece->version.state) | OPEN_MODE);
}

static void write_file(struct builder *builder, struct piece *piece)
{
    const struct thing *thing = piece->thing;
    bool all = !piece->written && piece->wanted == &thing->versions[SIDE_AFTER];
    struct step net = {0};
    open_folder(builder, piece->spot.folder);
    for (size_t i = 0; i < thing->writes.count; i++) {
        const struct step *write = thing->writes.items[i];
        if (all)
            add_step(builder, piece, *write);
        net.base_unknown |= write->base_unknown;
    }
    net.before = piece->version;
    net.after = piece->version = *piece->wanted;
    if (!all)
        add_step(builder, piece, net);
    piece->written = true;
}

/* Makes or deletes it, at the spot where it is. */
static void replace(struct builder *builder, struct piece *piece)
{
    if (!piece->thing->is_folder) {
        write_file(builder, piece);
        return;
    }
    open_folder(builder, piece->spot.folder);
    struct step step = {
        .before = piece->version, .after = *piece->wanted, .implied = piece->thing->implied};
    if (piece->thing->inside[SIDE_AFTER].count > 0)
        step.after.state.mode |= OPEN_MODE;
    add_step(builder, piece, step);
    piece->version = step.after;
}

static void list_inside(const struct builder *builder, const struct piece *folder,
                        const char *prefix, struct buffer *manifest)
{
    for (size_t i = 0; i < folder->arrivals.count; i++) {
        const struct spot *spot = folder->arrivals.items[i];
        const struct piece *piece = piece_of(builder, spots_get(&builder->spots, *spot));
        const char *path = piece && piece->spot.name == spot->name
                               ? path_join(builder->arena, prefix, spot->name)
                               : NULL;
        if (!path)
            continue;
        manifest_add(manifest, (struct manifest_entry){piece->version.state.kind, path});
        list_inside(builder, piece, path, manifest);
    }
}

static void keep_content(struct builder *builder, const struct hash *hash, struct bytes content)
{
    struct bytes *kept =
        map_ensure(builder->contents, builder->arena, BYTES_OF_VALUE(*hash), sizeof *kept);
    if (kept)
        *kept = content;
}

static void move(struct builder *builder, struct piece *piece, struct spot spot)
{
    open_folder(builder, piece->spot.folder);
    open_folder(builder, spot.folder);
    if (piece->thing->is_folder && spot.folder != piece->spot.folder)
        open_folder(builder, piece->thing);
    struct step step = {
        .destination = path_of(builder, spot), .before = piece->version, .after = piece->version};
    AUTO(buffer_release) struct buffer manifest = {0};
    list_inside(builder, piece, "", &manifest);
    const char *copy = arena_buffer(builder->arena, &manifest);
    if (copy && manifest.size > 0) {
        step.manifest = hash_of(buffer_bytes(&manifest));
        keep_content(builder, &step.manifest, (struct bytes){copy, manifest.size});
    }
    add_step(builder, piece, step);
    put_at(builder, piece, spot);
}

static bool is_pending(const struct piece *piece)
{
    return !spot_equal(piece->spot, piece->goal);
}

/* Whether its goal is free, in a folder that is in the tree and not inside it. */
static bool can_arrive(const struct builder *builder, const struct piece *piece)
{
    const struct piece *at = piece_of(builder, piece->goal.folder);
    while (at && at != piece && at != builder->pieces)
        at = piece_of(builder, at->spot.folder);
    return at == builder->pieces && !spots_get(&builder->spots, piece->goal);
}

/* Does what nothing is in the way of. False if that was nothing. */
static bool advance(struct builder *builder)
{
    bool advanced = false;
    for (size_t i = builder->count; i-- > 0;) {
        struct piece *piece = &builder->pieces[i];
        if (!is_pending(piece) || piece->goal.folder || piece->entries > 0)
            continue;
        replace(builder, piece);
        put_at(builder, piece, piece->goal);
        advanced = true;
    }
    for (size_t i = 0; i < builder->count; i++) {
        struct piece *piece = &builder->pieces[i];
        if (!is_pending(piece) || !can_arrive(builder, piece))
            continue;
        if (piece->spot.folder) {
            move(builder, piece, piece->goal);
        } else {
            put_at(builder, piece, piece->goal);
            replace(builder, piece);
        }
        advanced = true;
    }
    return advanced;
}

static bool can_park(const struct piece *piece)
{
    return piece && is_pending(piece) && piece->spot.folder && piece->goal.folder && !piece->parked;
}

/* Two files that swap their names wait for each other, until one takes a third. */
static bool park_one(struct builder *builder)
{
    struct piece *chosen = NULL;
    for (size_t i = 0; i < builder->count; i++) {
        struct piece *piece = &builder->pieces[i];
        struct piece *in_the_way = piece_of(builder, spots_get(&builder->spots, piece->goal));
        if (can_park(in_the_way) || (!chosen && can_park(piece)))
            chosen = can_park(in_the_way) ? in_the_way : piece;
    }
    if (!chosen)
        return false;
    struct spot spot = {chosen->spot.folder,
                        arena_format(builder->arena, ".subtx-moving-%zu", chosen->thing->index)};
    while (spot.folder && is_pending(piece_of(builder, spot.folder)))
        spot.folder = piece_of(builder, spot.folder)->spot.folder;
    chosen->parked = true;
    if (spot.folder && spot.name)
        move(builder, chosen, spot);
    return true;
}

/* Several writes may end where they began, and yet have removed what somebody wrote in between. */
static bool needs_writing(const struct piece *piece)
{
    const struct thing *thing = piece->thing;
    if (thing->writes.count > 1 && !piece->written && piece->wanted == &thing->versions[SIDE_AFTER])
        return true;
    return thing->writes.count > 0 && !state_equal(&piece->version.state, &piece->wanted->state);
}

/* Files first, and a folder after all that is in it, since its mode may close it. */
static void finish(struct builder *builder, struct piece *folder)
{
    for (size_t i = 0; i < folder->arrivals.count; i++) {
        const struct spot *spot = folder->arrivals.items[i];
        struct piece *piece = piece_of(builder, spots_get(&builder->spots, *spot));
        if (!piece)
            continue;
        if (piece->thing->is_folder)
            finish(builder, piece);
        else if (needs_writing(piece))
            write_file(builder, piece);
    }
    if (folder->thing->known)
        set_mode(builder, folder, state_real_mode(&folder->wanted->state));
}

/* With no `shares`, it goes all the way. */
static enum subtx_status build(struct builder *builder, const struct share *shares,
                               struct list *steps, struct subtx_error *err)
{
    builder->steps = steps;
    for (size_t i = 0; i < builder->count; i++) {
        struct piece *piece = &builder->pieces[i];
        struct share share = shares ? shares[i] : (struct share){.placed = true, .changed = true};
        piece->goal = piece->thing->spots[share.placed ? SIDE_AFTER : SIDE_BEFORE];
        piece->wanted = share.between
                            ? share.between
                            : &piece->thing->versions[share.changed ? SIDE_AFTER : SIDE_BEFORE];
        piece->parked = false;
        if (share.content)
            keep_content(builder, &piece->wanted->state.content, *share.content);
    }
    while (!builder->arena->failed && (advance(builder) || park_one(builder)))
        continue;
    if (!builder->arena->failed)
        finish(builder, builder->pieces);
    if (builder->arena->failed)
        return error_memory(err);
    for (size_t i = 0; i < builder->count; i++) {
        const char *path = thing_path(builder->pieces[i].thing);
        if (is_pending(&builder->pieces[i]))
            return error_path(err, SUBTX_INVALID, "inseparable", path,
                              "somebody else changed what is around %s during the work, so that "
                              "can only be had whole",
                              path);
    }
    return SUBTX_OK;
}

enum subtx_status split_make(const struct things *things, const struct selection *selection,
                             struct arena *arena, struct split *split, struct subtx_error *err)
{
    const struct share *shares = NULL;
    TRY(choice_make(things, selection, arena, &shares, err));
    const struct share *rest = NULL;
    if (selection->within)
        TRY(choice_make(things, selection->within, arena, &rest, err));
    *split = (struct split){0};
    struct builder builder = {arena, .count = things->all.count, .contents = &split->contents};
    builder.pieces = arena_alloc(arena, builder.count * sizeof *builder.pieces);
    if (!builder.pieces)
        return error_memory(err);
    for (size_t i = 0; i < builder.count; i++) {
        struct piece *piece = &builder.pieces[i];
        piece->thing = things->all.items[i];
        piece->version = piece->thing->versions[SIDE_BEFORE];
        put_at(&builder, piece, piece->thing->spots[SIDE_BEFORE]);
    }
    TRY(build(&builder, shares, &split->part, err));
    return build(&builder, rest, &split->rest, err);
}
