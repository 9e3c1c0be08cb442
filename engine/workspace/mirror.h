/* mirror.h: a workspace that is a copy of the project, kept in the store. */
#ifndef ENGINE_WORKSPACE_MIRROR_H
#define ENGINE_WORKSPACE_MIRROR_H

#include "engine/workspace/backend.h"

extern const struct backend mirror_backend;

#endif
