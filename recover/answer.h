/*
 * answer.h: what becomes of the paths that a rollback held.
 *
 * An answer is stored with a fingerprint of what was at those paths when it was asked for. It
 * counts only while that is unchanged, and so survives a crash without outliving its question.
 */
#ifndef RECOVER_ANSWER_H
#define RECOVER_ANSWER_H

#include "journal/base/arena.h"
#include "journal/base/error.h"
#include "journal/base/hash.h"

/* These values are stored. */
enum answer {
    ANSWER_NONE = 0,
    ANSWER_KEEP = 1,
    ANSWER_RESTORE = 2,
    ANSWER_MERGE = 3,
};

/* One path, or one group of moves. It lasts until the transaction is rolled back again. */
struct held {
    const struct unit *unit;
    const char *path;
    const char *reason;
    struct list paths; /* all that it concerns, sorted */
    struct list moves; /* struct subtx_move */
    struct hash fingerprint;
    enum answer answer;
    bool can_restore; /* these two are set by answers_assess() */
    bool can_merge;
    bool applied;
    bool outdated; /* its answer was dropped, since the paths changed */
};

/* Adds a struct held for each that the last rollback left, with any stored answer that counts. */
MUST_CHECK enum subtx_status answers_list(struct subtx_transaction *orphan, struct arena *arena,
                                          struct list *held, struct subtx_error *err);
MUST_CHECK enum subtx_status answers_assess(struct subtx_transaction *orphan,
                                            const struct list *held, struct subtx_error *err);

/* Takes the fingerprint anew, just before the paths are shown to somebody. */
MUST_CHECK enum subtx_status answer_refresh(const struct subtx_transaction *orphan,
                                            struct held *held, struct subtx_error *err);

/* Stores the answers of some of them, durably. */
MUST_CHECK enum subtx_status answers_store(struct subtx_transaction *orphan,
                                           const struct list *held, struct subtx_error *err);

/* An orphan, and what answers_list() gave for it. */
struct answering {
    struct subtx_transaction *orphan;
    const struct list *held;
};

/*
 * Acts on the answers of each struct answering in `all`, and sets `applied` where that worked. All
 * restoring and merging is one new transaction, begun with `options`, so one undo brings back what
 * it replaced. An answer that is outdated or fails is dropped with a note, so that the question
 * comes again. Roll each orphan back again afterwards.
 */
void answers_apply(const struct list *all, const struct subtx_transaction_options *options);

#endif
