/*
 * transaction.h: a transaction from the inside. Only the journal and recovery include this.
 *
 * Invariants
 *
 *  1. Nothing in the project changes before a durable record says what it was, what it will be and
 *     which temporary is used, with both contents in the store.
 *  2. A name is never missing or half written: a step reaches it by one atomic call, and a new
 *     file is complete, synced and recorded by its identity before that. Only on a file system
 *     that has no such call is the name missing between two (publish/swap.h).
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
 * 12. A draft publishes nothing but in its commit, which stores the draft with its first step. If
 *     it does not commit, those steps go back and the draft is its work.
 * 13. Work that needs a check commits only with the files that the check saw, and only directly
 *     after the verified work that it was checked with.
 *
 * Phases, as they are stored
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
 *
 * transaction_wait() leads from OPEN to WAITING, waiting_take() back, and waiting_reject() on to
 * ROLLED_BACK. The rollback of one that was taken ends in WAITING again.
 */
#ifndef JOURNAL_TRANSACTION_TRANSACTION_H
#define JOURNAL_TRANSACTION_TRANSACTION_H

#include "journal/draft/draft.h"
#include "journal/interface/transaction.h"
#include "journal/model/ledger.h"
#include "journal/plan/planner.h"
#include "journal/store/journal.h"
#include "journal/store/queue.h"
#include "journal/store/schema.h"
#include "journal/store/trail.h"

/*
 * What a handle is. transaction_fail() and transaction_enter() lead from one state to another, and
 * assert_state() checks what is said here, then and before each change.
 *
 *     NEW --> OPEN --> FAILED --> IN_DOUBT         READ --> ADOPTED
 *              |         |           |
 *              +---------+-----------+--> ENDED        (and from ADOPTED to OPEN, to resume)
 */
enum transaction_state {
    /* Not in the store, and without a lock or a step. transaction_start() opens it. */
    TRANSACTION_NEW,
    /* We began it and hold its lock. Its phase is OPEN, and no step is pending between calls. */
    TRANSACTION_OPEN,
    /* The same, but `failure` says why it can only roll back, and a step may be pending. */
    TRANSACTION_FAILED,
    /* It failed in the write of its commit, which may be in the store all the same. */
    TRANSACTION_IN_DOUBT,
    /* We began it, and its phase has left OPEN. Only a rollback can still add steps. */
    TRANSACTION_ENDED,
    /* A copy of the records, without the lock. Nothing is stored through it. */
    TRANSACTION_READ,
    /* Its owner died, and we hold its lock in order to end it. */
    TRANSACTION_ADOPTED,
};

/* One scope of the chain, with the savepoint at which it began. */
struct level {
    struct level *outer;
    struct subtx_scope *scope; /* NULL adds no bound */
    struct savepoint start;
    bool nested;
};

/* A file that the scope names exactly, as it was at opening. */
struct declared {
    const char *path;
    struct version version;
};

/* What is derived from the declared files, the steps in force and the names in the draft. */
struct known {
    struct arena arena;
    struct trie ledger;
    struct map named; /* the paths that count towards the limit */
    size_t step_count;
    bool valid;
};

/* Its dealings with other transactions' claims. */
struct claiming {
    struct list taken; /* struct claim: all but those of a landing */
    struct map held;   /* exclusive claims, to save asking again */
    uint64_t rival;    /* in the way of the last claim that failed */
    bool rival_lands;  /* and so will be gone in a moment */
    uint64_t excused;  /* the one whose held paths this is answering, and whose claims yield */
    uint64_t waits;    /* so far; the tree may have changed during each */
};

/* What goes into its report besides its steps. */
struct remarks {
    struct list notes;
    struct list for_now; /* notes that only this handle's reports have */
    struct list changed_by_others;
    struct list merged;
    struct list gaps;
    const char *attachment;
    struct hash stored; /* of the report, as the store has it */
};

/* The check that work must pass before it commits; see verify.c. */
struct verifying {
    bool required;
    bool passed;
    uint64_t revision;       /* of the draft that was checked */
    struct hash fingerprint; /* of its files, as the check saw them */
    struct member member;    /* its ticket is 0 outside the queue */
    uint64_t landed;         /* the digest once all that it was checked with have landed */
    struct list ahead;       /* those, as struct member */
    int64_t started_ms;
    /* What the check sees: the project, the drafts ahead and this one. */
    struct arena arena;
    struct draft_view preview;
};

struct subtx_transaction {
    struct subtx_journal *journal;
    struct subtx_transaction_options options;
    struct arena arena;
    enum transaction_state state;
    struct subtx_error failure; /* the first; its status is SUBTX_OK if there has been none */
    struct header header;
    int owner_fd;         /* holds the owner's lock, or is -1 */
    struct waiter waiter; /* for the store, kept so that a rollback waits only once */

    /* What it may do. */
    struct level *level; /* the innermost */
    struct guard *guard; /* NULL for none */
    bool has_ceiling;    /* as its outermost level */
    bool reverses_models_work;
    uint64_t target_revision; /* that of its target's header, when it was read */
    struct list declared;     /* struct declared */
    struct claiming claiming;
    struct verifying verifying;
    const char *settings; /* its caller's, for whoever goes on with it */
    bool terms_unsaved;

    /* What it has done. */
    struct draft draft;
    bool only_for_history; /* what it drafts from now on; see transaction_stop_publishing() */
    const struct draft_view *view; /* the draft's, or during a check the preview */
    struct savepoint batch;        /* the changes from here on fail together */
    struct list steps;             /* that were published */
    struct step *unsaved;          /* marked since the last record */
    struct step *presumed; /* pending in the store, and marked only in memory; see rollback.c */
    struct known known;
    struct new_blobs blobs;
    struct remarks remarks;
    struct trail trail;

    /* Owned: the waiting draft that it succeeds, as it will be if this one's work stands. */
    struct subtx_transaction *predecessor;

    struct arena plan_arena;
    struct plan plan; /* the last rollback's */
};

MUST_CHECK enum subtx_status transaction_new(struct subtx_journal *journal,
                                             struct subtx_transaction **transaction,
                                             struct subtx_error *err);
/* Reads a stored one. SUBTX_NOT_FOUND if there is none. */
MUST_CHECK enum subtx_status transaction_load(struct subtx_journal *journal, uint64_t number,
                                              struct subtx_transaction **transaction,
                                              struct subtx_error *err);
/* Gives up the lock and the memory, and ends nothing. */
void transaction_free(struct subtx_transaction *transaction);

void transaction_enter(struct subtx_transaction *transaction, enum transaction_state state);
/* Whether another process began it. */
bool transaction_is_foreign(const struct subtx_transaction *transaction);
/* Whether the project is still the very folder in which it began. */
bool transaction_is_at_home(const struct subtx_transaction *transaction);

/* Sets a step's status, to be saved with the next record. */
void transaction_mark(struct subtx_transaction *transaction, struct step *step,
                      enum step_status status);

/* As database_write(), waiting for the store as subtx/journal.h says. */
MUST_CHECK enum subtx_status transaction_write(struct subtx_transaction *transaction,
                                               database_work *work, void *context,
                                               struct subtx_error *err);
/* One durable write of `work` (may be NULL), the unsaved steps, the draft and the header. */
MUST_CHECK enum subtx_status transaction_save(struct subtx_transaction *transaction,
                                              database_work *work, void *context,
                                              struct subtx_error *err);
/* What that puts besides `work`, for a write of another transaction's. */
MUST_CHECK enum subtx_status transaction_put(struct records *records,
                                             struct subtx_transaction *transaction,
                                             struct subtx_error *err);

/* Keeps the first reason why the transaction cannot commit. */
void transaction_fail(struct subtx_transaction *transaction, const struct subtx_error *cause);
/* SUBTX_OK if it is open and has not failed. */
MUST_CHECK enum subtx_status transaction_check_usable(const struct subtx_transaction *transaction,
                                                      struct subtx_error *err);
MUST_CHECK enum subtx_status
transaction_check_cancelled(const struct subtx_transaction *transaction, struct subtx_error *err);

MUST_CHECK bool known_add_names(struct known *known, const struct step *step);
/* Brings `transaction->known` up to date. */
MUST_CHECK enum subtx_status transaction_update_known(struct subtx_transaction *transaction,
                                                      struct subtx_error *err);

/* Adds the steps that are its work, whatever the outcome. False when the arena fails. */
MUST_CHECK bool transaction_work(const struct subtx_transaction *transaction, struct arena *arena,
                                 struct list *work);
/* Ends a batch, and lets writes fold back to where the innermost level began. */
void transaction_start_batch(struct subtx_transaction *transaction);
/* Forgets the changes of its draft that are not in the store. */
MUST_CHECK enum subtx_status transaction_reload_draft(struct subtx_transaction *transaction,
                                                      struct subtx_error *err);

void transaction_pop_level(struct subtx_transaction *transaction);

DEFINE_CLEANUP(struct subtx_transaction, transaction_free)

#endif
