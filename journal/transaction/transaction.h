/*
 * transaction.h: a transaction from the inside. Only the journal includes this.
 *
 * Invariants
 *
 *  1. Nothing in the project changes before a durable record says what it was, what it will be and
 *     which temporary is used, with both contents in the store.
 *  2. A name is never missing or half written: a step reaches it by one atomic call, and a new
 *     file is complete, synced and recorded by its identity before that.
 *  3. What a swap takes out of the tree is removed only if it equals one side of the step. Anything
 *     else is another writer's, and is put back or left under a visible name.
 *  4. A step is resolved or abandoned only once its folder is synced and its temporary is gone.
 *     The record of that can come later, so a finished wave may still be pending in the store.
 *  5. Pending steps are all of one wave, and none of them is at or under another's path.
 *  6. Only a path that is ours, by state and by identity, is taken back without an answer.
 *  7. Taking back is made of steps too, so 1 to 5 hold for it and it resumes after a crash.
 *  8. An outcome is reported only after its record is durable, and that record is written only
 *     when no step is pending.
 *  9. After a failed sync or a failed write to the store, the transaction cannot commit.
 * 10. A path is changed only under a claim, which lasts until the transaction has ended.
 * 11. The owner's lock is taken before the first record is durable, so an open transaction whose
 *     lock is free has no owner.
 *
 * States
 *
 *        subtx_transaction_begin
 *                  |                 subtx_transaction_commit,
 *                  v                 orphan_keep
 *                OPEN -----------------------------------------> COMMITTED
 *                  |
 *                  |  subtx_transaction_rollback, orphan_roll_back
 *                  v                 all went back
 *            ROLLING_BACK -------------------------------------> ROLLED_BACK
 *                  |                                                  ^
 *                  |  a path is held, or the disk refuses             |  orphan_roll_back,
 *                  v                                                  |  after answers_apply
 *             UNRECOVERED --------------------------------------------+
 */
#ifndef JOURNAL_TRANSACTION_TRANSACTION_H
#define JOURNAL_TRANSACTION_TRANSACTION_H

#include "journal/journal.h"
#include "journal/model/ledger.h"
#include "journal/plan/planner.h"
#include "journal/store/blob.h"
#include "journal/store/schema.h"
#include "journal/transaction/access.h"

struct subtx_journal {
    struct tree tree;
    struct store store;
    uint64_t history_days; /* each is 0 unless it was set */
    uint64_t history_bytes;
};

/* One scope of the chain, with the savepoint at which it began. */
struct level {
    struct level *outer;
    struct subtx_scope *scope; /* NULL adds no bound */
    size_t first_step;
    bool nested;
};

/* A file that the scope names exactly, as it was at opening. */
struct declared {
    const char *path;
    struct version version;
};

/* What is derived from the declared files and the steps in force. */
struct known {
    struct arena arena;
    struct trie ledger;
    struct map named; /* the paths that count towards the limit */
    size_t step_count;
    bool valid;
};

/* Steps that were checked, and wait to be published. */
struct queue {
    struct arena arena;
    struct list steps;
    struct map paths;     /* struct queued */
    struct map spellings; /* composed path -> as it is queued, for those that are not ASCII */
    size_t newly_named;
};

struct subtx_transaction {
    struct subtx_journal *journal;
    struct subtx_transaction_options options;
    struct arena arena;
    struct header header;
    int owner_fd;     /* holds the owner's lock; -1 if this is only a reading of the records */
    bool adopted;     /* somebody else began it */
    uint64_t rival;   /* in the way of the last claim that failed */
    bool waited;      /* for a claim, so the tree may have changed */
    uint64_t excused; /* the one whose held paths this is answering, and whose claims yield */

    struct waiter waiter; /* for the store, kept so that a rollback waits only once */

    struct list steps;
    struct step *unsaved;  /* marked since the last record */
    struct step *presumed; /* pending in the store, and marked only in memory; see rollback.c */
    struct level *level;   /* the innermost */
    struct guard *guard;   /* NULL for none */
    bool reverses_models_work;
    struct list declared; /* struct declared */
    struct known known;
    struct map claimed;

    struct queue queue;
    struct new_blobs blobs;
    bool in_batch;
    size_t batch_first_step;

    struct subtx_error failure; /* its status is SUBTX_OK while it can commit */
    bool commit_tried;
    database_work *on_commit; /* runs in the commit's own write */
    void *on_commit_context;

    struct arena plan_arena;
    struct plan plan; /* the last rollback's */
    struct list notes;
    struct list changed_by_others;
    const char *attachment;
    struct hash stored_report;
};

/* An empty handle, not yet in the store. */
MUST_CHECK enum subtx_status transaction_new(struct subtx_journal *journal,
                                             struct subtx_transaction **transaction,
                                             struct subtx_error *err);
/* Reads a stored one, without owning it. SUBTX_NOT_FOUND if there is none. */
MUST_CHECK enum subtx_status transaction_load(struct subtx_journal *journal, uint64_t number,
                                              struct subtx_transaction **transaction,
                                              struct subtx_error *err);

/* Sets a step's status, to be saved with the next record. */
void transaction_mark(struct subtx_transaction *transaction, struct step *step,
                      enum step_status status);

/* As database_write(), waiting for the store as subtx/journal.h says. */
MUST_CHECK enum subtx_status transaction_write(struct subtx_transaction *transaction,
                                               database_work *work, void *context,
                                               struct subtx_error *err);
/* One durable write of `work` (may be NULL), the unsaved steps and the header. */
MUST_CHECK enum subtx_status transaction_save(struct subtx_transaction *transaction,
                                              database_work *work, void *context,
                                              struct subtx_error *err);

/* Keeps the first reason why the transaction cannot commit. */
void transaction_fail(struct subtx_transaction *transaction, const struct subtx_error *cause);
/* SUBTX_OK if it is open and has not failed. */
MUST_CHECK enum subtx_status transaction_check_usable(const struct subtx_transaction *transaction,
                                                      struct subtx_error *err);
MUST_CHECK enum subtx_status
transaction_check_cancelled(const struct subtx_transaction *transaction, struct subtx_error *err);

/* Brings `transaction->known` up to date. */
MUST_CHECK enum subtx_status transaction_update_known(struct subtx_transaction *transaction,
                                                      struct subtx_error *err);

/* begin.c */

/* Takes the options and the ceiling. The caller adds its own scope. */
MUST_CHECK enum subtx_status transaction_configure(struct subtx_transaction *transaction,
                                                   const struct subtx_transaction_options *options,
                                                   struct subtx_error *err);
MUST_CHECK enum subtx_status transaction_push_level(struct subtx_transaction *transaction,
                                                    const struct subtx_scope *scope,
                                                    struct subtx_error *err);
void transaction_pop_level(struct subtx_transaction *transaction);
/* Takes the claims and makes the intent durable, both or neither. */
MUST_CHECK enum subtx_status transaction_start(struct subtx_transaction *transaction,
                                               const struct list *claims, struct subtx_error *err);

/* end.c */

/* Stores the outcome with its report, and releases what need not stay claimed. */
MUST_CHECK enum subtx_status transaction_end(struct subtx_transaction *transaction,
                                             enum phase phase, struct subtx_error *err);

/* rollback.c */

/* Takes back the steps from `first` on, within an open transaction, or else fails it. */
MUST_CHECK enum subtx_status transaction_retract_to(struct subtx_transaction *transaction,
                                                    size_t first, struct subtx_error *err);
/* Plans taking back the steps from `first` on, into `transaction->plan`. */
MUST_CHECK enum subtx_status transaction_plan(struct subtx_transaction *transaction, size_t first,
                                              struct subtx_error *err);
/* A rollback without its ending: `transaction->plan` tells what is held and which folders stay. */
MUST_CHECK enum subtx_status transaction_take_back(struct subtx_transaction *transaction,
                                                   const char *reason, struct subtx_error *err);
/* Whether the project is still the very folder in which it began. */
bool transaction_is_at_home(const struct subtx_transaction *transaction);
/* Call it once pending steps have been judged. It does nothing if the transaction is at home. */
void transaction_presume_published(struct subtx_transaction *transaction);

#endif
