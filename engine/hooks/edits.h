/* edits.h: what a file tool did. Only the paths that it names are looked at. */
#ifndef ENGINE_HOOKS_EDITS_H
#define ENGINE_HOOKS_EDITS_H

#include "engine/hooks/watch.h"

/* Keeps what is at each struct hook_target, whose paths are absolute, resolved and in the project.
 */
MUST_CHECK enum subtx_status edits_start(struct watch *watch, struct pending *call,
                                         const struct list *targets, struct subtx_error *err);

enum haste {
    HASTE_NONE, /* a call that is still open gets only what is plainly its own */
    HASTE_NOW,  /* what may be its own too, since that would go to another, or be missed */
};

/*
 * Adopts what the call has changed. That is exact only if it is what the tool said it would write,
 * alone or with other edits of its work. Unless the tool says that it is done, what shows no trace
 * of it is nobody's. The rest is inferred.
 */
MUST_CHECK enum subtx_status edits_compare(struct watch *watch, struct pending *call,
                                           enum haste haste, struct subtx_error *err);

#endif
