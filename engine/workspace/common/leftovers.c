#include "engine/workspace/common/leftovers.h"

struct past_command {
    int64_t since_ns;
    struct savepoint end;
};

void leftovers_release(struct leftovers *leftovers)
{
    arena_release(&leftovers->arena);
    arena_release(&leftovers->lasting);
}

enum subtx_status leftovers_note(struct leftovers *leftovers,
                                 const struct subtx_transaction *transaction, int64_t since_ns,
                                 const struct list *scratch, struct subtx_error *err)
{
    if (leftovers->paths.count == 0)
        leftovers->since_ns = since_ns;
    arena_release(&leftovers->arena);
    leftovers->arena = (struct arena){0};
    leftovers->paths = (struct list){0};
    leftovers->seen = transaction_savepoint(transaction);
    struct past_command *command = arena_alloc(&leftovers->lasting, sizeof *command);
    if (!list_add(&leftovers->commands, &leftovers->lasting, command))
        return error_memory(err);
    *command = (struct past_command){since_ns, leftovers->seen};
    struct arena *arena = &leftovers->arena;
    for (size_t i = 0; i < scratch->count; i++)
        list_add(&leftovers->paths, arena, arena_text(arena, scratch->items[i]));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

struct expiry leftovers_expire(struct leftovers *leftovers,
                               const struct subtx_transaction *transaction, struct arena *arena)
{
    struct expiry expiry = {0};
    transaction_paths_since(transaction, leftovers->seen, arena, &expiry.changed);
    leftovers->seen = transaction_savepoint(transaction);
    for (struct list *commands = &leftovers->commands; commands->count > 0; commands->count--) {
        const struct past_command *last = commands->items[commands->count - 1];
        if (!transaction_went_back(transaction, last->end))
            break;
        expiry.since_ns = last->since_ns;
    }
    return expiry;
}
