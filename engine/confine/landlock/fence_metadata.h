/*
 * fence_metadata.h: the trapped calls that change a mode, an owner, times or an extended attribute.
 *
 * Landlock lets them all pass. The supervisor opens the target, sees where that is, and changes
 * it through the same descriptor. A command cannot move anything across the fence meanwhile.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_METADATA_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_METADATA_H

#include "engine/confine/landlock/fence.h"

/* The name of such a call, or NULL past the last. */
const char *fence_metadata_call(size_t index);
int64_t fence_change_metadata(const struct fence *fence, size_t index,
                              const struct trap_call *call);

#endif
