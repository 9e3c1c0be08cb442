/* patch.h: the files that an `apply_patch` names, in the format of Codex and opencode. */
#ifndef ENGINE_HOOKS_PATCH_H
#define ENGINE_HOOKS_PATCH_H

#include "engine/hooks/event.h"

/* Adds them to the call's targets. Nothing is refused: that is up to the agent. */
void patch_add_targets(struct hook_call *call, struct arena *arena, const char *patch);

#endif
