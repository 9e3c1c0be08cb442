/*
 * mounts.h: the mounts that give a command its reach.
 *
 * A socket can be used through a read-only bind mount, and not through an overlay. So folders that
 * are only to be read are overlays too: without the network, all but the system's own.
 */
#ifndef ENGINE_CONFINE_OVERLAY_MOUNTS_H
#define ENGINE_CONFINE_OVERLAY_MOUNTS_H

#include "engine/confine/policy/reach.h"

/* The folder in the namespace's tmpfs on which each command gets a fresh one, and what is made in
 * that. */
#define MOUNTS_RUN "run"
#define MOUNTS_PROJECT "project"
#define MOUNTS_EMPTY_FILE "empty"

/* What the supervisor makes in that tmpfs, as the source of a mount. */
struct prepared {
    const char *name;
    const char *text;   /* a file that holds this; or NULL, for an overlay... */
    const char *folder; /* ...of this folder */
    bool is_writable;
    struct list added; /* relative paths of private folders that `folder` lacks */
};

struct mount {
    const char *option; /* bubblewrap's */
    const char *source; /* NULL if it takes none */
    const char *target;
    bool is_sealed; /* read-only, once the mounts inside it have their places */
    struct prepared *prepared;
};

/*
 * The mounts over a read-only root, in their order. `points` are the system's mount points, `run`
 * is the path of MOUNTS_RUN and `root` that of the project.
 */
struct list mounts_plan(struct reach *reach, const struct list *points, const char *run,
                        const char *root);

#endif
