/*
 * subtx/recover.h: putting a project back after a crash.
 *
 * Call subtx_recover() after opening a journal and before beginning work. It takes back the work
 * of every transaction whose process has died, and leaves live ones alone. A path that somebody
 * else changed meanwhile is held: it stays as it is, and claimed, until it gets an answer.
 *
 * Recovery may itself be killed at any instant, and several may run at once. The conventions of
 * subtx/journal.h apply. Other recoveries wait while `recovered` or `progress` runs, so neither
 * should block.
 */
#ifndef SUBTX_RECOVER_H
#define SUBTX_RECOVER_H

#include <subtx/journal.h>

#ifdef __cplusplus
extern "C" {
#endif

enum subtx_choice {
    SUBTX_CHOICE_DEFER = 0,   /* ask again next time */
    SUBTX_CHOICE_KEEP = 1,    /* what is there now stays */
    SUBTX_CHOICE_RESTORE = 2, /* back to the snapshot, as a new transaction that can be undone */
    SUBTX_CHOICE_MERGE = 3,   /* take out the transaction's lines and keep the other writer's */
};

/* One held path, or one group of moves with the changes inside them. Strings are never NULL. */
struct subtx_question {
    const struct subtx_report *transaction;
    const char *path; /* of a group, its first move's source */
    const char *reason;
    struct subtx_moves moves;
    const char *own_patch;   /* what the transaction did */
    const char *other_patch; /* what has happened since */
    bool can_restore;
    bool can_merge;   /* a choice that is not possible counts as SUBTX_CHOICE_DEFER */
    size_t remaining; /* questions about this transaction after this one */
};

enum subtx_recover_flags {
    SUBTX_RECOVER_DRY_RUN = 1 << 0, /* only tell: change nothing, ask nothing */
};

struct subtx_recover_options {
    size_t size;
    enum subtx_choice choice; /* the answer for every held path, unless `ask` is set */
    /* The answer is stored before it is acted on, and dropped if the path has changed since. */
    enum subtx_choice (*ask)(void *context, const struct subtx_question *question);
    /* Told of each dead transaction once all that needs no answer has gone back. */
    void (*recovered)(void *context, const struct subtx_report *transaction);
    void *context;
    struct subtx_list paths;           /* answer only for these paths and what is under them */
    const struct subtx_scope *ceiling; /* answer only for paths that this allows changing */
    const char *keep_id; /* commit this crashed transaction's work instead of taking it back */
    uint64_t flags;
    /* Told how far a long rollback has come, in steps. */
    void (*progress)(void *context, size_t done, size_t total);
    /* Polled with `cancel_context` while another recovery is waited for. */
    bool (*cancelled)(void *cancel_context);
    void *cancel_context;
};

struct subtx_reports {
    const struct subtx_report *const *items;
    size_t count;
};

struct subtx_recovery {
    struct subtx_list restored;
    struct subtx_list kept;
    struct subtx_list merged;
    struct subtx_list unrecovered;
    struct subtx_reports finished;   /* dead transactions that need nothing more */
    struct subtx_reports retained;   /* those that still wait, for an answer or for the disk */
    struct subtx_reports left_alone; /* those whose owner lives */
};

/*
 * `options` may be NULL. Held paths are no failure: look at `retained`. SUBTX_DAMAGED means that
 * the store cannot be trusted and was not acted on. The caller frees the recovery.
 */
SUBTX_API enum subtx_status subtx_recover(struct subtx_journal *journal,
                                          const struct subtx_recover_options *options,
                                          struct subtx_recovery **recovery,
                                          struct subtx_error *err);
SUBTX_API void subtx_recovery_free(struct subtx_recovery *recovery);

#ifdef __cplusplus
}
#endif

#endif
