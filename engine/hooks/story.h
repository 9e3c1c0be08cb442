/* story.h: the prompt and the calls of recorded work, as engine/request/trail.h has `show` tell
 * them. */
#ifndef ENGINE_HOOKS_STORY_H
#define ENGINE_HOOKS_STORY_H

#include "engine/hooks/watch.h"

/*
 * Enters the calls that end now, or have made their first change; not what they printed or wrote.
 * Those of work that has changed nothing so far are held until it does.
 */
MUST_CHECK enum subtx_status story_tell(struct watch *watch, struct subtx_error *err);

#endif
