/*
 * claim.h: which transaction may change which path.
 *
 * An exclusive claim covers a path and all under it. A shared one, for a folder that is being
 * made, only keeps exclusive claims off. Keys are ordered by path, so a claim also counts as a
 * shared one on each of its ancestors without any record there.
 */
#ifndef JOURNAL_STORE_CLAIM_H
#define JOURNAL_STORE_CLAIM_H

#include "journal/base/map.h"
#include "journal/records/database.h"

struct claim {
    const char *path;
    bool shared;
};

struct rival {
    uint64_t number;           /* 0 if there is none */
    const struct claim *claim; /* the one of ours that it is in the way of */
};

/* Looks for another transaction in the way of any of `claims`; `excused` is in nobody's way. */
MUST_CHECK enum subtx_status claims_find_rival(struct records *records, uint64_t number,
                                               uint64_t excused, const struct list *claims,
                                               struct rival *rival, struct subtx_error *err);
MUST_CHECK enum subtx_status claims_put(struct records *records, uint64_t number,
                                        const struct list *claims, struct subtx_error *err);
MUST_CHECK enum subtx_status claims_release(struct records *records, uint64_t number,
                                            struct subtx_error *err);

/* Each adds a struct claim for what is not in `held` (may be NULL) yet. Check the arena. */
void claims_of_path(const struct map *held, const char *path, bool shared, struct arena *arena,
                    struct list *claims);
void claims_of_steps(const struct map *held, const struct list *steps, struct arena *arena,
                     struct list *claims);

#endif
