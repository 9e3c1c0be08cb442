/*
 * recorded.h: changes that another program has made, adopted as transactions after the fact.
 *
 *     before its tool runs   recording_open, recording_keep, recording_put_memo, recording_save
 *     afterwards             recording_open, recording_memos, recording_compare, recording_adopt,
 *                            recording_drop_memo, recording_save
 *
 * A recorded transaction is committed from its first step, and grows with each later one. It never
 * has an owner, so a kill leaves nothing to recover. Nothing here changes the project.
 *
 * Whatever is put, dropped, adopted or noted reaches the store in recording_save(), in one commit;
 * until then, reads do not show it. Paths are clean (journal_resolve()). All that is handed out
 * lasts until the recording is closed, and all that is handed in is copied.
 */
#ifndef JOURNAL_INTERFACE_RECORDED_H
#define JOURNAL_INTERFACE_RECORDED_H

#include "journal/base/arena.h"
#include "journal/base/error.h"
#include "journal/model/state.h"

struct recording;

/*
 * A project has one open recording at a time, so that what was read still holds when it is saved.
 * SUBTX_TIMEOUT ("store_busy") if another is still open after `wait_ms`.
 */
MUST_CHECK enum subtx_status recording_open(struct subtx_journal *journal, uint64_t wait_ms,
                                            struct recording **recording, struct subtx_error *err);
/* Durable on success, and free if there is nothing to save. After a failure, only close it. */
MUST_CHECK enum subtx_status recording_save(struct recording *recording, struct subtx_error *err);
/* Forgets what was not saved. */
void recording_close(struct recording *recording);

/* Versions */

struct kept_version {
    const char *path;
    struct version version;
};

/*
 * Copies what is at `path` now, and adds a struct kept_version for it, for each missing folder
 * above it, and for all that is in a folder. A link is not followed. The contents are stored only
 * if a memo or a step that is saved refers to them.
 */
MUST_CHECK enum subtx_status recording_keep(struct recording *recording, const char *path,
                                            struct list *kept, struct subtx_error *err);
/* The same for that one path, whatever is above or in it. */
MUST_CHECK enum subtx_status recording_observe(struct recording *recording, const char *path,
                                               struct version *version, struct subtx_error *err);

/* Takes contents from elsewhere, which `send` gives to the sink. Sets their size and hash. */
typedef enum subtx_status content_sender(void *context, const struct sink *sink,
                                         struct subtx_error *err);
MUST_CHECK enum subtx_status recording_import(struct recording *recording, content_sender *send,
                                              void *context, struct state *state,
                                              struct subtx_error *err);

/* The contents of both sides must have been kept, observed or imported, or be held by a memo. */
struct recorded_change {
    const char *path;
    struct version before; /* its identity may be zero */
    struct version after;
};

/*
 * Adds a struct recorded_change for each of the `kept` that differs now, and for what is new in a
 * kept folder or in one that has taken the place of a path that was asked for.
 */
MUST_CHECK enum subtx_status recording_compare(struct recording *recording, const struct list *kept,
                                               struct list *changes, struct subtx_error *err);

/* Transactions */

/*
 * Changes with one key go to one transaction, until an undo of that has begun, even of a part or
 * as a dry run, or it is pruned; then they start another.
 */
struct recorded_work {
    const char *key;         /* of any length */
    const char *agent;       /* such as "claude" */
    const char *description; /* NULL or "" keeps the one that it has */
};

enum evidence {
    EVIDENCE_EXACT,    /* the agent named the path */
    EVIDENCE_INFERRED, /* it changed while the agent's command ran */
};

/*
 * Adds the changes (struct recorded_change, in any order, one for each path) as steps. A made or
 * removed folder needs a change of its own, as does each thing in it. Equal sides are skipped, and
 * one that is KIND_OPAQUE becomes a gap. Without a step or a gap, no transaction is made.
 */
MUST_CHECK enum subtx_status recording_adopt(struct recording *recording,
                                             const struct recorded_work *work,
                                             const struct list *changes, enum evidence evidence,
                                             struct subtx_error *err);
/* Says in a sentence what could not be recorded. It shows in the report's `gaps`, once. */
MUST_CHECK enum subtx_status recording_note_gap(struct recording *recording,
                                                const struct recorded_work *work, const char *gap,
                                                struct subtx_error *err);

enum work_standing {
    WORK_NOT_BEGUN,
    WORK_BEGINS, /* with the next save */
    WORK_BEGUN,
};

/* Whether there is a transaction to which changes with that key would go. */
MUST_CHECK enum subtx_status recording_find_work(struct recording *recording, const char *key,
                                                 enum work_standing *standing,
                                                 struct subtx_error *err);
/*
 * Adds `texts`, which may be empty, to its trail (trail.h), and gives it the work's description.
 * That neither begins a transaction nor moves it in history.
 */
MUST_CHECK enum subtx_status recording_annotate(struct recording *recording,
                                                const struct recorded_work *work,
                                                const struct list *texts, struct subtx_error *err);

/* Memos: the caller's own records, such as calls that are pending. They last until dropped. */

enum {
    MEMO_NAME_MAX = 400,
};

struct memo {
    const char *name;
    const char *text;
    struct list kept; /* struct kept_version, whose contents it holds against pruning */
    int64_t put_ms;   /* since the epoch; set by recording_put_memo() */
};

/* Adds a struct memo for each whose name starts with `prefix`, in order of name. */
MUST_CHECK enum subtx_status recording_memos(struct recording *recording, const char *prefix,
                                             struct list *memos, struct subtx_error *err);
/* The same without a recording, and so without waiting. It writes nothing. */
MUST_CHECK enum subtx_status journal_memos(struct subtx_journal *journal, const char *prefix,
                                           struct arena *arena, struct list *memos,
                                           struct subtx_error *err);
/* Replaces any of that name. */
MUST_CHECK enum subtx_status recording_put_memo(struct recording *recording,
                                                const struct memo *memo, struct subtx_error *err);
/* One that is not there is no error. */
MUST_CHECK enum subtx_status recording_drop_memo(struct recording *recording, const char *name,
                                                 struct subtx_error *err);

/* What subtx itself has done meanwhile */

struct ended_work {
    const struct subtx_report *report; /* its paths are those that it changed */
    bool is_undo;                      /* one that has committed; likewise the next */
    bool is_redo;
    const struct subtx_report *target; /* of either; NULL if that has been pruned */
    const char *target_key;            /* if the target is recorded work; else NULL */
};

/*
 * Adds a struct ended_work, oldest first, for each transaction that is not recorded work and has
 * committed, or rolled published steps back, since `*place` in history, which it then moves to the
 * end. With a NULL `ended`, it only does that.
 */
MUST_CHECK enum subtx_status recording_ended_since(struct recording *recording, uint64_t *place,
                                                   struct list *ended, struct subtx_error *err);

DEFINE_CLEANUP(struct recording, recording_close)

#endif
