/* The transactions that have not ended for good, in one project and in all. */
#include "journal/history/find.h"
#include "journal/store/journal.h"
#include "journal/store/locate.h"
#include "journal/store/migrate.h"

#include <errno.h>

struct owners {
    const struct store *store;
    struct arena *arena;
    struct list *active;
    bool with_waiting;
};

static enum subtx_status read_waiting(struct records *records, const struct owners *call,
                                      struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_WAITING)};
    while (records_next(records, &scan, err)) {
        struct header header;
        TRY(header_get(records, key_last_number(&scan.key), call->arena, &header, err));
        if (header_is_active(&header))
            continue;
        struct active_transaction *one = arena_alloc(call->arena, sizeof *one);
        if (!list_add(call->active, call->arena, one))
            return error_memory(err);
        *one = (struct active_transaction){.number = header.number, .waits = true};
    }
    return scan.status;
}

static enum subtx_status read_owners(struct records *records, void *context,
                                     struct subtx_error *err)
{
    const struct owners *call = context;
    struct list headers = {0};
    TRY(headers_get_active(records, call->arena, &headers, err));
    for (size_t i = 0; i < headers.count; i++) {
        const struct header *header = headers.items[i];
        struct active_transaction *active = arena_alloc(call->arena, sizeof *active);
        if (!list_add(call->active, call->arena, active))
            return error_memory(err);
        active->number = header->number;
        TRY(store_owner_lives(call->store, records, header->number, &active->alive, err));
        active->has_published = header->step_count > 0;
        active->waits = header->waits && !active->alive && header->step_count == 0;
    }
    return call->with_waiting ? read_waiting(records, call, err) : SUBTX_OK;
}

enum subtx_status journal_owners(struct subtx_journal *journal, struct arena *arena,
                                 struct list *active, struct subtx_error *err)
{
    struct owners call = {&journal->store, arena, active, false};
    return database_read(journal->store.database, read_owners, &call, err);
}

int journal_open_uncollected(const struct subtx_journal *journal, uint64_t number)
{
    return store_work_is_uncollected(&journal->store, number)
               ? store_open_work(&journal->store, number)
               : -ENOENT;
}

enum subtx_status journal_active(struct subtx_journal *journal, struct arena *arena,
                                 struct list *active, struct subtx_error *err)
{
    struct list found = {0};
    struct owners call = {&journal->store, arena, &found, true};
    TRY(database_read(journal->store.database, read_owners, &call, err));
    for (size_t i = 0; i < found.count; i++) {
        struct active_transaction *one = found.items[i];
        enum subtx_status status = history_report(journal, one->number, arena, &one->report, err);
        if (status == SUBTX_NOT_FOUND)
            continue;
        TRY(status);
        bool ended = one->report->outcome == SUBTX_OUTCOME_COMMITTED ||
                     one->report->outcome == SUBTX_OUTCOME_ROLLED_BACK;
        if (!ended && !list_add(active, arena, one))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status survey_store(struct project_status *project, struct arena *arena,
                                      struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = journal_new();
    if (!journal)
        return error_memory(err);
    TRY(store_open_current(&journal->store, project->store, STORE_EXISTING, err));
    return journal_active(journal, arena, &project->active, err);
}

enum subtx_status journal_survey(const char *home, struct arena *arena, struct list *projects,
                                 struct subtx_error *err)
{
    AUTO_FREE char *path = NULL;
    TRY(journal_home(home, &path, err));
    struct list stores = {0};
    TRY(store_list(path, arena, &stores, err));
    for (size_t i = 0; i < stores.count; i++) {
        const struct store_entry *store = stores.items[i];
        struct project_status *project = arena_alloc(arena, sizeof *project);
        if (!project)
            return error_memory(err);
        *project = (struct project_status){.root = store->root, .store = store->path};
        enum subtx_status status = survey_store(project, arena, err);
        struct subtx_error *problem = status != SUBTX_OK ? arena_alloc(arena, sizeof *err) : NULL;
        if (problem)
            *problem = *err;
        project->problem = problem;
        if (status != SUBTX_NOT_FOUND)
            list_add(projects, arena, project);
    }
    return arena->failed ? error_memory(err) : SUBTX_OK;
}
