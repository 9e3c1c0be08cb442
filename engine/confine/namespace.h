/*
 * namespace.h: the private user and mount namespace in which one transaction's overlays are
 * mounted.
 *
 * Descriptors alone keep it alive, so it ends with this process. It holds the stage: a size-capped
 * tmpfs that no other namespace sees.
 */
#ifndef ENGINE_CONFINE_NAMESPACE_H
#define ENGINE_CONFINE_NAMESPACE_H

#include "journal/base/error.h"

struct room {
    int user_fd;
    int mount_fd;
    int stage_fd;
    const char *stage; /* its path inside the namespace */
};

#define ROOM_CLOSED                                   \
    {                                                 \
        .user_fd = -1, .mount_fd = -1, .stage_fd = -1 \
    }

/* Borrows `stage`, the absolute path of a folder to mount on. Close the room even after failure. */
MUST_CHECK enum subtx_status room_open(struct room *room, const char *stage,
                                       struct subtx_error *err);
void room_close(struct room *room);

#endif
