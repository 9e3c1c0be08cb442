/* orphan.h: taking over a transaction whose owner has died. */
#ifndef JOURNAL_TRANSACTION_ORPHAN_H
#define JOURNAL_TRANSACTION_ORPHAN_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Removes the work folders of dead owners. */
void orphans_sweep(struct subtx_journal *journal);

/*
 * Becomes its owner, until it is closed; closing rolls nothing back. Gives NULL if it has an owner
 * or has ended for good, and while a command's changes wait in its work folder to be collected.
 */
MUST_CHECK enum subtx_status orphan_adopt(struct subtx_journal *journal, uint64_t number,
                                          struct subtx_transaction **orphan,
                                          struct subtx_error *err);

/* The same, whatever is in its work folder, which stays. */
MUST_CHECK enum subtx_status orphan_lock(struct subtx_journal *journal, uint64_t number,
                                         struct subtx_transaction **orphan,
                                         struct subtx_error *err);

/* Rolls it back if it is dead, because `waiter` waits for it. */
MUST_CHECK enum subtx_status orphan_clear_away(struct subtx_transaction *waiter, uint64_t number,
                                               bool *gone, struct subtx_error *err);

/* As subtx_transaction_rollback(). It may be called again after answers. */
MUST_CHECK enum subtx_status orphan_roll_back(struct subtx_transaction *orphan,
                                              struct subtx_error *err);

/*
 * Takes back what can go, but does not end it. Gives the number of its new folders that still hold
 * other things: if those are another orphan's, a later call can remove the folders.
 */
size_t orphan_make_way(struct subtx_transaction *orphan);

/* Has `progress` (may be NULL) told how far its rollback has come. */
void orphan_watch(struct subtx_transaction *orphan,
                  void (*progress)(void *context, size_t done, size_t total), void *context);

/* Commits the work as it stands. Refused once some has gone back, and in another root folder. */
MUST_CHECK enum subtx_status orphan_keep(struct subtx_transaction *orphan, struct subtx_error *err);
/* Refuses as that would, and changes nothing. The handle is then good only for its report. */
MUST_CHECK enum subtx_status orphan_preview_keep(struct subtx_transaction *orphan,
                                                 struct subtx_error *err);

/* A handle that is as if it had been adopted and rolled back. Nothing is changed or locked. */
MUST_CHECK enum subtx_status orphan_preview(struct subtx_journal *journal, uint64_t number,
                                            struct subtx_transaction **orphan,
                                            struct subtx_error *err);

/* Adds copies of the paths that were taken back through this handle. Check the arena. */
void orphan_add_restored(const struct subtx_transaction *orphan, struct arena *arena,
                         struct list *paths);

#endif
