#include "journal/interface/trail.h"

#include "journal/interface/project.h"
#include "journal/transaction/transaction.h"

struct reading {
    struct trail *trail;
    const struct store *store;
    uint64_t number;
};

static enum subtx_status read_trail(struct records *records, void *context, struct subtx_error *err)
{
    const struct reading *reading = context;
    return trail_read(reading->trail, records, reading->store, reading->number, err);
}

void transaction_add_to_trail(struct subtx_transaction *transaction, struct bytes text)
{
    struct reading reading = {&transaction->trail, &transaction->journal->store,
                              transaction->header.number};
    struct subtx_error ignored;
    if (!transaction->trail.unread ||
        database_read(reading.store->database, read_trail, &reading, &ignored) == SUBTX_OK)
        trail_add(&transaction->trail, text);
}

void transaction_share_trail(struct subtx_transaction *transaction)
{
    trail_share(&transaction->trail, &transaction->journal->store, transaction->header.number);
}

enum subtx_status history_trail(struct subtx_journal *journal, const char *id,
                                void (*visit)(void *context, uint64_t left_out, struct bytes text),
                                void *context, struct subtx_error *err)
{
    AUTO(trail_release) struct trail trail = {.unread = true};
    struct reading reading = {&trail, &journal->store, 0};
    TRY(history_number(journal, id, &reading.number, err));
    TRY(database_read(journal->store.database, read_trail, &reading, err));
    if (trail.entries.failed)
        return error_memory(err);
    struct bytes rest = buffer_bytes(&trail.entries);
    uint64_t expected = 0;
    for (struct trail_entry entry; trail_next(&rest, &entry); expected = entry.index + 1)
        visit(context, entry.index - expected, entry.text);
    return SUBTX_OK;
}
