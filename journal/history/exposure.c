/* Which secrets could have found their way into a transaction's files. */
#include "journal/base/sensitive.h"
#include "journal/history/find.h"
#include "journal/interface/secrets.h"
#include "journal/transaction/transaction.h"

enum {
    SECRET_LIMIT_BYTES = 1 << 20,
};

static enum subtx_status add_version(const struct store *store, const char *path,
                                     const struct state *state, struct arena *arena,
                                     struct list *contents, struct subtx_error *err)
{
    if (state->kind != KIND_FILE || state->size > SECRET_LIMIT_BYTES)
        return SUBTX_OK;
    AUTO(buffer_release) struct buffer content = {0};
    TRY(blob_read(store, &state->content, path, &content, err));
    if (!sensitive_holds_secret(sensitive_secrecy(path), buffer_text(&content)))
        return SUBTX_OK;
    struct bytes *copy = arena_alloc(arena, sizeof *copy);
    const char *data = arena_buffer(arena, &content);
    if (!data || !list_add(contents, arena, copy))
        return error_memory(err);
    *copy = (struct bytes){data, content.size};
    return SUBTX_OK;
}

static enum subtx_status add_versions(struct subtx_transaction *transaction, struct guard *guard,
                                      struct arena *arena, struct list *contents,
                                      struct subtx_error *err)
{
    const struct store *store = &transaction->journal->store;
    struct list work = {0};
    if (!transaction_work(transaction, &transaction->arena, &work))
        return error_memory(err);
    for (size_t i = 0; i < work.count; i++) {
        const struct step *step = work.items[i];
        bool secret = false;
        TRY(guard_hides_stored(guard, step->path, &secret, err));
        if (!secret)
            continue;
        TRY(add_version(store, step->path, &step->before.state, arena, contents, err));
        TRY(add_version(store, step->path, &step->after.state, arena, contents, err));
    }
    return SUBTX_OK;
}

enum subtx_status history_exposure(struct subtx_journal *journal, const char *id,
                                   struct arena *arena, struct exposure *exposure,
                                   struct subtx_error *err)
{
    uint64_t number = 0;
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(history_number(journal, id, &number, err));
    TRY(guard_open(journal, SUBTX_GUARD_SECRETS, (struct subtx_list){0}, &guard, err));
    *exposure = (struct exposure){0};
    while (number != 0) {
        AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
        enum subtx_status status = transaction_load(journal, number, &loaded, err);
        if (status == SUBTX_NOT_FOUND) { /* pruned, so that nobody knows */
            exposure->is_unguarded = true;
            return SUBTX_OK;
        }
        TRY(status);
        const struct header *header = &loaded->header;
        if (header->guard == SUBTX_GUARD_NONE) {
            exposure->is_unguarded = true;
            TRY(history_allow_for_pruning(
                journal, number, add_versions(loaded, guard, arena, &exposure->contents, err),
                err));
        }
        number = header->purpose != PURPOSE_WORK && header->target < number ? header->target : 0;
    }
    return SUBTX_OK;
}
