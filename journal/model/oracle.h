/* oracle.h: what a plan may ask about the tree, so that planning itself needs no I/O. */
#ifndef JOURNAL_MODEL_ORACLE_H
#define JOURNAL_MODEL_ORACLE_H

#include "journal/base/error.h"
#include "journal/model/step.h"

enum opacity {
    OPAQUE_SPECIAL,
    OPAQUE_UNREADABLE,
    OPAQUE_TOO_LARGE,
};

struct observation {
    struct version version;
    enum opacity opacity; /* with KIND_OPAQUE */
    uint32_t names;       /* hard links */
    int64_t changed_ns;   /* ctime */
    bool busy;            /* somebody holds it open for writing */
    bool is_mount_point;
    bool replaceable; /* this process could give a copy the same owner and attributes */
};

struct unit;

/* Each function describes the real tree, in which none of the plan has happened yet. */
struct oracle {
    enum subtx_status (*observe)(void *context, const char *path, struct observation *observation,
                                 struct subtx_error *err);
    /* Adds a struct os_entry for each thing in a folder. */
    enum subtx_status (*list)(void *context, const char *path, struct arena *arena,
                              struct list *entries, struct subtx_error *err);
    /*
     * Sets the size and content of `merged`: `current` with the edit from `base` to `target` made
     * in it; SUBTX_CONFLICT if that is not clean. `current` is at `path`, or else an earlier
     * result or a step's side. Needed only with POLICY_MERGE.
     */
    enum subtx_status (*merge)(void *context, const char *path, const struct state *base,
                               const struct state *target, const struct state *current,
                               struct state *merged, struct subtx_error *err);
    /* Why a unit has to stay whatever is at its paths, or NULL. The function may be NULL too. */
    const char *(*forbid)(void *context, const struct unit *unit, struct arena *arena);
    void *context;
};

#endif
