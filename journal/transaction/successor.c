#include "journal/transaction/successor.h"

#include "journal/transaction/begin.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/end.h"
#include "journal/transaction/rollback.h"
#include "journal/transaction/terms.h"

static enum subtx_status read_terms(struct records *records, void *context, struct subtx_error *err)
{
    struct subtx_transaction *successor = context;
    return terms_get_of(records, successor->predecessor->header.number, successor, err);
}

static enum subtx_status inherit(struct subtx_transaction *successor, struct subtx_error *err)
{
    const struct subtx_transaction *predecessor = successor->predecessor;
    TRY(database_read(successor->journal->store.database, read_terms, successor, err));
    successor->remarks.attachment = predecessor->remarks.attachment;
    successor->trail = (struct trail){.origin = predecessor->header.number, .unread = true};
    successor->header.checkout = predecessor->header.checkout;
    successor->header.by_model = predecessor->header.by_model;
    return transaction_raise_guard(successor, predecessor->header.guard, err);
}

enum subtx_status successor_hold(struct subtx_transaction *successor, uint64_t number,
                                 const char *reason, struct subtx_error *err)
{
    TRY(waiting_hold(successor->journal, number, &successor->predecessor, err));
    /* As the successor's outcome will store it. Its work lives on, so no bare redo takes it. */
    struct header *old = &successor->predecessor->header;
    old->waits = false;
    old->phase = PHASE_ROLLED_BACK;
    old->standing = STANDING_REDONE;
    old->reason = arena_text(&successor->arena, reason);
    return old->reason ? SUBTX_OK : error_memory(err);
}

static enum subtx_status start(struct subtx_transaction *successor,
                               const struct subtx_transaction_options *options,
                               struct subtx_error *err)
{
    const struct header *old = &successor->predecessor->header;
    struct subtx_transaction_options own = {
        .size = sizeof own,
        .id = options->id,
        .description = options->description ? options->description : old->description,
        .cancelled = options->cancelled,
        .progress = options->progress,
        .context = options->context,
        .mode = SUBTX_MODE_DRAFT,
    };
    TRY(transaction_configure(successor, &own, err));
    TRY(inherit(successor, err));
    /* After the guard is up, which trusts the draft's own files. */
    successor->header.target = old->number;
    return transaction_start(successor, &(struct list){0}, err);
}

enum subtx_status successor_begin(struct subtx_journal *journal, uint64_t number,
                                  const struct subtx_transaction_options *options,
                                  const char *reason, struct subtx_transaction **successor,
                                  struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *made = NULL;
    TRY(transaction_new(journal, &made, err));
    TRY(successor_hold(made, number, reason, err));
    TRY(start(made, options, err));
    *successor = take_pointer(&made);
    return SUBTX_OK;
}

enum subtx_status successor_begin_unlocked(struct subtx_journal *journal, uint64_t number,
                                           struct subtx_transaction **successor,
                                           struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *made = NULL;
    TRY(transaction_new(journal, &made, err));
    TRY(transaction_load(journal, number, &made->predecessor, err));
    TRY(start(made, &(struct subtx_transaction_options){0}, err));
    *successor = take_pointer(&made);
    return SUBTX_OK;
}

static enum subtx_status adopt_all(struct subtx_transaction *transaction, const struct list *steps,
                                   struct subtx_error *err)
{
    transaction->known.valid = false;
    for (size_t i = 0; i < steps->count; i++)
        TRY(draft_add_stored(&transaction->draft, steps->items[i], err));
    return SUBTX_OK;
}

enum subtx_status successor_add(struct subtx_transaction *successor, const struct list *steps,
                                struct subtx_error *err)
{
    TRY(transaction_check_usable(successor, err));
    TRY(adopt_all(successor, steps, err));
    transaction_start_batch(successor);
    transaction_checkpoint(successor);
    return transaction_check_usable(successor, err);
}

enum subtx_status successor_copy_work(struct subtx_transaction *successor, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    return draft_work(&successor->predecessor->draft, &arena, &work)
               ? successor_add(successor, &work, err)
               : error_memory(err);
}

enum subtx_status successor_leave_rest(struct subtx_transaction *successor,
                                       const struct list *steps, struct subtx_error *err)
{
    struct subtx_transaction *predecessor = successor->predecessor;
    if (steps->count == 0)
        return SUBTX_OK;
    predecessor->header.waits = true;
    predecessor->header.phase = PHASE_WAITING;
    predecessor->header.standing = STANDING_AS_ENDED;
    predecessor->header.reason = "completed";
    enum subtx_status status = draft_retract(&predecessor->draft, 0, err);
    if (status == SUBTX_OK)
        status = adopt_all(predecessor, steps, err);
    if (status != SUBTX_OK)
        transaction_fail(successor, err);
    return status;
}

void successor_reject_rest(struct subtx_transaction *successor, const char *reason)
{
    struct header *old = &successor->predecessor->header;
    if (!old->waits)
        return;
    old->waits = false;
    old->phase = PHASE_ROLLED_BACK;
    old->reason = reason;
}

enum subtx_status successor_hand_back(struct subtx_transaction *successor, const char *attachment,
                                      const char *reason, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    TRY(transaction_end_batch(successor, err));
    transaction_checkpoint(successor);
    TRY(transaction_check_usable(successor, err));
    const char *copy = arena_text(&successor->arena, reason);
    if (!copy || !draft_work(&successor->draft, &arena, &work))
        return error_memory(err);
    TRY(successor_leave_rest(successor, &work, err));
    TRY(subtx_transaction_attach(successor->predecessor, attachment, err));
    successor->predecessor->trail.origin = successor->header.number;

    struct header before = successor->header;
    successor->header.reason = copy;
    successor->header.standing = STANDING_REDONE;
    enum subtx_status status = transaction_end(successor, PHASE_ROLLED_BACK, NULL, NULL, err);
    if (status != SUBTX_OK)
        successor->header = before;
    if (successor->state == TRANSACTION_FAILED)
        transaction_enter(successor, TRANSACTION_IN_DOUBT);
    return status;
}

void successor_drop_work(struct subtx_transaction *successor)
{
    struct subtx_error ignored;
    if (draft_retract(&successor->draft, 0, &ignored) != SUBTX_OK)
        transaction_fail(successor, &ignored);
}

const struct subtx_transaction *successor_predecessor(const struct subtx_transaction *successor)
{
    return successor->predecessor;
}
