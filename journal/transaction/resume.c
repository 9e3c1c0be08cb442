#include "journal/transaction/resume.h"

#include "journal/transaction/log.h"
#include "journal/transaction/orphan.h"
#include "journal/transaction/rollback.h"
#include "journal/transaction/terms.h"

static enum subtx_status check_resumable(const struct subtx_transaction *orphan,
                                         struct subtx_error *err)
{
    const char *id = orphan->header.id;
    if (orphan->header.phase != PHASE_OPEN)
        return error_condition(
            err, SUBTX_INVALID, "partly_rolled_back", NULL, CONDITION_PARTLY_BACK, id,
            "it is too late to go on with this work, since its rollback has begun");
    if (!transaction_is_at_home(orphan))
        return error_condition(
            err, SUBTX_CONFLICT, "root_replaced", NULL, CONDITION_ROLLED_BACK, id,
            "the project folder is not the one that transaction %s worked in", id);
    return SUBTX_OK;
}

static enum subtx_status read_terms(struct subtx_transaction *orphan, struct subtx_error *err)
{
    TRY(check_resumable(orphan, err));
    return orphan->level ? SUBTX_OK
                         : database_read(orphan->journal->store.database, terms_get, orphan, err);
}

enum subtx_status orphan_resume(struct subtx_transaction *orphan, struct subtx_error *err)
{
    struct header *header = &orphan->header;
    TRY(read_terms(orphan, err));
    TRY(log_settle(orphan, err));
    if (header->landing) {
        TRY(transaction_unpublish(orphan, 0, err));
        header->landing = false;
    }
    TRY(transaction_check_usable(orphan, err));

    enum subtx_guard guard = header->guard;
    header->guard = SUBTX_GUARD_NONE;
    enum subtx_status status = transaction_raise_guard(orphan, guard, err);
    header->guard = guard;
    TRY(status);
    transaction_start_batch(orphan);
    transaction_enter(orphan, TRANSACTION_OPEN);
    return SUBTX_OK;
}

enum subtx_status transaction_resume(struct subtx_journal *journal, uint64_t number,
                                     const struct subtx_transaction_options *callbacks,
                                     struct subtx_transaction **transaction,
                                     struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *orphan = NULL;
    TRY(orphan_lock(journal, number, &orphan, err));
    if (orphan && callbacks) {
        orphan->options.cancelled = callbacks->cancelled;
        orphan->options.progress = callbacks->progress;
        orphan->options.context = callbacks->context;
    }
    if (orphan)
        TRY(orphan_resume(orphan, err));
    *transaction = take_pointer(&orphan);
    return SUBTX_OK;
}

void transaction_suspend(struct subtx_transaction *transaction)
{
    if (transaction && transaction->state == TRANSACTION_OPEN)
        transaction_checkpoint(transaction);
    transaction_free(transaction);
}

void transaction_drop_levels(struct subtx_transaction *transaction)
{
    while (transaction->level->nested)
        transaction_pop_level(transaction);
    transaction->terms_unsaved = true;
}

enum subtx_status orphan_land(struct subtx_transaction *orphan, struct subtx_error *err)
{
    TRY(read_terms(orphan, err));
    if (orphan->verifying.required)
        return error_set(
            err, SUBTX_INVALID, "unverified",
            "transaction %s has to pass a check first, which only the subtx program can run",
            orphan->header.id);
    TRY(orphan_resume(orphan, err));
    transaction_drop_levels(orphan);
    transaction_note(orphan, "its process died, and its work was landed as it stood");
    enum subtx_status status = subtx_transaction_commit(orphan, err);
    struct subtx_error ignored;
    if (status != SUBTX_OK)
        subtx_transaction_rollback(orphan, "crashed", &ignored);
    return status;
}
