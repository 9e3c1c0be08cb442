/*
 * mirror.h: a workspace that is a copy of the project, kept in the store.
 *
 * The first copy counts towards the command's time; later commands copy only what has a new ctime
 * or inode. Nothing is synced, so the copy is made afresh after a restart or a kill. When the
 * transaction ends, what its commands wrote is removed, and so are files with a secret one's name.
 */
#ifndef ENGINE_WORKSPACE_MIRROR_MIRROR_H
#define ENGINE_WORKSPACE_MIRROR_MIRROR_H

#include "engine/workspace/common/backend.h"

extern const struct backend mirror_backend;

/* Moves the copy that a dead transaction holds to `name` in the store. Gives 0 or a negative errno
 * value. */
MUST_CHECK int mirror_set_aside(const struct subtx_journal *journal, uint64_t transaction,
                                const char *name);

#endif
