#include "journal/transaction/siblings.h"

#include "journal/transaction/transaction.h"

struct census {
    uint64_t own_number;
    struct arena *arena;
    struct list *step_lists;
    bool with_unrecovered;
    struct sibling_mark mark;
};

static struct bytes number_key(const struct header *header)
{
    return (struct bytes){(const char *)&header->number, sizeof header->number};
}

static enum subtx_status add_unfinished(struct records *records, const struct header *header,
                                        const struct census *census, struct subtx_error *err)
{
    struct list all = {0};
    struct list *unfinished = arena_alloc(census->arena, sizeof *unfinished);
    if (!list_add(census->step_lists, census->arena, unfinished))
        return error_memory(err);
    TRY(steps_get(records, header, census->arena, &all, err));
    for (size_t i = 0; i < all.count; i++) {
        const struct step *step = all.items[i];
        if ((step_is_in_force(step) || (!step->undo && step->status == STEP_PENDING)) &&
            !list_add(unfinished, census->arena, step))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status take_census(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct census *census = context;
    struct list headers = {0};
    TRY(counter_add(records, COUNTER_COMMITS, 0, &census->mark.commits, err));
    TRY(counter_add(records, COUNTER_ENDED, 0, &census->mark.ended, err));
    TRY(headers_get_active(records, census->arena, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        if (header->number == census->own_number || header->step_count == 0)
            continue;
        if (!map_put(&census->mark.step_counts, census->arena, number_key(header),
                     &header->step_count))
            return error_memory(err);
        if (header->phase != PHASE_UNRECOVERED || census->with_unrecovered)
            TRY(add_unfinished(records, header, census, err));
    }
    return SUBTX_OK;
}

enum subtx_status siblings_changes(const struct subtx_transaction *transaction, struct arena *arena,
                                   struct list *changes, struct sibling_mark *mark,
                                   struct subtx_error *err)
{
    struct list step_lists = {0};
    struct census census = {transaction->header.number, arena, &step_lists, false, {0}};
    TRY(database_read(transaction->journal->store.database, take_census, &census, err));
    for (size_t i = 0; i < step_lists.count; i++)
        TRY(changes_collect(&transaction->journal->store, step_lists.items[i], arena, changes,
                            err));
    *mark = census.mark;
    return SUBTX_OK;
}

enum subtx_status siblings_vacated(const struct subtx_transaction *transaction, struct arena *arena,
                                   struct map *folders, struct subtx_error *err)
{
    AUTO(arena_release) struct arena scratch = {0};
    struct list step_lists = {0};
    struct census census = {transaction->header.number, &scratch, &step_lists, true, {0}};
    TRY(database_read(transaction->journal->store.database, take_census, &census, err));
    for (size_t i = 0; i < step_lists.count; i++) {
        const struct list *steps = step_lists.items[i];
        for (size_t j = 0; j < steps->count; j++) {
            const struct step *step = steps->items[j];
            if (step->destination || step->after.state.kind == KIND_ABSENT)
                map_put(folders, arena, path_parent(bytes_of(step->path)), folders);
        }
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static void add_paths(const struct list *steps, size_t first, struct arena *arena,
                      struct list *paths)
{
    for (size_t i = first; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        list_add(paths, arena, step->path);
        if (step->destination)
            list_add(paths, arena, step->destination);
    }
}

struct inquiry {
    uint64_t own_number;
    const struct sibling_mark *mark;
    struct arena *arena;
    struct sibling_news *news;
};

static enum subtx_status add_news(struct records *records, const struct header *header,
                                  const struct inquiry *inquiry, struct subtx_error *err)
{
    const uint64_t *counted = map_get(&inquiry->mark->step_counts, number_key(header));
    uint64_t known = counted ? *counted : 0;
    if (header->number == inquiry->own_number || header->step_count == known)
        return SUBTX_OK;
    struct list steps = {0};
    TRY(steps_get(records, header, inquiry->arena, &steps, err));
    add_paths(&steps, (size_t)known, inquiry->arena, &inquiry->news->paths);
    return SUBTX_OK;
}

static enum subtx_status inquire(struct records *records, void *context, struct subtx_error *err)
{
    const struct inquiry *inquiry = context;
    uint64_t commits = 0;
    uint64_t ended = 0;
    struct list active = {0};
    TRY(counter_add(records, COUNTER_COMMITS, 0, &commits, err));
    TRY(counter_add(records, COUNTER_ENDED, 0, &ended, err));
    *inquiry->news = (struct sibling_news){.committed = commits != inquiry->mark->commits};
    TRY(headers_get_active(records, inquiry->arena, &active, err));
    for (size_t i = 0; i < active.count; i++)
        TRY(add_news(records, active.items[i], inquiry, err));
    for (uint64_t order = inquiry->mark->ended + 1; order <= ended; order++) {
        struct key place = key_numbered(TABLE_ENDED, order);
        uint64_t number = 0;
        struct header header;
        TRY(records_get_number(records, &place, &number, err));
        inquiry->news->incomplete |= number == 0;
        if (number == 0)
            continue;
        TRY(header_get(records, number, inquiry->arena, &header, err));
        TRY(add_news(records, &header, inquiry, err));
    }
    return inquiry->arena->failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status siblings_news(const struct subtx_transaction *transaction,
                                const struct sibling_mark *mark, struct arena *arena,
                                struct sibling_news *news, struct subtx_error *err)
{
    struct inquiry inquiry = {transaction->header.number, mark, arena, news};
    return database_read(transaction->journal->store.database, inquire, &inquiry, err);
}
