/*
 * assembly.h: making the planned mounts into one tree, which bubblewrap takes as the root.
 *
 * Bubblewrap could make them too, but reads the whole mount table again after each. Here they mean
 * what its options do: nothing is set-user-ID, only `--dev` gives devices, and missing places are
 * made. The tree is ASSEMBLY_ROOT in the current folder, and no link leads out of it. Failures set
 * errno.
 */
#ifndef ENGINE_CONFINE_OVERLAY_ASSEMBLY_H
#define ENGINE_CONFINE_OVERLAY_ASSEMBLY_H

#include "engine/confine/overlay/mounts.h"

#define ASSEMBLY_ROOT "root"

/* Shows `folder`, with all that is mounted in it, read-only at `name` in the current folder. */
MUST_CHECK bool assembly_show(const char *folder, const char *name);

MUST_CHECK bool assembly_add(const struct mount *mount);
/* For one that `is_sealed`, after all have been added. */
MUST_CHECK bool assembly_seal(const struct mount *mount);

#endif
