#include "journal/transaction/siblings.h"

#include "journal/transaction/transaction.h"

struct census {
    const struct header *own;
    struct arena *arena;
    struct map *folders;
};

/*
 * A task replaced the folder `d` by a file, and an answer has made the folder again. If that stayed
 * for the sake of the task's held `d/x`, an answer that was cut short could never go back.
 */
static bool is_minded(const struct header *other, const struct header *own)
{
    return other->number != own->number &&
           (own->purpose != PURPOSE_ANSWER || other->phase != PHASE_UNRECOVERED);
}

static enum subtx_status take_census(struct records *records, void *context,
                                     struct subtx_error *err)
{
    const struct census *census = context;
    AUTO(arena_release) struct arena scratch = {0};
    struct list headers = {0};
    TRY(headers_get_active(records, &scratch, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        struct list steps = {0};
        if (is_minded(header, census->own) && header->step_count > 0)
            TRY(steps_get(records, header, &scratch, &steps, err));
        for (size_t j = 0; j < steps.count; j++) {
            const struct step *step = steps.items[j];
            if ((step_is_in_force(step) || (!step->undo && step->status == STEP_PENDING)) &&
                (step->destination || step->after.state.kind == KIND_ABSENT))
                map_put(census->folders, census->arena, path_parent(bytes_of(step->path)),
                        census->folders);
        }
    }
    return census->arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status siblings_vacated(const struct subtx_transaction *transaction, struct arena *arena,
                                   struct map *folders, struct subtx_error *err)
{
    struct census census = {&transaction->header, arena, folders};
    return database_read(transaction->journal->store.database, take_census, &census, err);
}
