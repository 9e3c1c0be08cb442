#include "journal/transaction/rollback.h"

#include "journal/transaction/answered.h"
#include "journal/transaction/end.h"
#include "journal/transaction/log.h"
#include "journal/transaction/oracle.h"

#include <errno.h>

enum {
    RACE_ATTEMPTS = 8, /* each is a fresh look at a tree that somebody keeps changing */
    DISK_ATTEMPTS = 3,
};

static void forget_plan(struct subtx_transaction *transaction)
{
    transaction->plan = (struct plan){0};
    arena_release(&transaction->plan_arena);
}

static struct list steps_from(const struct subtx_transaction *transaction, size_t first)
{
    size_t count = transaction->steps.count - first;
    return (struct list){count > 0 ? transaction->steps.items + first : NULL, count, count};
}

/*
 * Another folder, such as a fresh clone, tells nothing of what became of pending steps. So their
 * paths are held too, and the store keeps them pending in case the real folder comes back.
 */
void transaction_presume_published(struct subtx_transaction *transaction)
{
    if (transaction_is_at_home(transaction) || !transaction->unsaved)
        return;
    transaction->presumed = take_pointer(&transaction->unsaved);
    for (struct step *step = transaction->presumed; step; step = step->next_unsaved)
        step->status = step->undo ? STEP_ABANDONED : STEP_RESOLVED;
}

static enum subtx_status settle(struct subtx_transaction *transaction, struct subtx_error *err)
{
    TRY(log_settle(transaction, err));
    transaction_presume_published(transaction);
    return SUBTX_OK;
}

enum subtx_status transaction_plan(struct subtx_transaction *transaction, size_t first,
                                   struct subtx_error *err)
{
    forget_plan(transaction);
    struct list steps = steps_from(transaction, first);
    if (steps.count == 0)
        return SUBTX_OK;
    if (!transaction_is_at_home(transaction))
        return plan_hold_all(&steps, "the project folder is not the one that the work was done in",
                             &transaction->plan_arena, &transaction->plan, err);

    struct arena *arena = &transaction->plan_arena;
    const struct checkout *then = &transaction->header.checkout;
    struct checkout now = checkout_read(arena, transaction->journal->tree.path, then);
    /* Steps that an open transaction retracts may well have been made on the new branch. */
    bool is_ending = transaction_is_foreign(transaction) || transaction->header.phase != PHASE_OPEN;
    if (is_ending && checkout_is_elsewhere(arena, then, &now)) {
        const char *reason =
            arena_format(arena, "the work was done on %s, and git is now on %s",
                         checkout_describe(arena, then), checkout_describe(arena, &now));
        return reason ? plan_hold_all(&steps, reason, arena, &transaction->plan, err)
                      : error_memory(err);
    }
    if (arena->failed)
        return error_memory(err);

    AUTO(commits_close_pointer) struct commits *commits = NULL;
    TRY(commits_open(then, &now, &commits, err));
    AUTO(project_oracle_release)
    struct project_oracle project = {
        .journal = transaction->journal, .rolling_back = transaction, .commits = commits};
    struct oracle oracle = project_oracle(&project);
    return plan_undo(&steps, POLICY_OURS, &oracle, arena, &transaction->plan, err);
}

/* So that a damaged store is found before anything is touched. */
static enum subtx_status verify_snapshots(const struct subtx_transaction *transaction,
                                          struct subtx_error *err)
{
    for (size_t i = 0; i < transaction->plan.actions.count; i++) {
        const struct step *action = transaction->plan.actions.items[i];
        const struct hash *needed[] = {&action->after.state.content,
                                       &action->after.state.attributes};
        for (size_t j = 0; !action->destination && j < COUNT_OF(needed); j++)
            if (hash_is_set(needed[j]))
                TRY(blob_stream(&transaction->journal->store, needed[j], NULL, action->path, err));
    }
    return SUBTX_OK;
}

static void mark_undone(struct subtx_transaction *transaction, const struct list *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        transaction_mark(transaction, steps->items[i],
                         transaction->header.phase == PHASE_OPEN ? STEP_RETRACTED : STEP_UNDONE);
}

static enum subtx_status attempt(struct subtx_transaction *transaction, size_t first,
                                 enum publishing how, struct subtx_error *err)
{
    TRY(settle(transaction, err));
    TRY(transaction_plan(transaction, first, err));
    if (transaction_is_foreign(transaction))
        TRY(verify_snapshots(transaction, err));
    /* Before the actions, which may move these paths away from where they could be checked. */
    mark_undone(transaction, &transaction->plan.needless);
    return log_publish_undo(transaction, &transaction->plan.actions, how, err);
}

/* Takes our lines out of the held files. Whatever does not merge is still held afterwards. */
static enum subtx_status attempt_merging(struct subtx_transaction *transaction, size_t first,
                                         struct subtx_error *err)
{
    forget_plan(transaction);
    struct plan *plan = &transaction->plan;
    struct list steps = steps_from(transaction, first);
    AUTO(project_oracle_release)
    struct project_oracle project = {.journal = transaction->journal, .rolling_back = transaction};
    struct oracle oracle = project_oracle(&project);
    TRY(plan_undo(&steps, POLICY_MERGE, &oracle, &transaction->plan_arena, plan, err));
    TRY(project_oracle_hand_over(&project, plan, &transaction->blobs, err));
    mark_undone(transaction, &plan->needless);
    return log_publish_undo(transaction, &plan->actions, PUBLISH_UNDO_MERGED, err);
}

/* A folder that stays only for the sake of a held file can still go after the answer. */
static void give_up_staying_folders(struct subtx_transaction *transaction)
{
    if (transaction->plan.held.count == 0)
        mark_undone(transaction, &transaction->plan.staying);
}

/* LMDB reports a short write as EIO. */
static bool may_be_full(const struct subtx_error *err)
{
    return err->system_error == ENOSPC || err->system_error == EDQUOT || err->system_error == EIO;
}

/* On success, `transaction->plan.held` is what could not go back. */
static enum subtx_status take_back(struct subtx_transaction *transaction, size_t first,
                                   struct subtx_error *err)
{
    enum publishing how = PUBLISH_UNDO;
    transaction->known.valid = false;
    for (int races = 0, refusals = 0; races < RACE_ATTEMPTS;) {
        transaction->arena.failed = false;
        enum subtx_status status = attempt(transaction, first, how, err);
        /*
         * An editor that saves all its files in mid-landing edits one that has landed, and stops
         * the landing with another. Its owner is still here, and need not ask anybody.
         */
        if (status == SUBTX_OK && transaction->plan.held.count > 0 && transaction->header.landing &&
            transaction->state == TRANSACTION_OPEN)
            status = attempt_merging(transaction, first, err);
        if (status == SUBTX_OK)
            return SUBTX_OK;
        forget_plan(transaction);
        if (status == SUBTX_CONFLICT) {
            races++;
            continue;
        }
        transaction_fail(transaction, err);
        if (status != SUBTX_IO || ++refusals == DISK_ATTEMPTS)
            return status;
        if (may_be_full(err)) {
            store_free_reserve(&transaction->journal->store);
            how = PUBLISH_UNDO_SINGLY;
        }
    }
    struct list steps = steps_from(transaction, first);
    return plan_hold_all(&steps, "somebody else keeps changing these paths",
                         &transaction->plan_arena, &transaction->plan, err);
}

static enum subtx_status report_held(const struct subtx_transaction *transaction,
                                     struct subtx_error *err)
{
    const struct list *held = &transaction->plan.held;
    if (held->count == 0)
        return SUBTX_OK;
    const struct unit *first = held->items[0];
    bool open = transaction->header.phase == PHASE_OPEN;
    return error_condition(err, SUBTX_CONFLICT, "unrecovered", unit_path(first),
                           open ? CONDITION_NONE : CONDITION_PATHS_HELD, NULL,
                           "%.1500s, so it was left alone%s%s", first->hold,
                           held->count > 1 ? ", like some other paths" : "",
                           open ? "; the transaction can only roll back" : "");
}

enum subtx_status transaction_unpublish(struct subtx_transaction *transaction, size_t first,
                                        struct subtx_error *err)
{
    if (first == transaction->steps.count)
        return SUBTX_OK;
    enum subtx_status status = take_back(transaction, first, err);
    if (status == SUBTX_OK) {
        give_up_staying_folders(transaction);
        /* So that siblings, `status` and `diff` no longer count these steps. */
        status = transaction_save(transaction, NULL, NULL, err);
    }
    if (status == SUBTX_OK)
        status = report_held(transaction, err);
    if (status != SUBTX_OK)
        transaction_fail(transaction, err);
    forget_plan(transaction);
    return status;
}

static void drop_unpublished(struct subtx_transaction *transaction)
{
    if (transaction->draft.kept)
        return;
    draft_clear(&transaction->draft);
    new_blobs_clear(&transaction->blobs);
}

enum subtx_status transaction_retract_to(struct subtx_transaction *transaction,
                                         struct savepoint savepoint, struct subtx_error *err)
{
    struct draft *draft = &transaction->draft;
    if (draft->next_index > (draft->kept ? savepoint.drafted : 0) ||
        transaction->steps.count > savepoint.published) {
        transaction->known.valid = false;
        draft->revision++;
    }
    drop_unpublished(transaction);
    enum subtx_status status =
        draft->kept ? draft_retract(draft, savepoint.drafted, err) : SUBTX_OK;
    if (status != SUBTX_OK)
        transaction_fail(transaction, err);
    else
        status = transaction_unpublish(transaction, savepoint.published, err);
    transaction_start_batch(transaction);
    return status;
}

static enum subtx_status end_with_reserve(struct subtx_transaction *transaction, enum phase phase,
                                          struct subtx_error *err)
{
    enum subtx_status status = transaction_end(transaction, phase, NULL, NULL, err);
    if (status != SUBTX_IO)
        return status;
    if (may_be_full(err))
        store_free_reserve(&transaction->journal->store);
    status = transaction_end(transaction, phase, NULL, NULL, err);
    if (status != SUBTX_IO || !draft_is_unsaved(&transaction->draft))
        return status;
    transaction_note(transaction, "its latest changes could not be stored: %s", err->message);
    TRY(transaction_reload_draft(transaction, err));
    return transaction_end(transaction, phase, NULL, NULL, err);
}

/* A commit that failed late may be in the store all the same, and its claims gone. */
static enum subtx_status check_still_active(struct records *records, void *context,
                                            struct subtx_error *err)
{
    const struct header *header = context;
    struct key key = key_numbered(TABLE_ACTIVE, header->number);
    struct bytes active;
    TRY(records_get(records, &key, &active, err));
    if (!active.data)
        return error_condition(err, SUBTX_IO, "outcome_unknown", NULL, CONDITION_COMMIT_IN_DOUBT,
                               header->id,
                               "the disk failed while transaction %s was committing, and the "
                               "commit may not last; check the disk",
                               header->id);
    return SUBTX_OK;
}

static void leave_open(struct subtx_transaction *transaction, enum phase phase)
{
    transaction->header.phase = phase;
    if (!transaction_is_foreign(transaction))
        transaction_enter(transaction, TRANSACTION_ENDED);
}

static void keep_first_reason(struct subtx_transaction *transaction, const char *reason)
{
    if (transaction->header.reason[0] != '\0')
        return;
    const char *copy = reason && reason[0] ? arena_text(&transaction->arena, reason) : NULL;
    transaction->header.reason = copy ? copy : "failed";
}

enum subtx_status transaction_take_back(struct subtx_transaction *transaction, const char *reason,
                                        struct subtx_error *err)
{
    keep_first_reason(transaction, reason);
    if (transaction->header.phase == PHASE_OPEN) {
        /* Pending steps of a retraction must be marked as such, before the phase changes. */
        if (settle(transaction, err) != SUBTX_OK)
            transaction_fail(transaction, err);
        leave_open(transaction, PHASE_ROLLING_BACK);
    }
    return take_back(transaction, 0, err);
}

static enum subtx_status roll_back(struct subtx_transaction *transaction, const char *reason,
                                   struct subtx_error *err)
{
    enum subtx_status status = transaction_take_back(transaction, reason, err);
    if (status == SUBTX_OK && answered_must_stand(transaction)) {
        answered_reduce_to_held(transaction);
        transaction_note(transaction, "this answer was cut short; what it did to paths that have "
                                      "changed since stands");
        status = end_with_reserve(transaction, PHASE_COMMITTED, err);
    } else if (status == SUBTX_OK) {
        give_up_staying_folders(transaction);
        status = end_with_reserve(
            transaction, transaction->plan.held.count > 0 ? PHASE_UNRECOVERED : PHASE_ROLLED_BACK,
            err);
    }
    if (status == SUBTX_OK)
        return report_held(transaction, err);

    /* Even without this record, the next recovery resumes where the disk stopped us. */
    struct subtx_error ignored;
    transaction_note(transaction, "the rollback stopped: %s", err->message);
    end_with_reserve(transaction, PHASE_UNRECOVERED, &ignored);
    return status;
}

enum subtx_status subtx_transaction_rollback(struct subtx_transaction *transaction,
                                             const char *reason, struct subtx_error *err)
{
    struct header *header = &transaction->header;
    if (header->phase == PHASE_ROLLED_BACK || header->phase == PHASE_WAITING)
        return SUBTX_OK;
    if (header->phase == PHASE_COMMITTED)
        return error_set(err, SUBTX_INVALID, "transaction_ended",
                         "transaction %s has committed; undo it instead", header->id);
    drop_unpublished(transaction);
    keep_first_reason(transaction, reason);

    enum subtx_status status = SUBTX_OK;
    if (transaction->state == TRANSACTION_IN_DOUBT)
        status =
            database_read(transaction->journal->store.database, check_still_active, header, err);
    if (status != SUBTX_OK) {
        header->phase = PHASE_UNRECOVERED;
        return status;
    }
    status = roll_back(transaction, reason, err);
    if (status != SUBTX_OK)
        header->phase = PHASE_UNRECOVERED;
    return status;
}

void subtx_transaction_close(struct subtx_transaction *transaction)
{
    struct subtx_error ignored;
    if (transaction && transaction->state != TRANSACTION_NEW &&
        !transaction_is_foreign(transaction) && transaction->header.phase == PHASE_OPEN)
        subtx_transaction_rollback(transaction, "cancelled", &ignored);
    transaction_free(transaction);
}
