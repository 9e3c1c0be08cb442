/* system.h: what this system offers a sandbox, and what to tell the user where it refuses. */
#ifndef ENGINE_CONFINE_PROCESS_SYSTEM_H
#define ENGINE_CONFINE_PROCESS_SYSTEM_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Appends a whole small file. Returns 0 or a negative errno value. */
MUST_CHECK int system_read(const char *path, struct buffer *content);

/* Adds the path of every mount point. */
void system_mount_points(struct arena *arena, struct list *points);
/* One of those that lies under `folder`, not at it; or NULL. */
const char *system_mount_under(const struct list *points, const char *folder);

/* Adds the absolute paths to which Unix sockets are bound, once each. */
void system_sockets(struct arena *arena, struct list *paths);

/* The path of bubblewrap. What commands can write, the project at `root`, is not searched. */
MUST_CHECK enum subtx_status system_find_bubblewrap(const char *root, struct arena *arena,
                                                    const char **program, struct subtx_error *err);

/* Whether only programs with an AppArmor profile may use user namespaces, as on Ubuntu. */
bool system_restricts_namespaces(void);

enum system_need {
    NEED_NAMESPACE,
    NEED_OVERLAY,
    NEED_PROC,
    NEED_BUBBLEWRAP,
};

/* SUBTX_UNSUPPORTED ("no_sandbox"), with what was refused, `detail`, and the likeliest cure. */
MUST_CHECK enum subtx_status system_refused(enum system_need need, const char *detail,
                                            struct subtx_error *err);

#endif
