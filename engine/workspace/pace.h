/* pace.h: how a caller follows, and can stop, the copying of a project. */
#ifndef ENGINE_WORKSPACE_PACE_H
#define ENGINE_WORKSPACE_PACE_H

#include "journal/base/error.h"

struct copy_progress {
    uint64_t files;
    uint64_t bytes;
};

struct pace {
    /* Called often. Its failure ends the copying. May be NULL. */
    enum subtx_status (*step)(void *context, struct copy_progress done, struct subtx_error *err);
    void *context;
};

#endif
