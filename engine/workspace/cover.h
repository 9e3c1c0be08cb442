/*
 * cover.h: the layer between the project and a command. It shows what other open transactions have
 * changed as their snapshots, and blanks out their temporaries and what is hidden.
 */
#ifndef ENGINE_WORKSPACE_COVER_H
#define ENGINE_WORKSPACE_COVER_H

#include "journal/transaction/siblings.h"

#include <time.h>

/* A path at which the cover has something to say. */
struct cover_entry {
    const char *path;
    const struct state *state; /* what the command sees; NULL for a folder that only holds others */
    const char *now_at;        /* where the project has the same bytes, if it does */
    bool from_project;         /* the store has only its kind, so `now_at` tells the rest */
    bool of_sibling;
    bool is_mount_point;        /* hidden, but an empty file is there for a cleaned copy to cover */
    bool shared;                /* a sibling's new folder, which stays since it holds more */
    const char *sibling_inside; /* some sibling's path under it, or NULL */
    struct timespec modified;
};

/*
 * When each entry first looked as it does. Build tools compare times, so a snapshot must keep its
 * time from one command to the next, and what a sibling then commits must look newer than anything
 * built from that snapshot. Zero is empty.
 */
struct cover_memory {
    struct arena arena;
    struct map by_path;
    struct list all;
};

/* Zero is empty. */
struct cover {
    struct arena arena;
    struct map entries;
    struct list paths; /* of the entries */
    struct sibling_mark mark;
    struct temporaries temporaries;
    bool outdated; /* siblings moved on while it was made, so it may show their unfinished work */
};

void cover_release(struct cover *cover);

/* Decides what an empty cover holds. */
MUST_CHECK enum subtx_status cover_plan(struct cover *cover,
                                        const struct subtx_transaction *transaction,
                                        struct cover_memory *memory, struct subtx_error *err);
/* Makes it, in the empty folder `layer_fd`. */
MUST_CHECK enum subtx_status cover_build(struct cover *cover,
                                         const struct subtx_transaction *transaction, int layer_fd,
                                         struct subtx_error *err);

/* NULL if the cover has nothing at the clean `path`. */
const struct cover_entry *cover_at(const struct cover *cover, const char *path);
/* Whether a sibling's change of `path` in the project is out of the command's sight. */
bool cover_conceals(const struct cover *cover, const char *path);

#endif
