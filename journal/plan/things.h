/*
 * things.h: the net effect of some steps, as files, links and folders that each have a place.
 *
 * A place is a name in a folder, wherever that folder is. So whether a folder has moved and whether
 * a file in it has changed are separate questions, which is what lets work be split (split.h).
 */
#ifndef JOURNAL_PLAN_THINGS_H
#define JOURNAL_PLAN_THINGS_H

#include "journal/base/map.h"
#include "journal/model/step.h"
#include "journal/store/store.h"

enum side {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDES,
};

struct spot {
    struct thing *folder; /* NULL for nowhere, and for the root */
    const char *name;
};

struct thing {
    size_t index;
    struct spot spots[SIDES];
    const char *paths[SIDES];       /* NULL where it is nowhere */
    struct version versions[SIDES]; /* only the kind, unless it is `known` */
    struct list inside[SIDES];      /* struct thing */
    /*
     * Of a file or link: struct step, without paths. There are several only if somebody else wrote
     * in between, so that taking them back can spare that edit.
     */
    struct list writes;
    bool is_folder;
    bool known;   /* a step was at it; otherwise it only holds others, or was carried along */
    bool implied; /* as a step is */
    bool settled; /* its first write is `taken_out` */
};

struct things {
    struct list all;     /* struct thing; the root is first */
    struct list items;   /* those that interface/parts.h lists, in its order */
    struct map occupied; /* who was at each spot before */
    struct hash digest;
    struct map manifests; /* may be set first: hash -> struct bytes, for those not in the store */
};

/*
 * Given all of `steps` in order. `things` starts zeroed, and is the arena's. A file whose first
 * write is `taken_out`, and that is there on both sides, counts as not written at all.
 */
MUST_CHECK enum subtx_status things_collect(const struct store *store, const struct list *steps,
                                            struct arena *arena, struct things *things,
                                            struct subtx_error *err);

bool thing_is_made(const struct thing *thing);
bool thing_is_deleted(const struct thing *thing);
bool thing_is_moved(const struct thing *thing);
bool thing_is_edited(const struct thing *thing);
bool thing_changes_mode(const struct thing *thing);
bool thing_is_item(const struct thing *thing);
/* Its new path, or else its old one. */
const char *thing_path(const struct thing *thing);

/* The permission bits that it has, or will have once it is made. */
uint32_t state_real_mode(const struct state *state);

bool spot_equal(struct spot a, struct spot b);
/* A map from spots to things. Putting NULL empties the spot. */
struct thing *spots_get(const struct map *spots, struct spot spot);
void spots_put(struct map *spots, struct arena *arena, struct spot spot, const struct thing *thing);

#endif
