/* What has ended since some place in history. */
#include "journal/history/recording.h"
#include "journal/store/journal.h"
#include "journal/store/report.h"
#include "journal/store/schema.h"

struct since {
    struct arena *arena;
    uint64_t place;
    uint64_t end;
    bool lists;
    struct list ended;
};

static enum subtx_status add_ended(struct records *records, struct since *since,
                                   const struct header *header, struct subtx_error *err)
{
    struct ended_work *ended = arena_alloc(since->arena, sizeof *ended);
    if (!list_add(&since->ended, since->arena, ended))
        return error_memory(err);
    bool is_committed = header->phase == PHASE_COMMITTED;
    ended->is_undo = is_committed && header->purpose == PURPOSE_UNDO;
    ended->is_redo = is_committed && header->purpose == PURPOSE_REDO;
    TRY(report_get(records, header->number, since->arena, &ended->report, NULL, err));
    if (!ended->is_undo && !ended->is_redo)
        return SUBTX_OK;
    struct header target;
    enum subtx_status status = header_get(records, header->target, since->arena, &target, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    ended->target_key = target.key;
    return report_get(records, target.number, since->arena, &ended->target, NULL, err);
}

static enum subtx_status read_since(struct records *records, void *context, struct subtx_error *err)
{
    struct since *since = context;
    struct scan scan = {.prefix = key_of(TABLE_ENDED),
                        .key = key_numbered(TABLE_ENDED, since->place)};
    since->ended.count = 0;
    while (since->lists && records_next(records, &scan, err)) {
        struct header header;
        TRY(header_get_ended(records, &scan, since->arena, &header, err));
        bool has_changed = header.phase == PHASE_COMMITTED || header.step_count > 0;
        if (has_changed && !header.agent)
            TRY(add_ended(records, since, &header, err));
    }
    TRY(scan.status);
    return counter_add(records, COUNTER_ENDED, 0, &since->end, err);
}

enum subtx_status recording_ended_since(struct recording *recording, uint64_t *place,
                                        struct list *ended, struct subtx_error *err)
{
    struct since since = {recording_arena(recording), *place, .lists = ended != NULL};
    TRY(database_read(recording_journal(recording)->store.database, read_since, &since, err));
    if (ended)
        list_add_all(ended, since.arena, since.ended);
    if (since.arena->failed)
        return error_memory(err);
    *place = since.end;
    return SUBTX_OK;
}
