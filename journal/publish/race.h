/*
 * race.h: when other writers got in on both sides of a swap.
 *
 * One edit is then in the file that the step replaced, and the other in the file that it published.
 * One of the two files has the path's name, and the other the temporary's.
 */
#ifndef JOURNAL_PUBLISH_RACE_H
#define JOURNAL_PUBLISH_RACE_H

#include "journal/publish/swap.h"
#include "journal/tree/observe.h"

struct race {
    const struct tree *tree;
    int folder_fd;
    const char *name;
    struct temporary temporary;
    const char *rescue_name; /* visible; a number is added to it if it is taken */
    char rescued[96];        /* the name under which a version was left, or "" */
};

/* The version that both writers' edits are compared with: what the step published. */
struct race_base {
    const struct state *state;
    struct bytes content;
    bool edited_in_temporary; /* or else under the path's name */
};

/*
 * Leaves the replaced file with both edits, and none of the step's, under the path's name, and sets
 * `merged`. Where they do not merge, it rescues the temporary. A crash in between leaves the
 * versions to be rescued, and never merged a second time. Returns 0 or a negative errno value.
 */
MUST_CHECK int race_merge(struct race *race, struct race_base base, bool *merged);

/* Gives the temporary a visible name. Returns 0 or a negative errno value. */
MUST_CHECK int race_rescue(struct race *race);

#endif
