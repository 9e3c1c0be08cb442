/*
 * store.h: one project's folder of records, outside the project.
 *
 *     data.mdb, lock.mdb   the records (schema.h)
 *     locks                for opening, writing and recovery's turn (lock.h)
 *     receipt              the number of the last commit to them
 *     blobs/HASH           contents too large for a record (blob.h)
 *     owners               byte N is locked by the live owner of transaction N
 *     project              the folder that it belongs to (locate.h)
 *     work/N/              files that last only as long as that owner
 *     reserve              disk space to free for a rollback
 */
#ifndef JOURNAL_STORE_STORE_H
#define JOURNAL_STORE_STORE_H

#include "journal/records/folder.h"

/* It may be of an older format; see migrate.h. Close the store even after a failure. */
MUST_CHECK enum subtx_status store_open(struct store *store, const char *path, enum store_mode mode,
                                        struct subtx_error *err);
MUST_CHECK enum subtx_status store_owner_lives(const struct store *store, struct records *records,
                                               uint64_t number, bool *lives,
                                               struct subtx_error *err);

/* In place of a transaction's number. Its owner is whoever holds LOCK_RECORDING. */
#define WORK_OF_RECORDING UINT64_MAX

/* A descriptor of the transaction's work folder, made at need; or a negative errno value. */
MUST_CHECK int store_open_work(const struct store *store, uint64_t number);
/* Whether it holds WORK_UNCOLLECTED, and its transaction has not ended. */
bool store_work_is_uncollected(const struct store *store, uint64_t number);
/* A failure is left to a later sweep, which removes the work folders of dead owners. */
void store_remove_work(const struct store *store, uint64_t number);
void store_sweep_work(const struct store *store);

/* Both say whether they did so. Without a reserve, a rollback may have to wait for free space. */
bool store_fill_reserve(const struct store *store);
bool store_free_reserve(const struct store *store);

#endif
