/* Nested levels: a narrower scope, and a savepoint. */
#include "journal/transaction/bounds.h"
#include "journal/transaction/rollback.h"

enum subtx_status subtx_transaction_nest(struct subtx_transaction *transaction,
                                         const struct subtx_scope *scope, struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    TRY(transaction_push_level(transaction, scope, err));
    transaction->level->nested = true;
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

enum subtx_status subtx_transaction_absorb(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    TRY(check_nested(transaction, err));
    enum subtx_status status = subtx_transaction_flush(transaction, err);
    struct subtx_error ignored;
    if (status != SUBTX_OK)
        subtx_transaction_retract(transaction, &ignored);
    else
        transaction_pop_level(transaction);
    return status;
}

enum subtx_status subtx_transaction_retract(struct subtx_transaction *transaction,
                                            struct subtx_error *err)
{
    TRY(check_nested(transaction, err));
    size_t first = transaction->level->first_step;
    transaction_pop_level(transaction);
    return transaction_retract_to(transaction, first, err);
}
