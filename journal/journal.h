/* journal.h: what the layers above may ask of a journal beyond its public header. */
#ifndef JOURNAL_JOURNAL_H
#define JOURNAL_JOURNAL_H

#include "journal/base/arena.h"
#include "journal/base/limits.h"
#include "journal/model/state.h"
#include "journal/tree/resolve.h"

/* As tree_resolve(), in the journal's project. */
MUST_CHECK enum subtx_status journal_resolve(const struct subtx_journal *journal, const char *path,
                                             enum follow follow, char **resolved,
                                             struct subtx_error *err);

/* Borrowed descriptors of the project's root and of the store's folder. */
int journal_root_fd(const struct subtx_journal *journal);
int journal_store_fd(const struct subtx_journal *journal);

/* The folder that holds every project's store: `given`, else the default. The caller frees it. */
MUST_CHECK enum subtx_status journal_home(const char *given, char **home, struct subtx_error *err);

/* A transaction that is open or unrecovered. */
struct active_transaction {
    uint64_t number;
    const struct subtx_report *report;
    bool alive; /* a process owns it; otherwise it needs recovery */
};

/* Adds a struct active_transaction for each, oldest first. Writes nothing. */
MUST_CHECK enum subtx_status journal_active(struct subtx_journal *journal, struct arena *arena,
                                            struct list *active, struct subtx_error *err);

/* The same without the reports. */
MUST_CHECK enum subtx_status journal_owners(struct subtx_journal *journal, struct arena *arena,
                                            struct list *active, struct subtx_error *err);

struct project_status {
    const char *root; /* where it was last seen; it may be gone. "" if unknown. */
    const char *store;
    const char *problem; /* why the store cannot be read, or NULL */
    struct list active;  /* struct active_transaction */
};

/* Adds a struct project_status for every store under `home` (NULL for the default). */
MUST_CHECK enum subtx_status journal_survey(const char *home, struct arena *arena,
                                            struct list *projects, struct subtx_error *err);

DEFINE_CLEANUP(struct subtx_journal, subtx_journal_close)
DEFINE_CLEANUP(struct subtx_report, subtx_report_free)

#endif
