#include "journal/store/report.h"

#include "journal/records/fields.h"
#include "journal/store/schema.h"

struct owned_report {
    struct subtx_report report; /* first, so that the caller's pointer leads back here */
    struct arena arena;
};

struct subtx_list report_list(const struct list *texts)
{
    return (struct subtx_list){(const char *const *)texts->items, texts->count};
}

struct subtx_moves report_moves(const struct list *moves)
{
    return (struct subtx_moves){(const struct subtx_move *const *)moves->items, moves->count};
}

void report_add_move(struct list *moves, struct arena *arena, struct subtx_move move)
{
    struct subtx_move *copy = arena_alloc(arena, sizeof *copy);
    if (list_add(moves, arena, copy))
        *copy = move;
}

static void list_fields(struct fields *fields, struct subtx_list *list)
{
    struct list texts = {(void **)list->items, list->count, list->count};
    field_texts(fields, &texts);
    if (fields->arena)
        *list = report_list(&texts);
}

static void moves_fields(struct fields *fields, struct subtx_moves *moves)
{
    struct list found = {0};
    for (size_t i = 0, count = field_count(fields, moves->count); i < count; i++) {
        struct subtx_move move = fields->arena ? (struct subtx_move){0} : *moves->items[i];
        field_text(fields, &move.source);
        field_text(fields, &move.destination);
        field_text(fields, &move.reason);
        FIELD_NUMBER(fields, move.resumes, true);
        if (fields->arena)
            report_add_move(&found, fields->arena, move);
    }
    if (fields->arena)
        *moves = report_moves(&found);
}

static void report_fields(struct fields *fields, struct subtx_report *report)
{
    field_text(fields, &report->id);
    field_text(fields, &report->description);
    FIELD_NUMBER(fields, report->outcome, SUBTX_OUTCOME_WAITING);
    field_text(fields, &report->reason);
    FIELD_NUMBER(fields, report->started_ms, UINT64_MAX);
    FIELD_NUMBER(fields, report->ended_ms, UINT64_MAX);
    list_fields(fields, &report->written);
    list_fields(fields, &report->deleted);
    moves_fields(fields, &report->moved);
    list_fields(fields, &report->restored);
    list_fields(fields, &report->unrecovered);
    moves_fields(fields, &report->held_moves);
    list_fields(fields, &report->changed_by_others);
    list_fields(fields, &report->notes);
    field_text(fields, &report->attachment);
    size_t tail = field_tail_start(fields);
    list_fields(fields, &report->merged);
    field_text(fields, &report->agent);
    list_fields(fields, &report->inferred);
    list_fields(fields, &report->gaps);
    field_tail_end(fields, tail);
}

void report_encode(struct buffer *record, const struct subtx_report *report)
{
    report_fields(&(struct fields){.out = record}, (struct subtx_report *)report);
}

struct subtx_report *report_decode(struct bytes record, struct arena *arena)
{
    struct subtx_report *report = arena_alloc(arena, sizeof *report);
    if (!report)
        return NULL;
    struct fields fields = {arena, .in.rest = record};
    *report = (struct subtx_report){0};
    report_fields(&fields, report);
    return decode_finished(&fields.in) && !arena->failed ? report : NULL;
}

enum subtx_status report_get(struct records *records, uint64_t number, struct arena *arena,
                             const struct subtx_report **report, struct bytes *record,
                             struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_REPORTS, number);
    struct bytes found;
    TRY(records_get(records, &key, &found, err));
    if (record)
        *record = found;
    *report = report_decode(found, arena);
    if (*report)
        return SUBTX_OK;
    return arena->failed ? error_memory(err) : records_damaged(records, "a report is missing", err);
}

enum subtx_status report_hand_out(const struct subtx_report *report, struct subtx_report **copy,
                                  struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer record = {0};
    AUTO(arena_release) struct arena arena = {0};
    report_encode(&record, report);
    const struct subtx_report *decoded =
        record.failed ? NULL : report_decode(buffer_bytes(&record), &arena);
    struct owned_report *owned = decoded ? malloc(sizeof *owned) : NULL;
    if (!owned)
        return error_memory(err);
    *owned = (struct owned_report){*decoded, arena};
    arena = (struct arena){0};
    *copy = &owned->report;
    return SUBTX_OK;
}

void subtx_report_free(struct subtx_report *report)
{
    if (!report)
        return;
    arena_release(&((struct owned_report *)report)->arena);
    free(report);
}
