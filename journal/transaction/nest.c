/* Nested levels: a narrower scope, and a savepoint. */
#include "journal/transaction/bounds.h"
#include "journal/transaction/rollback.h"

enum subtx_status subtx_transaction_nest(struct subtx_transaction *transaction,
                                         const struct subtx_scope *scope, struct subtx_error *err)
{
    TRY(transaction_end_batch(transaction, err));
    TRY(transaction_push_level(transaction, scope, err));
    transaction->level->nested = true;
    transaction->terms_unsaved |= scope != NULL;
    return SUBTX_OK;
}

static enum subtx_status check_nested(const struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    if (transaction->header.phase == PHASE_OPEN && transaction->level && transaction->level->nested)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "invalid_argument",
                     "no nested level is open; call subtx_transaction_nest() first");
}

static void leave_level(struct subtx_transaction *transaction)
{
    transaction->terms_unsaved |= transaction->level->scope != NULL;
    transaction_pop_level(transaction);
}

enum subtx_status subtx_transaction_absorb(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    TRY(check_nested(transaction, err));
    enum subtx_status status = transaction_end_batch(transaction, err);
    struct subtx_error ignored;
    if (status != SUBTX_OK) {
        subtx_transaction_retract(transaction, &ignored);
        return status;
    }
    size_t drafted = transaction->level->start.drafted;
    leave_level(transaction);
    draft_set_savepoint(&transaction->draft,
                        drafted); /* so that its writes fold into earlier ones */
    transaction_start_batch(transaction);
    return SUBTX_OK;
}

enum subtx_status subtx_transaction_retract(struct subtx_transaction *transaction,
                                            struct subtx_error *err)
{
    TRY(check_nested(transaction, err));
    struct savepoint start = transaction->level->start;
    leave_level(transaction);
    return transaction_retract_to(transaction, start, err);
}
