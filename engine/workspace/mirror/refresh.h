/*
 * refresh.h: making a mirror show the project as a transaction has it.
 *
 * Both trees are walked, and a copy stays only if neither it nor its original has changed since the
 * manifest noted them. So a refresh may be stopped anywhere. Left out are what is hidden, every
 * `.git`, special and unreadable files, and what a mount of the kernel's own files holds.
 */
#ifndef ENGINE_WORKSPACE_MIRROR_REFRESH_H
#define ENGINE_WORKSPACE_MIRROR_REFRESH_H

#include "engine/workspace/common/copier.h"
#include "engine/workspace/common/differences.h"
#include "engine/workspace/common/hidden.h"
#include "journal/interface/transaction.h"

/* Set the first group and zero the rest. */
struct refresh {
    const struct subtx_transaction *transaction;
    int parent_fd; /* of the mirror */
    struct manifest *manifest;
    const struct differences *kept; /* scratch, which stays as it is */
    struct hidden hidden;
    int64_t since_ns; /* what changes from now on has this ctime or a later one */
    struct copy_hooks hooks;
    struct arena *arena; /* for the lists */

    size_t entries;
    bool has_changed;         /* the manifest */
    int64_t newest_ns;        /* the latest ctime that it gave to anything */
    struct list environments; /* Python's virtual ones, that are just as in the project */
    struct list repositories; /* each `.git` that was left out */
    struct list secret_like;  /* copies that have the name of a secret file */
};

/* After a failure the manifest in memory is not to be used. */
MUST_CHECK enum subtx_status refresh_mirror(struct refresh *refresh, struct subtx_error *err);

#endif
