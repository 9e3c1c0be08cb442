/*
 * workspace.h: a folder in which a transaction's commands work, and collecting their changes.
 *
 *     prepare -> the command runs (watch) -> check_siblings -> collect -> publish -> reset
 *
 * The real tree is untouched until publishing. A workspace runs nothing, and knows nothing of what
 * else a command can reach. After a trial, whose writes are dropped, leave out the last three.
 */
#ifndef ENGINE_WORKSPACE_WORKSPACE_H
#define ENGINE_WORKSPACE_WORKSPACE_H

#include "engine/workspace/view.h"
#include "journal/interface/transaction.h"

struct workspace;

/* Zero is empty. Lists hold clean paths, which last until the workspace is next prepared. */
struct workspace_report {
    struct arena arena;
    /* From checking siblings. */
    uint64_t commits; /* as of the start, for transaction_commit_unless_overtaken() */
    bool overtaken;   /* somebody has committed since */
    bool disturbed;   /* the command may have seen another transaction's unfinished change */
    bool may_have_seen_temporaries; /* others took more steps than were foretold */
    /* From collecting. */
    bool has_changes;
    struct list scratch;
    /* From publishing. */
    struct list written;
    struct list deleted;
    struct list moved; /* source, then destination */
    struct list named; /* ignored paths that were published because the scope names them */
    struct list lost;  /* what workspace_publish_allowed() left out */
};

/*
 * Borrows all. Its files go in the transaction's work folder, which recovery removes
 * after a crash; or in `memory`, where that cannot hold them.
 */
MUST_CHECK enum subtx_status workspace_open(struct subtx_transaction *transaction,
                                            struct folder_handle memory,
                                            struct workspace **workspace, struct subtx_error *err);
void workspace_close(struct workspace *workspace);
DEFINE_CLEANUP(struct workspace, workspace_close)

enum workspace_use {
    WORKSPACE_WORK,
    WORKSPACE_TRIAL,
};

/* The patterns in `scratch` hold for later commands too. The view lasts until the next call. */
MUST_CHECK enum subtx_status workspace_prepare(struct workspace *workspace, enum workspace_use use,
                                               const struct list *scratch,
                                               struct project_view *view, struct subtx_error *err);
/* Takes the workspace. Call it often while the command runs. */
void workspace_watch(void *workspace);
MUST_CHECK enum subtx_status workspace_check_siblings(struct workspace *workspace,
                                                      struct workspace_report *report,
                                                      struct subtx_error *err);
/* A change that may not be published is no failure yet. */
MUST_CHECK enum subtx_status workspace_collect(struct workspace *workspace,
                                               struct workspace_report *report,
                                               struct subtx_error *err);
/* All or nothing. */
MUST_CHECK enum subtx_status workspace_publish(struct workspace *workspace,
                                               struct workspace_report *report,
                                               struct subtx_error *err);
/* All but each topmost change in which something is refused. */
MUST_CHECK enum subtx_status workspace_publish_allowed(struct workspace *workspace,
                                                       struct workspace_report *report,
                                                       struct subtx_error *err);

enum workspace_scratch {
    SCRATCH_KEEP_ALL,
    SCRATCH_DROP_NEW,
};

/* Leaves only scratch. If that fails, so does the next preparing. */
void workspace_reset(struct workspace *workspace, enum workspace_scratch scratch);

#endif
