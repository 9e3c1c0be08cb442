/*
 * commands.h: what shell commands did, inferred by comparing the whole tree.
 *
 * The tree is compared as each command starts, so a change that is found while none is open is
 * nobody's. Between commands_look() and commands_share_out(), file tools take what is theirs.
 */
#ifndef ENGINE_HOOKS_COMMANDS_H
#define ENGINE_HOOKS_COMMANDS_H

#include "engine/hooks/watch.h"
#include "journal/interface/baseline.h"

/* Zero is empty. Release it before the watch. */
struct comparison {
    struct baseline *baseline; /* NULL if the project is too large for one */
    const char *gap;           /* for every open command, or NULL */
    struct list known;         /* the watch's, until then */
    struct map known_by_path;
};

MUST_CHECK enum subtx_status commands_look(struct watch *watch, struct comparison *comparison,
                                           struct subtx_error *err);
/* With several open, a change goes to one that names its path, else to the likeliest. */
MUST_CHECK enum subtx_status commands_share_out(struct watch *watch,
                                                const struct comparison *comparison,
                                                struct subtx_error *err);
void comparison_release(struct comparison *comparison);

/* Whether an open command may have changed the file at this absolute path, unseen so far. */
MUST_CHECK enum subtx_status commands_may_have_changed(struct watch *watch, const char *path,
                                                       bool *may, struct subtx_error *err);

#endif
