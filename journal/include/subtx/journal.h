/*
 * subtx/journal.h: crash-safe transactions on a file tree.
 *
 * Open the project's journal, run subtx_recover() (subtx/recover.h), begin a transaction with a
 * scope, make changes, then commit or roll back. By default changes go to the real tree at once,
 * and if the process dies first, the next recovery takes them back. A draft's wait for the commit.
 *
 * Errors   A function that can fail returns a status and fills the caller's subtx_error, which is
 *          never NULL. Its outputs change only on success. The library never prints or exits.
 * Memory   Arguments are borrowed for the call unless stated otherwise. Functions that free or
 *          close accept NULL.
 * Structs  Zero a struct that has a `size` field and set that to its sizeof; zero means the
 *          default in every other field. Structs that the library hands out may grow at the end,
 *          so use them only through the pointer given. subtx_error and the lists (`items` and
 *          `count`) never grow.
 * Paths    Bytes, relative to the project root. An absolute path inside the root is accepted.
 * Threads  A journal and its transactions belong to one thread at a time. Other threads open
 *          their own. After fork(), the child may only exec or _exit. A callback runs on the
 *          calling thread, must return to it, and must not use the journal that called it.
 * Process  No signal handler is installed, but a SIGURG, which is ignored by default, can arrive
 *          while a file is inspected. Keep descriptors 0 to 2 open, or a stray message may be
 *          written into the store. Never open the store's files: closing one drops its locks.
 * Waiting  Reading history waits for no writer. A call that needs a lock which a stopped process
 *          holds gives up after 1 s, or after 60 s if that process is running: SUBTX_TIMEOUT, with
 *          the code "store_busy" and the holder's name. While the calling thread holds a lock,
 *          it blocks SIGTSTP, SIGTTIN and SIGTTOU.
 */
#ifndef SUBTX_JOURNAL_H
#define SUBTX_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SUBTX_API __attribute__((visibility("default")))

/* The version of these headers. */
#define SUBTX_VERSION_MAJOR 0
#define SUBTX_VERSION_MINOR 2
#define SUBTX_VERSION_PATCH 0

/* The version of the library in use, such as "0.2.0". */
SUBTX_API const char *subtx_version(void);

/* Errors */

/* Later releases may add statuses: treat an unknown one as a failure. */
enum subtx_status {
    SUBTX_OK = 0,
    SUBTX_INVALID = 1,      /* malformed input, or a call that makes no sense here */
    SUBTX_DENIED = 2,       /* outside the scope */
    SUBTX_NOT_FOUND = 3,    /* no such path, transaction or store */
    SUBTX_CLAIMED = 4,      /* another transaction holds the path */
    SUBTX_CONFLICT = 5,     /* the path is not as expected, and was left alone */
    SUBTX_LIMIT = 6,        /* a documented limit would be passed */
    SUBTX_CANCELLED = 7,    /* the caller asked to stop */
    SUBTX_TIMEOUT = 8,      /* a deadline passed */
    SUBTX_IO = 9,           /* the system refused: disk, permissions or memory */
    SUBTX_DAMAGED = 10,     /* the store is damaged or of a newer format */
    SUBTX_UNSUPPORTED = 11, /* this system lacks something that is needed */
    SUBTX_PROVIDER = 12,    /* a model or another server failed */
};

#define SUBTX_ID_MAX 64     /* bytes in a transaction id */
#define SUBTX_PATH_MAX 4095 /* bytes in a path */

struct subtx_error {
    enum subtx_status status;
    int system_error;              /* the errno behind it, or 0 */
    char code[48];                 /* a stable name for the cause, such as "out_of_scope" */
    char message[2048];            /* ready to print: the cause and the cure */
    char path[SUBTX_PATH_MAX + 1]; /* the path concerned, or "" */
    char holder[SUBTX_ID_MAX + 8]; /* with SUBTX_CLAIMED, the transaction in the way */
    uint64_t condition;            /* these two are for the subtx program, which adds its cures */
    char transaction[SUBTX_ID_MAX + 8];
    uint64_t reserved[22]; /* room for later releases */
};

/* The journal */

struct subtx_journal;

enum subtx_journal_flags {
    /* Create nothing: SUBTX_NOT_FOUND, with code "no_store", if the project has no store yet. */
    SUBTX_JOURNAL_EXISTING = 1 << 0,
};

struct subtx_journal_options {
    size_t size;
    const char *root; /* the project folder; required */
    /* Where stores are kept: $SUBTX_HOME, else $XDG_STATE_HOME/subtx, else ~/.local/state/subtx. */
    const char *home;
    uint64_t flags;
    /*
     * As transactions end, the oldest ended ones are pruned: past this age, and while stored
     * contents pass this size. UINT64_MAX is no limit. With neither set, they are pruned after 30
     * days, except those that deleted a file or never landed.
     */
    uint64_t history_days;
    uint64_t history_bytes;
};

/*
 * Opens the project's store, creating it if need be. One inside the project is refused. The store
 * follows a folder that is renamed, and one of an older format is upgraded.
 */
SUBTX_API enum subtx_status subtx_journal_open(const struct subtx_journal_options *options,
                                               struct subtx_journal **journal,
                                               struct subtx_error *err);
/* Close the journal's transactions first. */
SUBTX_API void subtx_journal_close(struct subtx_journal *journal);
/* The absolute paths of the project and of its store, valid until the journal is closed. */
SUBTX_API const char *subtx_journal_root(const struct subtx_journal *journal);
SUBTX_API const char *subtx_journal_store(const struct subtx_journal *journal);

/* Scopes */

/*
 * What a transaction may do. An empty scope allows reading only. Nothing under any `.git` is ever
 * written.
 *
 * A pattern is relative to the root. It is a path, which covers everything under it ("." is the
 * project), or a glob with `*`, `?`, `**` and `{a,b}`. Wildcards match dotfiles, `\` escapes and
 * brackets are literal.
 */
struct subtx_scope;

enum subtx_rule {
    SUBTX_RULE_ALL = 0,     /* write and delete */
    SUBTX_RULE_WRITE = 1,   /* create or change, with missing parents */
    SUBTX_RULE_DELETE = 2,  /* delete */
    SUBTX_RULE_PROTECT = 3, /* overrides the rules above */
    SUBTX_RULE_HIDE = 4,    /* as protect, and not even readable */
};

SUBTX_API enum subtx_status subtx_scope_new(struct subtx_scope **scope, struct subtx_error *err);
SUBTX_API void subtx_scope_free(struct subtx_scope *scope);
SUBTX_API enum subtx_status subtx_scope_add(struct subtx_scope *scope, enum subtx_rule rule,
                                            const char *pattern, struct subtx_error *err);
/* Allows this one move. So does delete on the source with write on the destination. */
SUBTX_API enum subtx_status subtx_scope_add_move(struct subtx_scope *scope, const char *source,
                                                 const char *destination, struct subtx_error *err);

/* Reports */

/* Later releases may add outcomes: only SUBTX_OUTCOME_COMMITTED means that the work stands. */
enum subtx_outcome {
    SUBTX_OUTCOME_OPEN = 0,
    SUBTX_OUTCOME_COMMITTED = 1,
    SUBTX_OUTCOME_ROLLED_BACK = 2,
    SUBTX_OUTCOME_UNRECOVERED =
        3,                     /* the rollback left paths that wait for an answer or for the disk */
    SUBTX_OUTCOME_WAITING = 4, /* a draft that the subtx program keeps for a person's review */
};

struct subtx_list {
    const char *const *items;
    size_t count;
};

struct subtx_move {
    const char *source;
    const char *destination;
    const char *reason; /* of a held move: why it was not taken back */
    bool resumes;       /* of a held move: its group's undo had begun */
};

struct subtx_moves {
    const struct subtx_move *const *items;
    size_t count;
};

/* What became of a transaction. Its strings are never NULL. */
struct subtx_report {
    const char *id;
    const char *description;
    enum subtx_outcome outcome;
    /* "completed", "crashed", or what subtx_transaction_rollback() was given; "" while open. */
    const char *reason;
    int64_t started_ms; /* since the epoch */
    int64_t ended_ms;   /* of a crashed transaction, its last record; 0 while open */
    struct subtx_list written;
    struct subtx_list deleted;
    struct subtx_moves moved;
    struct subtx_list restored;
    struct subtx_list unrecovered;
    struct subtx_moves held_moves;
    struct subtx_list changed_by_others;
    struct subtx_list notes;
    const char *attachment;   /* see subtx_transaction_attach() */
    struct subtx_list merged; /* paths at which a draft landed beside somebody else's edit */
    /* Of work that another agent did itself, and that the subtx program recorded. */
    const char *agent;          /* such as "claude"; "" for all other work */
    struct subtx_list inferred; /* paths that changed while its commands ran, perhaps not by them */
    struct subtx_list gaps;     /* sentences on what could not be recorded */
};

SUBTX_API void subtx_report_free(struct subtx_report *report);

/* Transactions */

struct subtx_transaction;

enum subtx_mode {
    SUBTX_MODE_LIVE = 0,  /* each change reaches the project at once */
    SUBTX_MODE_DRAFT = 1, /* none does before the commit; see subtx_transaction_read() */
};

enum subtx_on_conflict {
    SUBTX_ON_CONFLICT_REFUSE = 0,
    SUBTX_ON_CONFLICT_ACCEPT = 1, /* another writer's version stays, and the work commits */
    SUBTX_ON_CONFLICT_MERGE = 2,  /* for drafts: both edits land. There, ACCEPT means the same. */
};

/* What is refused beyond the scope, because what is read can leave the machine. */
enum subtx_guard {
    SUBTX_GUARD_NONE = 0,
    /* Hides `.git`, and untracked files that usually hold secrets, such as `.env` and keys. */
    SUBTX_GUARD_SECRETS = 1,
    /* Also protects what runs later with the user's rights, such as hooks and agents' settings. */
    SUBTX_GUARD_MODEL = 2,
};

/* What an undo does with the changes behind a report's `inferred`, which may be a person's. */
enum subtx_inferred {
    SUBTX_INFERRED_REFUSE = 0, /* SUBTX_INVALID, with the code "inferred", if there are any */
    SUBTX_INFERRED_TAKE = 1,
    SUBTX_INFERRED_LEAVE =
        2, /* they stay, as do the agent's edits that cannot be parted from them */
};

struct subtx_transaction_options {
    size_t size;
    const char *id; /* must be new: letters, digits, `_`, `-` and `.`; random by default */
    const char *description;
    const struct subtx_scope *scope;   /* copied; NULL is read-only */
    const struct subtx_scope *ceiling; /* copied; a second scope that must allow it too */
    uint64_t wait_claims_ms;           /* how long to wait for a claimed path */
    enum subtx_on_conflict on_conflict;
    /*
     * Polled in waits and in long batches, but never in a rollback. If it is set, a transaction
     * that has begun waits for the store until this says to stop.
     */
    bool (*cancelled)(void *context);
    /* Told how far a long batch or rollback has come, in steps. */
    void (*progress)(void *context, size_t done, size_t total);
    void *context;
    /* A file that the scope or the ceiling names is let through. */
    enum subtx_guard guard;
    bool scope_from_model;     /* then only the ceiling can name one */
    struct subtx_list exposed; /* copied; secret files, or folders of them, to let through too */
    enum subtx_mode mode;
    enum subtx_inferred inferred;
};

/*
 * Claims every file that the scope names exactly and makes the intent durable. Paths under a
 * pattern are claimed at first touch. On failure nothing was stored. What goes wrong once the
 * intent is stored is reported by the transaction's next change or its commit, here and in undo
 * and redo, so that the failure gets an outcome.
 */
SUBTX_API enum subtx_status subtx_transaction_begin(struct subtx_journal *journal,
                                                    const struct subtx_transaction_options *options,
                                                    struct subtx_transaction **transaction,
                                                    struct subtx_error *err);
/* Rolls back first if the transaction has not ended. */
SUBTX_API void subtx_transaction_close(struct subtx_transaction *transaction);
SUBTX_API const char *subtx_transaction_id(const struct subtx_transaction *transaction);

enum subtx_change_kind {
    SUBTX_KIND_WRITE = 0, /* `content` to `path`, through links; keeps mode, owner and attributes */
    SUBTX_KIND_SYMLINK = 1, /* makes `path` a link whose text is `content` */
    SUBTX_KIND_DELETE = 2,  /* a link itself, never its target */
    SUBTX_KIND_MOVE = 3,    /* `path` to `destination`, which must not exist */
    SUBTX_KIND_MKDIR = 4,   /* an existing folder is no error */
};

enum subtx_change_flags {
    SUBTX_CHANGE_RECURSIVE = 1 << 0, /* delete a folder with all that is in it */
    SUBTX_CHANGE_EXECUTABLE = 1 << 1,
    SUBTX_CHANGE_NOT_EXECUTABLE = 1 << 2,
    SUBTX_CHANGE_CREATE = 1 << 3, /* refuse to replace anything */
};

/* Missing parent folders are made. */
struct subtx_change {
    size_t size;
    enum subtx_change_kind kind;
    const char *path;
    const char *destination;
    const void *content;
    size_t content_size;
    const char *if_hash; /* SUBTX_CONFLICT unless the file has this BLAKE2b-256, in hex */
    uint64_t flags;
};

/*
 * Makes one change, durably. On failure the tree is as it was and the transaction goes on, unless
 * a sync failed or the change could not be taken back: then it can only roll back. A draft's
 * changes become durable with subtx_transaction_flush(), or with its outcome.
 */
SUBTX_API enum subtx_status subtx_transaction_change(struct subtx_transaction *transaction,
                                                     const struct subtx_change *change,
                                                     struct subtx_error *err);

/*
 * Many changes cost far fewer syncs as a batch: queue each, then flush. Queuing checks the change
 * and copies it; the tree may show it any time until the flush. If either call fails, the whole
 * batch is taken back. Changing, nesting and committing flush first.
 */
SUBTX_API enum subtx_status subtx_transaction_queue(struct subtx_transaction *transaction,
                                                    const struct subtx_change *change,
                                                    struct subtx_error *err);
SUBTX_API enum subtx_status subtx_transaction_flush(struct subtx_transaction *transaction,
                                                    struct subtx_error *err);

/*
 * Gives a file's bytes as the transaction has them, through its draft and through links. A NUL
 * follows them. The caller frees `content` with free().
 */
SUBTX_API enum subtx_status subtx_transaction_read(struct subtx_transaction *transaction,
                                                   const char *path, char **content, size_t *size,
                                                   struct subtx_error *err);

/*
 * Opens a nested level, bound by `scope` (copied; NULL adds no bound) and by every scope around
 * it. Absorbing keeps its changes as part of the level around it. Retracting takes them back; if
 * somebody else's edit prevents that, the transaction can only roll back. Both end the level.
 */
SUBTX_API enum subtx_status subtx_transaction_nest(struct subtx_transaction *transaction,
                                                   const struct subtx_scope *scope,
                                                   struct subtx_error *err);
SUBTX_API enum subtx_status subtx_transaction_absorb(struct subtx_transaction *transaction,
                                                     struct subtx_error *err);
SUBTX_API enum subtx_status subtx_transaction_retract(struct subtx_transaction *transaction,
                                                      struct subtx_error *err);

/* Sets text of the caller's own, which is stored with the outcome and returned in reports. */
SUBTX_API enum subtx_status subtx_transaction_attach(struct subtx_transaction *transaction,
                                                     const char *text, struct subtx_error *err);

/*
 * SUBTX_OK means that the work would survive a power cut. SUBTX_CONFLICT means that somebody else
 * changed a path that the transaction named or touched, in a way that it may not or cannot merge;
 * or, with the code "other_branch", that git has left the branch on which a draft began. After any
 * failure, roll back. History keeps the work either way.
 */
SUBTX_API enum subtx_status subtx_transaction_commit(struct subtx_transaction *transaction,
                                                     struct subtx_error *err);

/*
 * Takes everything back and stores `reason`, a short word. SUBTX_OK means that the outcome is
 * durably "rolled back". After any failure it is "unrecovered" and recovery takes over:
 * SUBTX_CONFLICT if paths that somebody else changed were left alone, SUBTX_IO if the disk refused,
 * SUBTX_TIMEOUT if the store stayed locked.
 */
SUBTX_API enum subtx_status subtx_transaction_rollback(struct subtx_transaction *transaction,
                                                       const char *reason, struct subtx_error *err);

/* The transaction as it stands, open or ended. The caller frees the report. */
SUBTX_API enum subtx_status subtx_transaction_report(const struct subtx_transaction *transaction,
                                                     struct subtx_report **report,
                                                     struct subtx_error *err);

/* History */

/* `id` may be a unique prefix, or "last": the transaction that ended last. */
SUBTX_API enum subtx_status subtx_history_find(struct subtx_journal *journal, const char *id,
                                               struct subtx_report **report,
                                               struct subtx_error *err);

/* Shows `visit` each ended transaction, newest first, until it returns false. */
SUBTX_API enum subtx_status subtx_history_list(struct subtx_journal *journal,
                                               bool (*visit)(void *context,
                                                             const struct subtx_report *report),
                                               void *context, struct subtx_error *err);

/*
 * Begins a transaction that takes back the committed work of `id`, or does rolled-back or undone
 * work again, merging around later edits. The caller commits it or rolls it back. If later edits
 * are in the way, SUBTX_CONFLICT names them and nothing has changed.
 *
 * With a NULL `id`, undo takes the newest commit that is neither an undo nor undone, and redo the
 * work most recently rolled back or undone. `options` may be NULL; its `scope` is not used.
 */
SUBTX_API enum subtx_status subtx_history_undo(struct subtx_journal *journal, const char *id,
                                               const struct subtx_transaction_options *options,
                                               struct subtx_transaction **transaction,
                                               struct subtx_error *err);
SUBTX_API enum subtx_status subtx_history_redo(struct subtx_journal *journal, const char *id,
                                               const struct subtx_transaction_options *options,
                                               struct subtx_transaction **transaction,
                                               struct subtx_error *err);

#ifdef __cplusplus
}
#endif

#endif
