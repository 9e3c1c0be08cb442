/* overlay.h: a workspace that is an overlay, mounted in the project's place. */
#ifndef ENGINE_WORKSPACE_OVERLAY_OVERLAY_H
#define ENGINE_WORKSPACE_OVERLAY_OVERLAY_H

#include "engine/workspace/common/backend.h"

extern const struct backend overlay_backend;

/* Moves the upper layer out of the work folder. Gives 0 or a negative errno value. */
MUST_CHECK int overlay_set_aside(int work_fd, int folder_fd, const char *name);

#endif
