#include "journal/transaction/report.h"

#include "journal/transaction/transaction.h"

void report_add_held(const struct unit *unit, struct arena *arena, struct list *paths,
                     struct list *moves)
{
    for (size_t i = 0; i < unit->steps.count; i++) {
        const struct step *step = unit->steps.items[i];
        list_add(paths, arena, step->path);
        if (!step->destination)
            continue;
        list_add(paths, arena, step->destination);
        report_add_move(
            moves, arena,
            (struct subtx_move){step->path, step->destination, unit->hold, unit->resumes});
    }
}

struct tally {
    struct arena arena;
    struct list written, deleted, moved, restored, unrecovered, held_moves, changed_by_others,
        inferred;
};

static void tally_work(struct tally *tally, const struct step *step)
{
    struct arena *arena = &tally->arena;
    if (step->implied)
        return;
    if (step->inferred)
        list_add(&tally->inferred, arena, step->path);
    if (step->inferred && step->destination)
        list_add(&tally->inferred, arena, step->destination);
    if (step->destination)
        report_add_move(&tally->moved, arena,
                        (struct subtx_move){step->path, step->destination, "", 0});
    else
        list_add(step->after.state.kind == KIND_ABSENT ? &tally->deleted : &tally->written, arena,
                 step->path);
}

static void tally_published(struct tally *tally, const struct step *step, bool all_stuck)
{
    struct arena *arena = &tally->arena;
    if (!step_is_work(step) || step->implied)
        return;
    if (step->status == STEP_UNDONE)
        list_add(&tally->restored, arena, step->path);
    else if (step->status == STEP_KEPT || step->status == STEP_MERGED)
        list_add(&tally->changed_by_others, arena, step->path);
    else if (all_stuck)
        list_add(&tally->unrecovered, arena, step->path);
}

static struct subtx_list sorted(struct list *paths)
{
    list_sort_unique(paths);
    return report_list(paths);
}

static enum subtx_outcome outcome_of(enum phase phase)
{
    switch (phase) {
    case PHASE_COMMITTED:
        return SUBTX_OUTCOME_COMMITTED;
    case PHASE_ROLLED_BACK:
        return SUBTX_OUTCOME_ROLLED_BACK;
    case PHASE_UNRECOVERED:
        return SUBTX_OUTCOME_UNRECOVERED;
    case PHASE_WAITING:
        return SUBTX_OUTCOME_WAITING;
    default:
        return SUBTX_OUTCOME_OPEN;
    }
}

void report_encode_transaction(const struct subtx_transaction *transaction, struct buffer *record)
{
    const struct header *header = &transaction->header;
    const struct list *held = &transaction->plan.held;
    bool unrecovered = header->phase == PHASE_UNRECOVERED;
    struct tally tally = {0};
    struct list work = {0};
    record->failed |= !transaction_work(transaction, &tally.arena, &work);
    for (size_t i = 0; i < work.count; i++)
        tally_work(&tally, work.items[i]);
    for (size_t i = 0; i < transaction->steps.count; i++)
        tally_published(&tally, transaction->steps.items[i], unrecovered && held->count == 0);
    for (size_t i = 0; unrecovered && i < held->count; i++)
        report_add_held(held->items[i], &tally.arena, &tally.unrecovered, &tally.held_moves);
    list_add_all(&tally.changed_by_others, &tally.arena, transaction->remarks.changed_by_others);

    list_add_all(&tally.changed_by_others, &tally.arena, transaction->remarks.merged);

    struct subtx_report report = {
        .id = header->id,
        .description = header->description,
        .outcome = outcome_of(header->phase),
        .reason = header->reason,
        .started_ms = header->started_ms,
        .ended_ms = outcome_of(header->phase) == SUBTX_OUTCOME_OPEN ? 0 : header->updated_ms,
        .written = sorted(&tally.written),
        .deleted = sorted(&tally.deleted),
        .moved = report_moves(&tally.moved),
        .restored = sorted(&tally.restored),
        .unrecovered = sorted(&tally.unrecovered),
        .held_moves = report_moves(&tally.held_moves),
        .changed_by_others = sorted(&tally.changed_by_others),
        .notes = report_list(&transaction->remarks.notes),
        .attachment = transaction->remarks.attachment,
        .merged = header->phase == PHASE_COMMITTED ? report_list(&transaction->remarks.merged)
                                                   : (struct subtx_list){0},
        .agent = header->agent,
        .inferred = sorted(&tally.inferred),
        .gaps = report_list(&transaction->remarks.gaps),
    };
    report_encode(record, &report);
    record->failed |= tally.arena.failed;
    arena_release(&tally.arena);
}

const struct subtx_report *report_of(const struct subtx_transaction *transaction,
                                     struct arena *arena)
{
    AUTO(buffer_release) struct buffer record = {0};
    report_encode_transaction(transaction, &record);
    struct subtx_report *report =
        record.failed ? NULL : report_decode(buffer_bytes(&record), arena);
    const struct list *for_now = &transaction->remarks.for_now;
    if (!report || for_now->count == 0)
        return report;
    struct list notes = {0};
    list_add_all(&notes, arena, report->notes);
    for (size_t i = 0; i < for_now->count; i++)
        list_add(&notes, arena, arena_text(arena, for_now->items[i]));
    report->notes = report_list(&notes);
    return arena->failed ? NULL : report;
}

enum subtx_status subtx_transaction_report(const struct subtx_transaction *transaction,
                                           struct subtx_report **report, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const struct subtx_report *standing = report_of(transaction, &arena);
    return standing ? report_hand_out(standing, report, err) : error_memory(err);
}
