/* Ending a transaction: the check before a commit, and the record of any outcome. */
#include "journal/base/codec.h"
#include "journal/history/prune.h"
#include "journal/os/clock.h"
#include "journal/transaction/answered.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/report.h"
#include "journal/transaction/siblings.h"

#include <assert.h>

struct ending {
    struct subtx_transaction *transaction;
    uint64_t earlier_order; /* one that was unrecovered keeps its place */
    const uint64_t *expected_commits;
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
    TRY(records_delete(records, &active, err));
    TRY(counter_add(records, COUNTER_ACTIVE, -1, NULL, err));
    TRY(records_delete_all(records, &answers, err));
    return claims_release(records, number, err);
}

static enum subtx_status update_target(struct records *records, const struct header *header,
                                       struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header target;
    enum subtx_status status = header_get(records, header->target, &arena, &target, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    target.standing = header->purpose == PURPOSE_UNDO ? STANDING_UNDONE : STANDING_REDONE;
    return header_put(records, &target, err);
}

static enum subtx_status record_commit(struct records *records, const struct ending *ending,
                                       struct subtx_error *err)
{
    const struct subtx_transaction *transaction = ending->transaction;
    const struct header *header = &transaction->header;
    uint64_t commits = 0;
    TRY(counter_add(records, COUNTER_COMMITS, header->has_work, &commits, err));
    if (ending->expected_commits && commits - header->has_work != *ending->expected_commits)
        return error_set(err, SUBTX_CONFLICT, "overtaken",
                         "another transaction committed meanwhile; check the work again");
    if (header->purpose == PURPOSE_UNDO || header->purpose == PURPOSE_REDO)
        TRY(update_target(records, header, err));
    if (transaction->on_commit)
        TRY(transaction->on_commit(records, transaction->on_commit_context, err));
    else if (header->purpose == PURPOSE_ANSWER)
        TRY(answered_record(records, transaction, err));
    return SUBTX_OK;
}

/* History ages from now, however long ago a crashed transaction wrote its last record. */
static enum subtx_status record_place(struct records *records, const struct header *header,
                                      struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_ENDED, header->end_order);
    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, header->number);
    encode_number(&record, (uint64_t)clock_wall_ms());
    return records_put_buffer(records, &key, &record, err);
}

static enum subtx_status write_outcome(struct records *records, void *context,
                                       struct subtx_error *err)
{
    struct ending *ending = context;
    struct subtx_transaction *transaction = ending->transaction;
    struct header *header = &transaction->header;
    if (header->phase == PHASE_COMMITTED)
        TRY(record_commit(records, ending, err));
    if (header_is_final(header))
        TRY(retire(records, header->number, err));
    else if (transaction->plan.held.count > 0)
        TRY(claim_only_held(records, transaction, err));

    if (ending->earlier_order == 0)
        TRY(counter_add(records, COUNTER_ENDED, 1, &header->end_order, err));
    TRY(record_place(records, header, err));
    buffer_resize(&ending->report, 0);
    report_encode_transaction(transaction, &ending->report);
    struct key report = key_numbered(TABLE_REPORTS, header->number);
    return records_put_buffer(records, &report, &ending->report, err);
}

/* Every start-up looks at unrecovered transactions again, and mostly finds nothing new. */
static bool is_stored_already(struct ending *ending)
{
    const struct subtx_transaction *transaction = ending->transaction;
    if (ending->earlier_order == 0 || transaction->unsaved)
        return false;
    report_encode_transaction(transaction, &ending->report);
    struct hash hash = hash_of(buffer_bytes(&ending->report));
    return hash_equal(&hash, &transaction->stored_report);
}

static enum subtx_status end(struct subtx_transaction *transaction, enum phase phase,
                             const uint64_t *expected_commits, struct subtx_error *err)
{
    struct header *header = &transaction->header;
    struct header before = *header;
    header->phase = phase;
    for (size_t i = 0; i < transaction->steps.count; i++) {
        const struct step *step = transaction->steps.items[i];
        assert(step->status != STEP_PENDING || phase == PHASE_UNRECOVERED); /* invariant 8 */
        header->has_work |= step_is_work(step);
    }
    if (phase == PHASE_COMMITTED)
        header->reason = "completed";

    AUTO(ending_release)
    struct ending ending = {transaction, before.end_order, expected_commits, {0}};
    if (is_stored_already(&ending))
        return SUBTX_OK;
    enum subtx_status status = transaction_save(transaction, write_outcome, &ending, err);
    if (status != SUBTX_OK) {
        *header = before;
        return status;
    }
    transaction->stored_report = hash_of(buffer_bytes(&ending.report));
    history_trim(transaction->journal);
    return SUBTX_OK;
}

enum subtx_status transaction_end(struct subtx_transaction *transaction, enum phase phase,
                                  struct subtx_error *err)
{
    return end(transaction, phase, NULL, err);
}

static bool is_as_known(const struct state *now, const struct state *known)
{
    return known->kind == KIND_DIRECTORY ? now->kind == KIND_DIRECTORY : state_equal(now, known);
}

/* Adds each declared or touched path that is not in its last known state. */
static enum subtx_status find_changed(struct subtx_transaction *transaction, struct list *changed,
                                      struct subtx_error *err)
{
    TRY(transaction_update_known(transaction, err));
    const struct list *slots = &transaction->known.ledger.nodes;
    AUTO(buffer_release) struct buffer path = {0};
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot *slot = slots->items[i];
        if (!slot->current || !trie_path(&slot->node, &path))
            continue;
        struct observation seen;
        if (path.failed)
            return error_memory(err);
        TRY(observe_path(&transaction->journal->tree, path.data, NULL, &seen, err));
        if (!is_as_known(&seen.version.state, &slot->current->state) &&
            !list_add(changed, &transaction->arena, arena_text(&transaction->arena, path.data)))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status check_unchanged(struct subtx_transaction *transaction,
                                         struct subtx_error *err)
{
    struct list changed = {0};
    TRY(find_changed(transaction, &changed, err));
    for (size_t i = 0; i < changed.count; i++)
        if (!list_add(&transaction->changed_by_others, &transaction->arena, changed.items[i]))
            return error_memory(err);
    if (changed.count == 0 || transaction->options.on_conflict == SUBTX_ON_CONFLICT_ACCEPT)
        return SUBTX_OK;
    const char *first = changed.items[0];
    return error_path(
        err, SUBTX_CONFLICT, "conflict", first,
        "somebody else changed %.1500s%s during the work, so it cannot commit; run it "
        "again, or use --on-conflict accept if an editor formats on save",
        first, changed.count > 1 ? " and other paths" : "");
}

static enum subtx_status commit(struct subtx_transaction *transaction,
                                const uint64_t *expected_commits, struct subtx_error *err)
{
    TRY(subtx_transaction_flush(transaction, err));
    if (transaction->level && transaction->level->nested)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a nested level is still open; absorb or retract it before committing");
    TRY(check_unchanged(transaction, err));
    transaction->commit_tried = true;
    return end(transaction, PHASE_COMMITTED, expected_commits, err);
}

enum subtx_status subtx_transaction_commit(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    return commit(transaction, NULL, err);
}

enum subtx_status transaction_commit_unless_overtaken(struct subtx_transaction *transaction,
                                                      uint64_t commits, struct subtx_error *err)
{
    return commit(transaction, &commits, err);
}
