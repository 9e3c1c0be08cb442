#include "journal/transaction/commit.h"

#include "journal/transaction/end.h"
#include "journal/transaction/landing.h"

#include <assert.h>

/* Invariant 13, which only the commit's own write can settle. */
static enum subtx_status take_turn(struct records *records, void *context, struct subtx_error *err)
{
    const struct verifying *verifying = context;
    TRY(landing_check_turn(records, context, err));
    return counter_add(records, COUNTER_LANDED, queue_weight(verifying->member.ticket), NULL, err);
}

static enum subtx_status check_verified(struct subtx_transaction *transaction,
                                        struct subtx_error *err)
{
    struct verifying *verifying = &transaction->verifying;
    struct hash now = verifying->fingerprint;
    if (!transaction->draft.kept)
        TRY(landing_fingerprint(transaction, NULL, &now, err));
    if (!verifying->passed || verifying->revision != transaction->draft.revision ||
        !hash_equal(&now, &verifying->fingerprint))
        return landing_unverified(err);
    return database_read(transaction->journal->store.database, landing_check_turn, verifying, err);
}

enum subtx_status transaction_commit(struct subtx_transaction *transaction, database_work *work,
                                     void *context, struct subtx_error *err)
{
    bool is_draft = transaction->draft.kept;
    TRY(transaction_end_batch(transaction, err));
    if (transaction->level && transaction->level->nested)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a nested level is still open; absorb or retract it before committing");
    assert(is_draft == (transaction->header.mode == SUBTX_MODE_DRAFT));
    if (transaction->verifying.required) {
        assert(!work);
        TRY(check_verified(transaction, err));
        work = take_turn;
        context = &transaction->verifying;
    }
    if (!is_draft || transaction->options.on_conflict == SUBTX_ON_CONFLICT_REFUSE)
        TRY(landing_check_known(transaction, err));
    if (is_draft)
        TRY(landing_publish_draft(transaction, err));

    enum subtx_status status = transaction_end(transaction, PHASE_COMMITTED, work, context, err);
    if (transaction->state == TRANSACTION_FAILED)
        transaction_enter(transaction, TRANSACTION_IN_DOUBT);
    else if (status != SUBTX_OK)
        landing_withdraw(transaction);
    return status;
}

enum subtx_status subtx_transaction_commit(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    return transaction_commit(transaction, NULL, NULL, err);
}
