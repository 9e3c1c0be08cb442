#include "journal/store/report.h"

#include "journal/base/codec.h"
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

static void encode_list(struct buffer *record, struct subtx_list list)
{
    encode_number(record, list.count);
    for (size_t i = 0; i < list.count; i++)
        encode_text(record, list.items[i]);
}

static struct subtx_list decode_list(struct decoder *decoder, struct arena *arena)
{
    struct list texts = {0};
    for (size_t count = decode_count(decoder); count > 0 && !decoder->failed; count--)
        list_add(&texts, arena, decode_text(decoder, arena));
    return report_list(&texts);
}

static void encode_moves(struct buffer *record, struct subtx_moves moves)
{
    encode_number(record, moves.count);
    for (size_t i = 0; i < moves.count; i++) {
        encode_text(record, moves.items[i]->source);
        encode_text(record, moves.items[i]->destination);
        encode_text(record, moves.items[i]->reason);
        encode_number(record, moves.items[i]->resumes);
    }
}

void report_add_move(struct list *moves, struct arena *arena, struct subtx_move move)
{
    struct subtx_move *copy = arena_alloc(arena, sizeof *copy);
    if (list_add(moves, arena, copy))
        *copy = move;
}

static struct subtx_moves decode_moves(struct decoder *decoder, struct arena *arena)
{
    struct list moves = {0};
    for (size_t count = decode_count(decoder); count > 0 && !decoder->failed; count--) {
        struct subtx_move move;
        move.source = decode_text(decoder, arena);
        move.destination = decode_text(decoder, arena);
        move.reason = decode_text(decoder, arena);
        move.resumes = decode_at_most(decoder, 1);
        report_add_move(&moves, arena, move);
    }
    return report_moves(&moves);
}

void report_encode(struct buffer *record, const struct subtx_report *report)
{
    encode_text(record, report->id);
    encode_text(record, report->description);
    encode_number(record, report->outcome);
    encode_text(record, report->reason);
    encode_number(record, (uint64_t)report->started_ms);
    encode_number(record, (uint64_t)report->ended_ms);
    encode_list(record, report->written);
    encode_list(record, report->deleted);
    encode_moves(record, report->moved);
    encode_list(record, report->restored);
    encode_list(record, report->unrecovered);
    encode_moves(record, report->held_moves);
    encode_list(record, report->changed_by_others);
    encode_list(record, report->notes);
    encode_text(record, report->attachment);
}

struct subtx_report *report_decode(struct bytes record, struct arena *arena)
{
    struct subtx_report *report = arena_alloc(arena, sizeof *report);
    if (!report)
        return NULL;
    struct decoder decoder = {.rest = record};
    report->id = decode_text(&decoder, arena);
    report->description = decode_text(&decoder, arena);
    report->outcome = (enum subtx_outcome)decode_at_most(&decoder, SUBTX_OUTCOME_UNRECOVERED);
    report->reason = decode_text(&decoder, arena);
    report->started_ms = (int64_t)decode_number(&decoder);
    report->ended_ms = (int64_t)decode_number(&decoder);
    report->written = decode_list(&decoder, arena);
    report->deleted = decode_list(&decoder, arena);
    report->moved = decode_moves(&decoder, arena);
    report->restored = decode_list(&decoder, arena);
    report->unrecovered = decode_list(&decoder, arena);
    report->held_moves = decode_moves(&decoder, arena);
    report->changed_by_others = decode_list(&decoder, arena);
    report->notes = decode_list(&decoder, arena);
    report->attachment = decode_text(&decoder, arena);
    return decode_finished(&decoder) && !arena->failed ? report : NULL;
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
