#include "journal/transaction/end.h"

#include "journal/base/codec.h"
#include "journal/os/clock.h"
#include "journal/store/claim.h"
#include "journal/store/path_index.h"
#include "journal/store/retention.h"
#include "journal/transaction/answered.h"
#include "journal/transaction/report.h"
#include "journal/transaction/terms.h"

#include <assert.h>

struct ending {
    struct subtx_transaction *transaction;
    uint64_t earlier_order; /* in history, if it was unrecovered or waiting */
    database_work *work;
    void *context;
    struct buffer report;
};

static void ending_release(struct ending *ending)
{
    buffer_release(&ending->report);
}

/* Once the rest has gone back, only the held paths need protecting. */
static enum subtx_status claim_only_held(struct records *records,
                                         const struct subtx_transaction *transaction,
                                         struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list claims = {0};
    for (size_t i = 0; i < transaction->plan.held.count; i++) {
        const struct unit *unit = transaction->plan.held.items[i];
        claims_of_steps(NULL, &unit->steps, &arena, &claims);
    }
    if (arena.failed)
        return error_memory(err);
    TRY(claims_release(records, transaction->header.number, err));
    return claims_put(records, transaction->header.number, &claims, err);
}

static enum subtx_status retire(struct records *records, uint64_t number, struct subtx_error *err)
{
    struct key active = key_numbered(TABLE_ACTIVE, number);
    struct key answers = key_numbered(TABLE_ANSWERS, number);
    struct bytes found;
    TRY(records_get(records, &active, &found, err));
    if (!found.data) /* it was waiting */
        return SUBTX_OK;
    TRY(records_delete(records, &active, err));
    TRY(counter_add(records, COUNTER_ACTIVE, -1, NULL, err));
    TRY(records_delete_all(records, &answers, err));
    return claims_release(records, number, err);
}

/* Work that was resumed is redone with what came of it, however many attempts lie between. */
static enum subtx_status update_resumed(struct records *records, uint64_t number,
                                        struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    while (number != 0) {
        struct header former;
        enum subtx_status status = header_get(records, number, &arena, &former, err);
        if (status != SUBTX_OK || !header_is_final(&former))
            return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
        former.standing = STANDING_REDONE;
        TRY(header_put(records, &former, err));
        number = former.purpose == PURPOSE_WORK && former.target < number ? former.target : 0;
    }
    return SUBTX_OK;
}

/* Notes whether undos have left all of recorded work's inferred steps, so that a redo does too. */
static void update_inferred(struct header *target, const struct header *undo)
{
    bool was_undone = target->standing == STANDING_UNDONE;
    bool none_taken = target->leaves_inferred || (!target->in_parts && !was_undone);
    /* Some of what was left is taken after all, so the rest is there for the next undo. */
    if (was_undone && target->leaves_inferred && undo->is_partial && !target->in_parts)
        target->standing = STANDING_AS_ENDED;
    target->leaves_inferred = none_taken && undo->leaves_inferred && !undo->is_partial;
}

static enum subtx_status update_target(struct records *records, const struct header *header,
                                       struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header target;
    enum subtx_status status = header_get(records, header->target, &arena, &target, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    /* Work of which only a part was undone still has to be found by the next undo. */
    bool mends = header->purpose == PURPOSE_REDO && target.phase == PHASE_COMMITTED &&
                 target.standing == STANDING_AS_ENDED && target.purpose != PURPOSE_UNDO;
    if (target.agent && header->purpose == PURPOSE_UNDO)
        update_inferred(&target, header);
    target.in_parts = header->is_partial;
    if (!header->is_partial && !mends)
        target.standing = header->purpose == PURPOSE_UNDO ? STANDING_UNDONE : STANDING_REDONE;
    return header_put(records, &target, err);
}

static enum subtx_status record_commit(struct records *records, const struct ending *ending,
                                       struct subtx_error *err)
{
    const struct subtx_transaction *transaction = ending->transaction;
    const struct header *header = &transaction->header;
    if (ending->work)
        TRY(ending->work(records, ending->context, err));
    else if (header->purpose == PURPOSE_ANSWER)
        TRY(answered_record(records, transaction, err));
    if (header->purpose == PURPOSE_UNDO || header->purpose == PURPOSE_REDO)
        TRY(update_target(records, header, err));
    else if (header->purpose == PURPOSE_WORK)
        TRY(update_resumed(records, header->target, err));
    return SUBTX_OK;
}

/* History ages from now, however long ago a crashed transaction wrote its last record. */
enum subtx_status ended_put_place(struct records *records, const struct header *header,
                                  struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_ENDED, header->end_order);
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, header->number);
    encode_number(&record, (uint64_t)clock_wall_ms());
    return records_put_buffer(records, &key, &record, err);
}

/* A decision on a waiting draft is the newest thing in history. Any other keeps its first place. */
static enum subtx_status take_place(struct records *records, struct header *header,
                                    uint64_t earlier_order, struct subtx_error *err)
{
    struct key waiting = key_numbered(TABLE_WAITING, header->number);
    struct key earlier = key_numbered(TABLE_ENDED, earlier_order);
    struct bytes waited;
    TRY(records_get(records, &waiting, &waited, err));
    bool decided = waited.data && !header->waits;
    if (header->waits)
        TRY(records_put_number(records, &waiting, header->number, err));
    if (decided) {
        TRY(records_delete(records, &waiting, err));
        TRY(records_delete(records, &earlier, err));
    }
    if (earlier_order == 0 || decided)
        TRY(counter_add(records, COUNTER_ENDED, 1, &header->end_order, err));
    return ended_put_place(records, header, err);
}

static enum subtx_status put_outcome(struct records *records, struct ending *ending,
                                     struct subtx_error *err)
{
    struct subtx_transaction *transaction = ending->transaction;
    struct header *header = &transaction->header;
    if (header->phase == PHASE_COMMITTED)
        TRY(record_commit(records, ending, err));
    else if (ending->work)
        TRY(ending->work(records, ending->context, err));
    if (transaction->terms_unsaved) /* for whoever resumes it */
        TRY(terms_put(records, transaction, err));
    TRY(queue_leave(records, &(struct member){.number = header->number}, err));
    if (!header_is_active(header))
        TRY(retire(records, header->number, err));
    else if (transaction->plan.held.count > 0)
        TRY(claim_only_held(records, transaction, err));

    if (ending->earlier_order > 0)
        TRY(path_index_remove(records, header->number, ending->earlier_order, err));
    TRY(take_place(records, header, ending->earlier_order, err));
    TRY(trail_put(&transaction->trail, records, &transaction->journal->store, header->number, err));
    buffer_resize(&ending->report, 0);
    report_encode_transaction(transaction, &ending->report);
    struct key report = key_numbered(TABLE_REPORTS, header->number);
    TRY(records_put_buffer(records, &report, &ending->report, err));
    return path_index_add(records, header->number, header->end_order, err);
}

/* Whether its work stands, waits or was handed back, so that its predecessor changes too. */
static bool succeeds(const struct subtx_transaction *transaction)
{
    const struct header *header = &transaction->header;
    return transaction->predecessor && (header->phase == PHASE_COMMITTED || header->waits ||
                                        header->standing == STANDING_REDONE);
}

static enum subtx_status write_outcome(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct ending *ending = context;
    struct subtx_transaction *predecessor = ending->transaction->predecessor;
    if (succeeds(ending->transaction)) {
        AUTO(ending_release)
        struct ending its = {predecessor, .earlier_order = predecessor->header.end_order};
        enum subtx_status status = put_outcome(records, &its, err);
        if (status == SUBTX_OK)
            status = transaction_put(records, predecessor, err);
        predecessor->header.end_order = its.earlier_order; /* this write may yet be given up */
        TRY(status);
    }
    return put_outcome(records, ending, err);
}

/* Every start-up looks at unrecovered transactions again, and mostly finds nothing new. */
static bool is_stored_already(struct ending *ending)
{
    const struct subtx_transaction *transaction = ending->transaction;
    if (ending->earlier_order == 0 || transaction->unsaved ||
        transaction->header.phase != PHASE_UNRECOVERED)
        return false;
    report_encode_transaction(transaction, &ending->report);
    struct hash hash = hash_of(buffer_bytes(&ending->report));
    return hash_equal(&hash, &transaction->remarks.stored);
}

enum subtx_status transaction_end(struct subtx_transaction *transaction, enum phase phase,
                                  database_work *work, void *context, struct subtx_error *err)
{
    struct header *header = &transaction->header;
    struct header before = *header;
    header->phase = phase == PHASE_ROLLED_BACK && header->waits ? PHASE_WAITING : phase;
    header->waits = header->phase == PHASE_WAITING || (header->waits && !header_is_final(header));
    for (size_t i = 0; i < transaction->steps.count; i++) {
        const struct step *step = transaction->steps.items[i];
        assert(step->status != STEP_PENDING || phase == PHASE_UNRECOVERED); /* invariant 8 */
    }
    AUTO(arena_release) struct arena arena = {0};
    struct list done = {0};
    if (!transaction_work(transaction, &arena, &done)) {
        *header = before;
        return error_memory(err);
    }
    header->has_work |= done.count > 0;
    header->landing = false;
    if (phase == PHASE_COMMITTED || phase == PHASE_WAITING)
        header->reason = "completed";

    AUTO(ending_release)
    struct ending ending = {transaction, before.end_order, work, context, {0}};
    if (is_stored_already(&ending))
        return SUBTX_OK;
    enum subtx_status status = transaction_save(transaction, write_outcome, &ending, err);
    if (status != SUBTX_OK) {
        *header = before;
        return status;
    }
    if (!transaction_is_foreign(transaction))
        transaction_enter(transaction, TRANSACTION_ENDED);
    transaction->remarks.stored = hash_of(buffer_bytes(&ending.report));
    if (succeeds(transaction))
        draft_written(&transaction->predecessor->draft);
    retention_trim(transaction->journal);
    return SUBTX_OK;
}
