#include "journal/history/find.h"

#include "journal/base/codec.h"
#include "journal/transaction/report.h"
#include "journal/transaction/transaction.h"

#include <string.h>

struct lookup {
    const char *id;
    uint64_t number;
};

static uint64_t number_at(const struct scan *scan)
{
    struct decoder decoder = {.rest = scan->value};
    return decode_number(&decoder);
}

/* A command that was tried on a waiting draft, and keeps no work of its own, stands for the draft.
 */
static enum subtx_status pass_over_trial(struct records *records, uint64_t *number,
                                         struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header header;
    TRY(header_get(records, *number, &arena, &header, err));
    struct key key = key_numbered(TABLE_WAITING, header.target);
    struct bytes waiting;
    TRY(records_get(records, &key, &waiting, err));
    if (waiting.data && header.phase == PHASE_ROLLED_BACK &&
        (!header.has_work || header.standing == STANDING_REDONE))
        *number = header.target;
    return SUBTX_OK;
}

static enum subtx_status find_last(struct records *records, void *context, struct subtx_error *err)
{
    struct lookup *lookup = context;
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .backwards = true};
    if (records_next(records, &scan, err)) {
        lookup->number = number_at(&scan);
        return pass_over_trial(records, &lookup->number, err);
    }
    TRY(scan.status);
    return error_set(err, SUBTX_NOT_FOUND, "unknown_transaction",
                     "no transaction has ended in this project yet");
}

static enum subtx_status find_by_id(struct records *records, void *context, struct subtx_error *err)
{
    struct lookup *lookup = context;
    size_t size = strlen(lookup->id);
    struct scan scan = {0};
    if (size > 0 && size <= SUBTX_ID_MAX) {
        scan.prefix = key_named(TABLE_IDS, lookup->id);
        if (records_next(records, &scan, err)) {
            lookup->number = number_at(&scan);
            if (scan.key.size == scan.prefix.size || !records_next(records, &scan, err))
                return scan.status;
            return error_set(err, SUBTX_INVALID, "ambiguous_id",
                             "several transactions start with %s; give more of the id", lookup->id);
        }
    }
    TRY(scan.status);
    return error_condition(err, SUBTX_NOT_FOUND, "unknown_transaction", NULL,
                           CONDITION_NOT_IN_HISTORY, NULL,
                           "this project has no transaction \"%.80s\"", lookup->id);
}

enum subtx_status history_number(struct subtx_journal *journal, const char *id, uint64_t *number,
                                 struct subtx_error *err)
{
    struct lookup lookup = {.id = id};
    bool last = !id || strcmp(id, "last") == 0;
    TRY(database_read(journal->store.database, last ? find_last : find_by_id, &lookup, err));
    *number = lookup.number;
    return SUBTX_OK;
}

struct latest {
    struct arena *arena;
    const char *id;
};

static enum subtx_status find_latest_work(struct records *records, void *context,
                                          struct subtx_error *err)
{
    struct latest *latest = context;
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .backwards = true};
    for (bool found = false; !found && records_next(records, &scan, err);) {
        AUTO(arena_release) struct arena arena = {0};
        struct header header;
        TRY(header_get_ended(records, &scan, &arena, &header, err));
        found = header.has_work;
        if (found || !latest->id)
            latest->id = arena_text(latest->arena, header.id);
    }
    return latest->arena->failed ? error_memory(err) : scan.status;
}

enum subtx_status history_latest_work(struct subtx_journal *journal, struct arena *arena,
                                      const char **id, struct subtx_error *err)
{
    struct latest latest = {arena, NULL};
    TRY(database_read(journal->store.database, find_latest_work, &latest, err));
    *id = latest.id;
    return SUBTX_OK;
}

struct reading {
    uint64_t number;
    struct scan scan;
    struct arena *arena;
    const struct subtx_report *report;
};

static enum subtx_status read_if_ended(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct reading *reading = context;
    struct header header;
    TRY(header_get(records, reading->number, reading->arena, &header, err));
    if (header.end_order == 0)
        return SUBTX_OK;
    return report_get(records, reading->number, reading->arena, &reading->report, NULL, err);
}

enum subtx_status history_report(struct subtx_journal *journal, uint64_t number,
                                 struct arena *arena, const struct subtx_report **report,
                                 struct subtx_error *err)
{
    struct reading reading = {.number = number, .arena = arena};
    TRY(database_read(journal->store.database, read_if_ended, &reading, err));
    if (!reading.report) {
        AUTO(subtx_transaction_close_pointer) struct subtx_transaction *loaded = NULL;
        TRY(transaction_load(journal, number, &loaded, err));
        reading.report = report_of(loaded, arena);
    }
    if (!reading.report)
        return error_memory(err);
    *report = reading.report;
    return SUBTX_OK;
}

static enum subtx_status read_header(struct records *records, void *number, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header header;
    return header_get(records, *(const uint64_t *)number, &arena, &header, err);
}

enum subtx_status history_allow_for_pruning(struct subtx_journal *journal, uint64_t number,
                                            enum subtx_status status, struct subtx_error *err)
{
    struct subtx_error gone;
    if (status != SUBTX_DAMAGED ||
        database_read(journal->store.database, read_header, &number, &gone) != SUBTX_NOT_FOUND)
        return status;
    *err = gone;
    return SUBTX_NOT_FOUND;
}

enum subtx_status subtx_history_find(struct subtx_journal *journal, const char *id,
                                     struct subtx_report **report, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    uint64_t number = 0;
    const struct subtx_report *found = NULL;
    TRY(history_number(journal, id, &number, err));
    TRY(history_report(journal, number, &arena, &found, err));
    return report_hand_out(found, report, err);
}

static enum subtx_status read_next(struct records *records, void *context, struct subtx_error *err)
{
    struct reading *reading = context;
    reading->report = NULL;
    if (!records_next(records, &reading->scan, err))
        return reading->scan.status;
    return report_get(records, number_at(&reading->scan), reading->arena, &reading->report, NULL,
                      err);
}

enum subtx_status subtx_history_list(struct subtx_journal *journal,
                                     bool (*visit)(void *context,
                                                   const struct subtx_report *report),
                                     void *context, struct subtx_error *err)
{
    /* One read each, so that a slow visitor keeps nobody waiting. */
    AUTO(arena_release) struct arena arena = {0};
    struct reading reading = {.scan = {.prefix = key_of(TABLE_ENDED), .backwards = true},
                              .arena = &arena};
    do {
        arena_release(&arena);
        TRY(database_read(journal->store.database, read_next, &reading, err));
    } while (reading.report && visit(context, reading.report));
    return SUBTX_OK;
}

static enum subtx_status read_guard(struct records *records, void *context, struct subtx_error *err)
{
    struct header *wanted = context;
    AUTO(arena_release) struct arena arena = {0};
    struct header header;
    TRY(header_get(records, wanted->number, &arena, &header, err));
    wanted->guard = header.guard;
    return SUBTX_OK;
}

enum subtx_status history_guard(struct subtx_journal *journal, const char *id,
                                enum subtx_guard *guard, struct subtx_error *err)
{
    uint64_t number = 0;
    TRY(history_number(journal, id, &number, err));
    return history_guard_of(journal, number, guard, err);
}

enum subtx_status history_guard_of(struct subtx_journal *journal, uint64_t number,
                                   enum subtx_guard *guard, struct subtx_error *err)
{
    struct header header = {.number = number};
    TRY(database_read(journal->store.database, read_guard, &header, err));
    *guard = header.guard;
    return SUBTX_OK;
}
