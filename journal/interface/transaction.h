/*
 * transaction.h: what the engine may ask of a transaction, beyond subtx/journal.h.
 *
 * Paths are as a caller gave them, unless they are said to be clean. Links are followed while they
 * stay inside the project, a name that exists in another Unicode composition is used as it exists,
 * and hidden paths are refused. What is read is the project as the transaction has it, with
 * its draft and its queued changes.
 */
#ifndef JOURNAL_INTERFACE_TRANSACTION_H
#define JOURNAL_INTERFACE_TRANSACTION_H

#include "journal/base/hash.h"
#include "journal/base/path.h"
#include "journal/interface/view.h"
#include "journal/os/os.h"
#include "journal/scope/scope.h"

struct guard;
struct ignore;

/* Reading */

enum intent {
    INTENT_READ,
    INTENT_UPDATE, /* also check that it may be written, and wait for its claim, before reading */
};

struct opened_file {
    int fd;     /* read-only */
    char *path; /* clean, with links resolved */
    uint64_t size;
};

#define OPENED_FILE_NONE \
    {                    \
        .fd = -1         \
    }

void opened_file_release(struct opened_file *file);

/*
 * Opens a regular file. SUBTX_NOT_FOUND if it is absent; SUBTX_INVALID, with code "is_directory" or
 * "special_file", if it is something else. Never blocks on a FIFO.
 */
MUST_CHECK enum subtx_status transaction_open_file(struct subtx_transaction *transaction,
                                                   const char *path, enum intent intent,
                                                   struct opened_file *file,
                                                   struct subtx_error *err);

/* The same for reading, with fewer calls, where transaction_list() just gave a regular file. */
MUST_CHECK enum subtx_status transaction_open_listed(struct subtx_transaction *transaction,
                                                     const char *path, struct opened_file *file,
                                                     struct subtx_error *err);

struct listing {
    struct arena arena;
    const char *path;    /* clean, with links resolved */
    struct list entries; /* struct os_entry, sorted; without hidden paths and temporaries */
};

void listing_release(struct listing *listing);

/* SUBTX_NOT_FOUND if it is absent; SUBTX_INVALID ("not_directory") if it is no folder. */
MUST_CHECK enum subtx_status transaction_list(struct subtx_transaction *transaction,
                                              const char *path, struct listing *listing,
                                              struct subtx_error *err);

/* The clean path that a change of `path` would act on. It need not exist. The caller frees it. */
MUST_CHECK enum subtx_status transaction_resolve(struct subtx_transaction *transaction,
                                                 const char *path, enum follow follow,
                                                 char **resolved, struct subtx_error *err);

/* The same files by clean paths, with nothing hidden. It is another view during a check. */
const struct draft_view *transaction_view(const struct subtx_transaction *transaction);

/* As ignore_open() (git/git.h), with the `.gitignore` files of that view. */
MUST_CHECK enum subtx_status transaction_open_ignore(const struct subtx_transaction *transaction,
                                                     struct ignore **ignore,
                                                     struct subtx_error *err);

/* What it may do */

/* Checks a clean path against every scope in the chain, and against the guard. */
MUST_CHECK enum subtx_status transaction_check(const struct subtx_transaction *transaction,
                                               enum access access, const char *path,
                                               struct subtx_error *err);
MUST_CHECK enum subtx_status transaction_check_move(const struct subtx_transaction *transaction,
                                                    const char *source, const char *destination,
                                                    struct subtx_error *err);

/* NULL if it has none. */
struct guard *transaction_guard(const struct subtx_transaction *transaction);
/* Guards it from now on, if it was not as much already. Only the scopes that it began with count.
 */
MUST_CHECK enum subtx_status transaction_raise_guard(struct subtx_transaction *transaction,
                                                     enum subtx_guard level,
                                                     struct subtx_error *err);
/* Whether it does again what a model had a hand in. */
bool transaction_redoes_models_work(const struct subtx_transaction *transaction);
/* For such a one: from now on it is guarded as that work was, and hides what that hid. */
MUST_CHECK enum subtx_status transaction_inherit_guard(struct subtx_transaction *transaction,
                                                       struct subtx_error *err);
/* Under a guard, adds each other name of a file at or under one of the hidden `paths`. */
MUST_CHECK enum subtx_status transaction_add_hard_links(const struct subtx_transaction *transaction,
                                                        struct arena *arena, struct list *paths,
                                                        struct subtx_error *err);

/* The chain, outermost first; NULL past its end. */
const struct subtx_scope *transaction_scope_at(const struct subtx_transaction *transaction,
                                               size_t index);

/* Changes as a command made them, to be repeated exactly */

/* The version of a file that a command started from. */
enum base {
    BASE_CURRENT, /* the one that is there now */
    BASE_SAVED,   /* a copy, since somebody else has changed or deleted the file */
    BASE_UNKNOWN, /* so the change is kept for history, and can never land or be redone */
};

/*
 * Unlike a tool's change, its paths are clean and meant literally: a link at the path is itself
 * replaced, and so is a read-only file. A file that stays a file keeps its owner and attributes.
 * SUBTX_KIND_MKDIR of an existing folder changes its mode.
 */
struct exact_change {
    struct subtx_change change; /* `size` need not be set */
    int content_fd;             /* if not -1, a write's bytes come from this file */
    bool has_mode;
    uint32_t mode;
    bool is_parent; /* a folder that is made only to hold other changes, and needs no rule */
    /* If not 0, SUBTX_CONFLICT when a file or link to be replaced has this ctime or a later one. */
    int64_t unchanged_since_ns;
    int64_t modified_ns; /* of a write: when the command made it, or 0 for now */
    /* Of a write, or of the deletion of one file. With any but the first, ctime does not count. */
    enum base base;
    int base_fd; /* the saved copy */
    uint32_t base_mode;
};

/* As subtx_transaction_queue(). */
MUST_CHECK enum subtx_status transaction_queue_exact(struct subtx_transaction *transaction,
                                                     const struct exact_change *exact,
                                                     struct subtx_error *err);

/* As subtx_transaction_flush(), but a draft is not stored yet. */
MUST_CHECK enum subtx_status transaction_end_batch(struct subtx_transaction *transaction,
                                                   struct subtx_error *err);
/*
 * From now on changes are only drafted, for history to have them, whatever others claim or have
 * changed, and even if the work was cancelled. It can then only roll back.
 */
MUST_CHECK enum subtx_status transaction_stop_publishing(struct subtx_transaction *transaction,
                                                         struct subtx_error *err);

/* How far the work had come. Zero is its start. */
struct savepoint {
    size_t published; /* the count of steps */
    size_t drafted;   /* see draft.h */
    size_t held;      /* the count of steps in the draft */
};

struct savepoint transaction_savepoint(const struct subtx_transaction *transaction);
/* Whether some of what had been drafted by then has been retracted. */
bool transaction_went_back(const struct subtx_transaction *transaction, struct savepoint then);
/* Adds the borrowed paths that it has changed since then. Check the arena. */
void transaction_paths_since(const struct subtx_transaction *transaction, struct savepoint since,
                             struct arena *arena, struct list *paths);

/* Checking the work before it lands */

enum check {
    CHECK_ONLY,    /* on the project as it is */
    CHECK_TO_LAND, /* in the merge queue, on top of the drafts ahead. The commit then needs it. */
};

/*
 * Until the check ends, the transaction shows the project as it would be after its landing, merged
 * with others' edits, and must not be changed. SUBTX_CONFLICT if it could not land.
 */
MUST_CHECK enum subtx_status transaction_begin_check(struct subtx_transaction *transaction,
                                                     enum check check, struct subtx_error *err);
/*
 * Waits for the drafts ahead. Sets `again` if the verdict does not count, because one of them
 * dropped out or a file of the work changed. A commit that comes too late after a check that counts
 * fails with SUBTX_CONFLICT and the code "unverified", and the transaction goes on.
 */
MUST_CHECK enum subtx_status transaction_end_check(struct subtx_transaction *transaction,
                                                   bool passed, bool *again,
                                                   struct subtx_error *err);
/* Ends a check with no verdict, and leaves the queue. */
void transaction_abandon_check(struct subtx_transaction *transaction);

/*
 * If the draft has new conflicts with the project, this sets its side of them aside, and sets
 * `any`. Those paths then show the other writer's version, and the draft cannot land until each has
 * been changed again. SUBTX_CONFLICT if it cannot land for another reason, such as that.
 */
MUST_CHECK enum subtx_status transaction_set_conflicts_aside(struct subtx_transaction *transaction,
                                                             bool *any, struct subtx_error *err);
/* Appends both sides as patches. SUBTX_DENIED if the transaction may not read one of the files. */
MUST_CHECK enum subtx_status transaction_diff_conflicts(struct subtx_transaction *transaction,
                                                        struct buffer *own, struct buffer *other,
                                                        struct subtx_error *err);

/* Going on in another process */

enum checking {
    CHECK_OPTIONAL,
    CHECK_REQUIRED, /* nobody can commit it without one */
};

/* `settings` is text of the caller's own. Stored at once if a check is required. */
MUST_CHECK enum subtx_status transaction_set_terms(struct subtx_transaction *transaction,
                                                   const char *settings, enum checking checking,
                                                   struct subtx_error *err);
const char *transaction_settings(const struct subtx_transaction *transaction);

/*
 * Takes over the dead transaction of that number (interface/project.h), which is then open again
 * with its draft, its levels and its work folder. Of `callbacks`, which may be NULL, only the
 * callbacks count. Gives NULL if it has an owner or has ended.
 */
MUST_CHECK enum subtx_status transaction_resume(struct subtx_journal *journal, uint64_t number,
                                                const struct subtx_transaction_options *callbacks,
                                                struct subtx_transaction **transaction,
                                                struct subtx_error *err);
/* Closes every nested level, and keeps their changes. */
void transaction_drop_levels(struct subtx_transaction *transaction);
/* Stores its draft, and closes it without ending it: it is dead again. */
void transaction_suspend(struct subtx_transaction *transaction);

/* The transaction itself */

bool transaction_is_draft(const struct subtx_transaction *transaction);
/* Whether a nested level is open. */
bool transaction_is_nested(const struct subtx_transaction *transaction);

/* As in struct active_transaction (project.h). */
uint64_t transaction_number(const struct subtx_transaction *transaction);
struct subtx_journal *transaction_journal(const struct subtx_transaction *transaction);

/*
 * A descriptor of a folder in the store for the caller's own files, or a negative errno value. It
 * is removed when the transaction is closed, or else by recovery. While it holds a file named
 * WORK_UNCOLLECTED, recovery leaves the transaction alone, for the caller to resume it first.
 */
MUST_CHECK int transaction_open_work(const struct subtx_transaction *transaction);
#define WORK_UNCOLLECTED "uncollected"

/*
 * Stores the draft, and what became of the last steps, which otherwise wait for the next record.
 * Call it before a long wait. A failure fails the transaction.
 */
void transaction_checkpoint(struct subtx_transaction *transaction);
/* The same, even if only its terms or its levels have changed. */
void transaction_checkpoint_terms(struct subtx_transaction *transaction);

/* Why the transaction can no longer commit, or NULL while it can. */
const struct subtx_error *transaction_failure(const struct subtx_transaction *transaction);

/* Adds a line to the report's notes. */
PRINTF_LIKE(2, 3)
void transaction_note(struct subtx_transaction *transaction, const char *format, ...);

DEFINE_CLEANUP(struct subtx_transaction, subtx_transaction_close)

#endif
