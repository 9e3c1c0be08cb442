/*
 * sandbox.h: commands inside a transaction.
 *
 * A command sees the project through an overlay, and the real tree is untouched while it runs:
 *
 *     upper    what it writes, and scratch from earlier commands      upper.h, harvest.h
 *     cover    other transactions' snapshots, and what is hidden      cover.h
 *     project
 *
 * The layers are in the transaction's work folder, which recovery removes after a crash. Where
 * that cannot hold an upper layer they are in memory. fence.h says what else a command can reach.
 */
#ifndef ENGINE_REQUEST_SANDBOX_H
#define ENGINE_REQUEST_SANDBOX_H

#include "engine/confine/launch.h"

struct sandbox;

/* Borrows the transaction. Close the sandbox first. */
MUST_CHECK enum subtx_status sandbox_open(struct subtx_transaction *transaction,
                                          struct sandbox **sandbox, struct subtx_error *err);
void sandbox_close(struct sandbox *sandbox);

enum sandbox_keeping {
    KEEP_NOTHING, /* not even its scratch */
    KEEP_IF_SUCCESSFUL,
    KEEP_IF_FINISHED, /* whatever its exit code */
};

struct sandbox_command {
    struct fence_options fence; /* the sandbox sets its root and store */
    struct relay_options streams;
    struct list scratch; /* patterns, which hold for later commands too */
    enum sandbox_keeping keeping;
    bool repeatable;     /* the caller will run it again if the outcome is annulled */
    int64_t deadline_ms; /* monotonic */
    const struct subtx_cancel *cancel;
    /*
     * What a person typed cannot be run again. So if this is set and such a command fails in any
     * way, it is called, and then as much of the work as may be is published all the same. The
     * caller must let that finish and then roll back, which leaves the work in history.
     */
    void (*rescuing)(void *context);
    void *context;
};

/* Zero is empty. Lists hold clean paths. */
struct sandbox_outcome {
    struct arena arena;
    struct ending ending;
    struct list written; /* what was published; moves as source, then destination */
    struct list deleted;
    struct list moved;
    struct list scratch;
    struct list named; /* ignored paths that were published because the scope names them */
    struct list lost;  /* what a rescue had to leave out */
    bool spoiled;      /* its changes were not kept, and so neither was the scratch that it wrote */
    uint64_t commits;  /* as of its start, for transaction_commit_unless_overtaken() */
    bool overtaken;    /* somebody has committed since */
    bool disturbed;    /* it may have seen another transaction's unfinished change */
    bool crowded;      /* others took so many steps that it may have seen a temporary of theirs */
    bool annulled;     /* it failed, perhaps for one of those two reasons, and nothing was kept */
};

void sandbox_outcome_release(struct sandbox_outcome *outcome);

/*
 * Runs a command and publishes its changes, all or none. SUBTX_OK whatever its exit code. The
 * outcome is filled as far as it is known after a failure too, and then nothing was published but
 * by a rescue.
 */
MUST_CHECK enum subtx_status sandbox_run(struct sandbox *sandbox,
                                         const struct sandbox_command *command,
                                         struct sandbox_outcome *outcome, struct subtx_error *err);

DEFINE_CLEANUP(struct sandbox, sandbox_close)

#endif
