/*
 * pool.h: the store's mirrors, of which each serves one transaction at a time.
 *
 *     mirrors/N/           locked while it is in use; it also holds the manifest
 *     mirrors/N/tree/NAME  the copy, under the project's name
 *     mirrors/N/holder     the number of the transaction that has it
 *
 * A holder without a lock has died, and its command may have outlived it. That mirror is left for
 * recovery while it has changes to collect, and is then emptied, never used as it is.
 *
 * Functions that give an int return a negative errno value on failure.
 */
#ifndef ENGINE_WORKSPACE_MIRROR_POOL_H
#define ENGINE_WORKSPACE_MIRROR_POOL_H

#include "journal/interface/transaction.h"

struct pool_place {
    uint64_t number; /* 0 if it is not held */
    int fd;
    int parent_fd; /* of the copy */
};

/* Takes the first that is free, or a new one. It never waits. */
MUST_CHECK int pool_take(const struct subtx_transaction *transaction, struct pool_place *place);
/* For a resumed transaction. -ENOENT unless it held that one. */
MUST_CHECK int pool_take_again(const struct subtx_transaction *transaction, uint64_t number,
                               struct pool_place *place);
/* Has the copy lie under those folders, which are made. `folders` is a clean path, or empty. */
MUST_CHECK int pool_descend(struct pool_place *place, struct bytes folders);
/* Removes the copy, and those folders. */
MUST_CHECK int pool_clear(struct pool_place *place);
/* These three do nothing to a place that is not held. The first leaves it as a kill would. */
void pool_leave(struct pool_place *place);
void pool_give_back(struct pool_place *place);
void pool_discard(const struct subtx_journal *journal, struct pool_place *place);
/* Takes the first of which that dead transaction is the holder, or gives -ENOENT. */
MUST_CHECK int pool_take_from(const struct subtx_journal *journal, uint64_t holder,
                              struct pool_place *place);

struct pool_tally {
    uint64_t removed;
    uint64_t freed_bytes;
};

/* Removes each mirror that is not in use. */
MUST_CHECK enum subtx_status pool_prune(const struct subtx_journal *journal,
                                        struct pool_tally *tally, struct subtx_error *err);

#endif
