/*
 * places.h: steps that are not published, laid over the project as an imagined tree.
 *
 * A place with no version of its own shows what the project has at the place's origin, so whatever
 * somebody else does to untouched paths shows through, also in a folder that the steps moved.
 */
#ifndef JOURNAL_DRAFT_PLACES_H
#define JOURNAL_DRAFT_PLACES_H

#include "journal/interface/view.h"
#include "journal/model/trie.h"
#include "journal/store/blob.h"

/* Set the first two fields and zero the rest. With only a tree, it shows the project as it is. */
struct draft_view {
    const struct tree *tree;
    struct new_blobs *blobs; /* these, or else the store, have the steps' contents */
    struct arena arena;
    struct trie places;
    struct map spellings; /* a folder's place and a composed name -> that name as a step has it */
};

struct draft_place {
    struct node node;
    const struct version *version; /* NULL if no step has written here */
    int64_t modified_ns;
    bool moved;
    struct step *last_write; /* NULL once it has moved or become a folder */
    size_t restructured;     /* 1 more than the index of the last step that did either here */
};

/* Forgets the steps; others may be applied afterwards. */
void draft_view_clear(struct draft_view *view);
/* Borrows the step, and sets its `earlier`. False without memory, and then the view is unusable. */
MUST_CHECK bool draft_view_apply(struct draft_view *view, struct step *step);

/* What a path comes to. */
struct location {
    const struct draft_place *place; /* NULL if no step is at or under it */
    const struct version *version;   /* the place's own, or NULL */
    const char *real;                /* in the project; NULL if nothing there shows through */
    char room[SUBTX_PATH_MAX + 1];
};

/* 0, or a negative errno value if the steps have left no folder above it. */
MUST_CHECK int draft_view_locate(const struct draft_view *view, const char *path,
                                 struct location *location);
/* How a step spelled `name` in the folder at `place`, or NULL. */
const char *draft_view_spelling(const struct draft_view *view, const struct draft_place *place,
                                const char *name);

#endif
