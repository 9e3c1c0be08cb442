/*
 * workspace.h: a folder in which a transaction's commands work, and collecting their changes.
 *
 *     prepare -> the command runs (watch) -> confirm_end -> collect -> add -> reset
 *
 * A command sees the project as the transaction has it, and never writes to the real tree. A
 * workspace runs nothing, and knows nothing of what else a command can reach. After a trial, whose
 * writes are dropped, leave out the last three.
 */
#ifndef ENGINE_WORKSPACE_WORKSPACE_H
#define ENGINE_WORKSPACE_WORKSPACE_H

#include "engine/workspace/common/backend.h"

struct workspace;

/* Zero is empty. Lists hold clean paths, which last until the workspace is next prepared. */
struct workspace_report {
    struct arena arena;
    /* From collecting. */
    bool has_changes;
    struct list scratch;
    /* From adding. */
    struct list written;
    struct list deleted;
    struct list moved; /* source, then destination */
    struct list named; /* ignored paths that were added because the scope names them */
    struct list lost;  /* what workspace_add_allowed() left out */
};

void workspace_report_release(struct workspace_report *report);

/*
 * Borrows all. Its files go in the transaction's work folder, which recovery removes after a crash;
 * an overlay's go in `memory` where that cannot hold them. Mirrors outlast it (pool.h).
 */
MUST_CHECK enum subtx_status workspace_open(struct subtx_transaction *transaction,
                                            enum view_kind kind, struct folder_handle memory,
                                            struct workspace **workspace, struct subtx_error *err);
void workspace_close(struct workspace *workspace);
DEFINE_CLEANUP(struct workspace, workspace_close)

/* The patterns in `scratch` hold for later commands too. The view lasts until the next call. */
MUST_CHECK enum subtx_status workspace_prepare(struct workspace *workspace, enum workspace_use use,
                                               enum ignored_paths ignored,
                                               const struct list *scratch, struct copy_hooks hooks,
                                               struct project_view *view, struct subtx_error *err);
/* Takes the workspace. Call it often while the command runs. */
void workspace_watch(void *context);
/* Says that no process of the command is left. Without that, its mirror is never used again. */
void workspace_confirm_end(struct workspace *workspace);
/* A change that cannot stand is no failure yet. */
MUST_CHECK enum subtx_status workspace_collect(struct workspace *workspace,
                                               struct workspace_report *report,
                                               struct subtx_error *err);
/* Adds the changes to the transaction, durably: all or none. */
MUST_CHECK enum subtx_status workspace_add(struct workspace *workspace,
                                           struct workspace_report *report,
                                           struct subtx_error *err);
/* Instead, or after that has failed: keeps those within the scope for history. The transaction can
 * then only roll back. */
MUST_CHECK enum subtx_status workspace_add_allowed(struct workspace *workspace,
                                                   struct workspace_report *report,
                                                   struct subtx_error *err);

enum workspace_scratch {
    SCRATCH_KEEP_ALL,
    SCRATCH_DROP_NEW,
};

/* Leaves only scratch. If that fails, so does the next preparing. */
void workspace_reset(struct workspace *workspace, enum workspace_scratch scratch);

/*
 * For a resumed transaction whose process died in mid-command: collects what that left, once its
 * processes have ended, and keeps it as workspace_add_allowed() does.
 */
MUST_CHECK enum subtx_status workspace_salvage(struct subtx_transaction *transaction,
                                               struct subtx_error *err);
/*
 * If that cannot be done, this moves the command's files to `name` in the store, so that
 * recovery can go on. Gives 0 or a negative errno value.
 */
MUST_CHECK int workspace_set_aside(const struct subtx_journal *journal, uint64_t number,
                                   int work_fd, const char *name);

#endif
