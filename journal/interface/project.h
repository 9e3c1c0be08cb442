/* project.h: what the engine may ask of a project's journal, beyond subtx/journal.h. */
#ifndef JOURNAL_INTERFACE_PROJECT_H
#define JOURNAL_INTERFACE_PROJECT_H

#include "journal/base/limits.h"
#include "journal/base/path.h"

/* The clean path, free of links, that `path` means in the project. The caller frees it. */
MUST_CHECK enum subtx_status journal_resolve(const struct subtx_journal *journal, const char *path,
                                             enum follow follow, char **resolved,
                                             struct subtx_error *err);

/* Borrowed descriptors of the project's root and of the store's folder. */
int journal_root_fd(const struct subtx_journal *journal);
int journal_store_fd(const struct subtx_journal *journal);

/* The folder that holds every project's store: `given`, else the default. The caller frees it. */
MUST_CHECK enum subtx_status journal_home(const char *given, char **home, struct subtx_error *err);

/* Unfinished work */

/* A transaction that is open, unrecovered or waiting. */
struct active_transaction {
    uint64_t number;
    const struct subtx_report *report;
    bool alive;         /* a process owns it; otherwise it needs recovery, unless it waits */
    bool waits;         /* for review, with no owner and nothing of it in the project */
    bool has_published; /* it is more than a draft: some of it may be in the project */
};

/* Adds a struct active_transaction for each, the waiting ones last. Writes nothing. */
MUST_CHECK enum subtx_status journal_active(struct subtx_journal *journal, struct arena *arena,
                                            struct list *active, struct subtx_error *err);

/* The same without the reports, and without the drafts that only wait for review. */
MUST_CHECK enum subtx_status journal_owners(struct subtx_journal *journal, struct arena *arena,
                                            struct list *active, struct subtx_error *err);

/* Its work folder if that holds WORK_UNCOLLECTED (transaction.h); else a negative errno value. */
MUST_CHECK int journal_open_uncollected(const struct subtx_journal *journal, uint64_t number);

/* Whether that transaction is an open draft which cannot commit without a check. */
MUST_CHECK enum subtx_status journal_requires_check(struct subtx_journal *journal, uint64_t number,
                                                    bool *required, struct subtx_error *err);

struct project_status {
    const char *root; /* where it was last seen; it may be gone. "" if unknown. */
    const char *store;
    const struct subtx_error *problem; /* why the store cannot be read, or NULL */
    struct list active;                /* struct active_transaction */
};

/* Adds a struct project_status for every store under `home` (NULL for the default). */
MUST_CHECK enum subtx_status journal_survey(const char *home, struct arena *arena,
                                            struct list *projects, struct subtx_error *err);

/* History */

/* `id` is a whole id, a unique prefix, or "last" or NULL for the one that ended last. */
MUST_CHECK enum subtx_status history_number(struct subtx_journal *journal, const char *id,
                                            uint64_t *number, struct subtx_error *err);

/* The id of the latest in history that has changes, else of the latest; NULL if there is none. */
MUST_CHECK enum subtx_status history_latest_work(struct subtx_journal *journal, struct arena *arena,
                                                 const char **id, struct subtx_error *err);

/* Starts the line that stands in for a file too large to compare. */
#define HISTORY_LEFT_OUT "# left out, being larger than 64 MiB: "

/*
 * Sends `sink` a patch that `git apply` takes, one file at a time, for a transaction of any
 * outcome; `id` is as for subtx_history_find(). A file past 64 MiB is only named. Unless
 * `visible` is NULL, the patch may leave the machine: paths that it hides are left out, and secret
 * files are only named.
 */
MUST_CHECK enum subtx_status history_diff(struct subtx_journal *journal, const char *id,
                                          const struct subtx_scope *visible,
                                          const struct sink *sink, struct subtx_error *err);

/* The guard that it ran under. `id` is as for subtx_history_find(). */
MUST_CHECK enum subtx_status history_guard(struct subtx_journal *journal, const char *id,
                                           enum subtx_guard *guard, struct subtx_error *err);
MUST_CHECK enum subtx_status history_guard_of(struct subtx_journal *journal, uint64_t number,
                                              enum subtx_guard *guard, struct subtx_error *err);

struct pruning {
    bool everything; /* set by the caller, to drop all that has ended whatever its age */
    uint64_t removed;
    uint64_t freed_bytes; /* of contents */
    uint64_t kept;
    uint64_t kept_bytes;
};

/* All that is due, and whatever a crash left behind in the store. Gives the space back. */
MUST_CHECK enum subtx_status history_prune(struct subtx_journal *journal, struct pruning *pruning,
                                           struct subtx_error *err);

/* Checking a store. Nothing in it is repaired. */

/* Where the store of the project at `root` is, or would be. The caller frees the path. */
MUST_CHECK enum subtx_status journal_locate(const char *root, char **path, struct subtx_error *err);
/* SUBTX_INVALID ("store_in_project") if `path` lies in the project. */
MUST_CHECK enum subtx_status store_check_outside(const char *path, const char *root,
                                                 struct subtx_error *err);

struct audit {
    uint64_t transactions;
    uint64_t running;
    uint64_t waiting; /* for recovery, or for an answer */
    uint64_t for_review;
    uint64_t blobs;
    uint64_t disk_bytes; /* of the whole folder */
};

/*
 * Verifies every record and blob of the store at `path`, and that they refer to one another as
 * they should. SUBTX_DAMAGED names the first fault; SUBTX_NOT_FOUND means that there is no store.
 */
MUST_CHECK enum subtx_status store_audit(const char *path, struct audit *audit,
                                         struct subtx_error *err);

/*
 * Verifies the pages and checksums of any other database, in the folder `path`, whatever its
 * records mean. The rest is as above.
 */
MUST_CHECK enum subtx_status store_audit_database(const char *path, struct subtx_error *err);

DEFINE_CLEANUP(struct subtx_journal, subtx_journal_close)
DEFINE_CLEANUP(struct subtx_report, subtx_report_free)

#endif
