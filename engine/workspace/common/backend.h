/*
 * backend.h: what a workspace asks of the overlay or the mirror.
 *
 * Either makes a folder for a command, and afterwards shows what differs in it as an upper layer.
 * What those differences mean is decided in one place, changes.h.
 */
#ifndef ENGINE_WORKSPACE_COMMON_BACKEND_H
#define ENGINE_WORKSPACE_COMMON_BACKEND_H

#include "engine/workspace/common/copier.h"
#include "engine/workspace/common/leftovers.h"
#include "engine/workspace/common/scratch.h"
#include "engine/workspace/common/source.h"
#include "engine/workspace/common/view.h"

enum workspace_use {
    WORKSPACE_WORK,
    WORKSPACE_TRIAL,          /* sees no scratch, and its writes are dropped */
    WORKSPACE_TRIAL_GOING_ON, /* the same, but it sees those of the trial before */
};

struct preparation {
    enum workspace_use use;
    int64_t since_ns; /* what changes from now on has this ctime or a later one */
    struct copy_hooks hooks;
};

/* Where the changes of the latest command that was not a trial are. */
struct workplace {
    struct source upper;
    const struct manifest *copied; /* of a mirror */
    int64_t look_ns;               /* about what it costs to find them */
    uint64_t mirror;               /* its number in the pool */
};

/* Those that give an int return a negative errno value on failure. */
struct backend {
    /* Borrows all. NULL without memory. */
    void *(*open)(struct subtx_transaction *transaction, int layers_fd);
    void (*close)(void *self);

    /* Removes the scratch that is no longer to be seen, and from the list what is gone. */
    enum subtx_status (*expire)(void *self, const struct expiry *expiry, struct list *left,
                                struct subtx_error *err);
    /* The view has its root, its kind and its layers already. */
    enum subtx_status (*prepare)(void *self, const struct preparation *preparation,
                                 struct project_view *view, struct workplace *place,
                                 struct subtx_error *err);
    /* Instead, after a kill. */
    int (*reopen)(void *self, uint64_t mirror, int64_t since_ns, struct workplace *place);
    /* Brings the upper layer up to date. It may be NULL, and so may the next. */
    int (*look)(void *self, bool is_running);
    void (*confirm_end)(void *self);
    /* Leaves only these paths; and of them, unless `drop_since_ns` is 0, only what is older. */
    enum subtx_status (*reset)(void *self, struct list *scratch, int64_t drop_since_ns,
                               struct subtx_error *err);
};

#endif
