/*
 * namespace.h: the private user and mount namespace in which one transaction's overlays are
 * mounted.
 *
 * Descriptors alone keep it alive, so it ends with this process. It holds a folder in memory: a
 * size-capped tmpfs that no other namespace sees.
 */
#ifndef ENGINE_CONFINE_OVERLAY_NAMESPACE_H
#define ENGINE_CONFINE_OVERLAY_NAMESPACE_H

#include "journal/base/error.h"

#include <sys/types.h>

struct namespace
{
    int user_fd;
    int mount_fd;
    int memory_fd;
    const char *memory; /* its path inside the namespace */
    pid_t unmounting;   /* the last command's supervisor, until it is reaped; or 0 */
};

#define NAMESPACE_CLOSED                               \
    {                                                  \
        .user_fd = -1, .mount_fd = -1, .memory_fd = -1 \
    }

/* Borrows `memory`, the absolute path of a folder to mount on. Close it even after a failure. */
MUST_CHECK enum subtx_status namespace_open(struct namespace *namespace, const char *memory,
                                            struct subtx_error *err);
/* Until this, the last command's overlays may be mounted, though nothing can use them. */
void namespace_await_unmount(struct namespace *namespace);
void namespace_close(struct namespace *namespace);

#endif
