#include "journal/transaction/fingerprint.h"

#include "journal/base/codec.h"
#include "journal/transaction/transaction.h"

enum subtx_status transaction_fingerprint(struct subtx_transaction *transaction,
                                          struct hash *fingerprint, struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    TRY(transaction_update_known(transaction, err));
    const struct list *slots = &transaction->known.ledger.nodes;
    AUTO(buffer_release) struct buffer path = {0};
    AUTO(buffer_release) struct buffer states = {0};
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot *slot = slots->items[i];
        if (!slot->current || !trie_path(&slot->node, &path))
            continue;
        if (path.failed)
            return error_memory(err);
        struct observation seen;
        TRY(observe_path(&transaction->journal->tree, path.data, NULL, &seen, err));
        state_encode(&states, &seen.version.state);
        if (state_has_content(&seen.version.state))
            encode_number(&states, (uint64_t)seen.changed_ns);
    }
    if (states.failed)
        return error_memory(err);
    *fingerprint = hash_of(buffer_bytes(&states));
    return SUBTX_OK;
}
