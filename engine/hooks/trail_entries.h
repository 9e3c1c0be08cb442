/* trail_entries.h: the prompt and calls of recorded work, for `show` (request/trail.h). */
#ifndef ENGINE_HOOKS_TRAIL_ENTRIES_H
#define ENGINE_HOOKS_TRAIL_ENTRIES_H

#include "engine/hooks/watch.h"

/*
 * Enters the calls that end now, or have made their first change; not what they printed or wrote.
 * Those of work that has changed nothing so far are held until it does.
 */
MUST_CHECK enum subtx_status trail_entries_add(struct watch *watch, struct subtx_error *err);

#endif
