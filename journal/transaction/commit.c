#include "journal/transaction/commit.h"

#include "journal/base/codec.h"
#include "journal/transaction/end.h"
#include "journal/transaction/siblings.h"

static bool is_as_known(const struct state *now, const struct state *known)
{
    return known->kind == KIND_DIRECTORY ? now->kind == KIND_DIRECTORY : state_equal(now, known);
}

/* Looks at each declared or touched path: adds those not as last known, and what is at all. */
static enum subtx_status look_again(struct subtx_transaction *transaction, struct list *changed,
                                    struct buffer *states, struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    TRY(transaction_update_known(transaction, err));
    const struct list *slots = &transaction->known.ledger.nodes;
    AUTO(buffer_release) struct buffer path = {0};
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot *slot = slots->items[i];
        if (!slot->current || !trie_path(&slot->node, &path))
            continue;
        struct observation seen;
        if (path.failed)
            return error_memory(err);
        TRY(observe_path(&transaction->journal->tree, path.data, NULL, &seen, err));
        if (changed && !is_as_known(&seen.version.state, &slot->current->state) &&
            !list_add(changed, &transaction->arena, arena_text(&transaction->arena, path.data)))
            return error_memory(err);
        if (states)
            state_encode(states, &seen.version.state);
        if (states && state_has_content(&seen.version.state))
            encode_number(states, (uint64_t)seen.changed_ns);
    }
    return SUBTX_OK;
}

enum subtx_status transaction_fingerprint(struct subtx_transaction *transaction,
                                          struct hash *fingerprint, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer states = {0};
    TRY(look_again(transaction, NULL, &states, err));
    *fingerprint = hash_of(buffer_bytes(&states));
    return states.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status check_unchanged(struct subtx_transaction *transaction,
                                         struct subtx_error *err)
{
    struct list changed = {0};
    TRY(look_again(transaction, &changed, NULL, err));
    for (size_t i = 0; i < changed.count; i++)
        if (!list_add(&transaction->remarks.changed_by_others, &transaction->arena,
                      changed.items[i]))
            return error_memory(err);
    if (changed.count == 0 || transaction->options.on_conflict == SUBTX_ON_CONFLICT_ACCEPT)
        return SUBTX_OK;
    const char *first = changed.items[0];
    return error_condition(
        err, SUBTX_CONFLICT, "conflict", first, CONDITION_CHANGED_MEANWHILE, NULL,
        "somebody else changed %.1500s%s during the work, so it cannot commit; run it again", first,
        changed.count > 1 ? " and other paths" : "");
}

enum subtx_status transaction_commit(struct subtx_transaction *transaction, database_work *work,
                                     void *context, struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    if (transaction->level && transaction->level->nested)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a nested level is still open; absorb or retract it before committing");
    TRY(check_unchanged(transaction, err));
    enum subtx_status status = transaction_end(transaction, PHASE_COMMITTED, work, context, err);
    if (transaction->state == TRANSACTION_FAILED)
        transaction_enter(transaction, TRANSACTION_IN_DOUBT);
    return status;
}

enum subtx_status subtx_transaction_commit(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    return transaction_commit(transaction, NULL, NULL, err);
}

static enum subtx_status check_commits(struct records *records, void *expected,
                                       struct subtx_error *err)
{
    uint64_t commits = 0;
    TRY(counter_add(records, COUNTER_COMMITS, 0, &commits, err));
    if (commits == *(const uint64_t *)expected)
        return SUBTX_OK;
    return error_set(err, SUBTX_CONFLICT, "overtaken",
                     "another transaction committed meanwhile; check the work again");
}

enum subtx_status transaction_commit_unless_overtaken(struct subtx_transaction *transaction,
                                                      uint64_t commits, struct subtx_error *err)
{
    return transaction_commit(transaction, check_commits, &commits, err);
}
