#include "journal/transaction/waiting.h"

#include "journal/os/clock.h"
#include "journal/store/report.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/end.h"
#include "journal/transaction/resume.h"
#include "journal/transaction/terms.h"

#include <errno.h>
#include <string.h>

bool transaction_has_work(const struct subtx_transaction *transaction)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    return !transaction_work(transaction, &arena, &work) || work.count > 0;
}

bool transaction_is_waiting(const struct subtx_transaction *transaction)
{
    return transaction->header.phase == PHASE_WAITING;
}

static enum subtx_status check_mended(const struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const struct step *unmended = NULL;
    if (!draft_work_to_land(&transaction->draft, &arena, &(struct list){0}, &unmended))
        return error_memory(err);
    if (!unmended)
        return SUBTX_OK;
    return error_condition(err, SUBTX_CONFLICT, "conflict", unmended->path, CONDITION_EDITED_SINCE,
                           transaction->header.id,
                           "the change to %.1500s was set aside in a conflict with somebody "
                           "else's, and was not mended, so it could never land; run it again",
                           unmended->path);
}

enum subtx_status transaction_wait(struct subtx_transaction *transaction, struct subtx_error *err)
{
    TRY(transaction_end_batch(transaction, err));
    if (!transaction_is_draft(transaction) || transaction_is_nested(transaction))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "only a draft with no nested level open can wait");
    TRY(check_mended(transaction, err));
    enum subtx_status status =
        transaction_end(transaction, PHASE_WAITING, terms_put, transaction, err);
    if (transaction->state == TRANSACTION_FAILED)
        transaction_enter(transaction, TRANSACTION_IN_DOUBT);
    return status;
}

struct listed {
    struct arena *arena;
    struct list *reports;
};

static enum subtx_status read_reports(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct listed *listed = context;
    struct scan scan = {.prefix = key_of(TABLE_WAITING)};
    while (records_next(records, &scan, err)) {
        const struct subtx_report *report = NULL;
        TRY(report_get(records, key_last_number(&scan.key), listed->arena, &report, NULL, err));
        if (!list_add(listed->reports, listed->arena, report))
            return error_memory(err);
    }
    return scan.status;
}

enum subtx_status waiting_list(struct subtx_journal *journal, struct arena *arena,
                               struct list *reports, struct subtx_error *err)
{
    return database_read(journal->store.database, read_reports, &(struct listed){arena, reports},
                         err);
}

static enum subtx_status follow_attempts(struct records *records, void *context,
                                         struct subtx_error *err)
{
    uint64_t *number = context;
    while (*number != 0) {
        AUTO(arena_release) struct arena arena = {0};
        struct header header;
        enum subtx_status status = header_get(records, *number, &arena, &header, err);
        if (status != SUBTX_NOT_FOUND && (status != SUBTX_OK || header.waits))
            return status;
        bool leads_on =
            status == SUBTX_OK && header.phase == PHASE_ROLLED_BACK && header.target < *number;
        *number = leads_on ? header.target : 0;
    }
    return SUBTX_OK;
}

enum subtx_status waiting_behind(struct subtx_journal *journal, uint64_t number, uint64_t *draft,
                                 struct subtx_error *err)
{
    *draft = number;
    return database_read(journal->store.database, follow_attempts, draft, err);
}

static enum subtx_status check_free(const struct header *header, bool locked,
                                    struct subtx_error *err)
{
    const char *id = header->id;
    if (!header->waits)
        return error_condition(
            err, SUBTX_INVALID, "not_waiting", NULL,
            header->phase == PHASE_ROLLED_BACK && header->has_work ? CONDITION_ROLLED_BACK
            : header_is_final(header)                              ? CONDITION_NOT_IN_HISTORY
                                                                   : CONDITION_NOT_ENDED,
            id, "transaction %s does not wait for review: it %s", id,
            header->phase == PHASE_COMMITTED     ? "has committed"
            : header->phase == PHASE_ROLLED_BACK ? "was rolled back"
                                                 : "is still open or unrecovered");
    if (!locked)
        return error_set(err, SUBTX_INVALID, "draft_busy",
                         "somebody else is accepting the draft %s, or working on it; try again "
                         "when that has ended",
                         id);
    if (header->phase != PHASE_WAITING)
        return error_condition(err, SUBTX_INVALID, "draft_busy", NULL, CONDITION_HOLDER_DEAD, id,
                               "the landing of the draft %s was cut short, and has to go back", id);
    return SUBTX_OK;
}

enum subtx_status waiting_hold(struct subtx_journal *journal, uint64_t number,
                               struct subtx_transaction **held, struct subtx_error *err)
{
    AUTO_CLOSE int owner_fd = store_own(&journal->store, number);
    if (owner_fd < 0 && owner_fd != -EAGAIN)
        return error_io(err, owner_fd, "take a lock in", journal->store.path);
    /* A mere read could miss the last commit of an owner that died. */
    if (owner_fd >= 0)
        TRY(database_write(journal->store.database, NULL, NULL, err));
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    TRY(transaction_load(journal, number, &loaded, err));
    TRY(check_free(&loaded->header, owner_fd >= 0, err));
    loaded->owner_fd = take_fd(&owner_fd);
    transaction_enter(loaded, TRANSACTION_ADOPTED);
    TRY(database_read(journal->store.database, terms_get, loaded, err));
    loaded->header.updated_ms = clock_wall_ms();
    loaded->remarks.changed_by_others.count = 0;
    *held = take_pointer(&loaded);
    return SUBTX_OK;
}

enum subtx_status waiting_check_ceiling(const struct list *work, const struct subtx_scope *ceiling,
                                        struct subtx_error *err)
{
    for (size_t i = 0; i < work->count; i++) {
        const struct step *step = work->items[i];
        enum access access = step->implied                           ? ACCESS_UNGUARDED
                             : step->after.state.kind == KIND_ABSENT ? ACCESS_DELETE
                                                                     : ACCESS_WRITE;
        TRY(step->destination ? scope_check_move(ceiling, step->path, step->destination, err)
                              : scope_check(ceiling, access, step->path, err));
    }
    return SUBTX_OK;
}

static enum subtx_status add_ceiling(struct subtx_transaction *held,
                                     const struct subtx_scope *ceiling, struct subtx_error *err)
{
    struct list work = {0};
    if (!draft_work(&held->draft, &held->arena, &work))
        return error_memory(err);
    TRY(waiting_check_ceiling(&work, ceiling, err));
    return transaction_push_level(held, ceiling, err);
}

struct reopening {
    struct subtx_transaction *transaction;
    struct list gone_back; /* the steps of an earlier landing, which would count as work */
};

static enum subtx_status write_reopening(struct records *records, void *context,
                                         struct subtx_error *err)
{
    struct reopening *reopening = context;
    struct subtx_transaction *transaction = reopening->transaction;
    uint64_t number = transaction->header.number;
    for (size_t i = 0; i < reopening->gone_back.count; i++) {
        struct step_blobs used = step_blobs(reopening->gone_back.items[i]);
        for (size_t j = 0; j < STEP_BLOBS; j++)
            if (!draft_uses(&transaction->draft, used.hashes[j]))
                TRY(blob_release(records, number, used.hashes[j], &transaction->draft.arena,
                                 &transaction->draft.spent_files, err));
    }
    struct key steps = key_numbered(TABLE_STEPS, number);
    struct key active = key_numbered(TABLE_ACTIVE, number);
    TRY(records_delete_all(records, &steps, err));
    TRY(records_put_number(records, &active, 0, err));
    return counter_add(records, COUNTER_ACTIVE, 1, NULL, err);
}

enum subtx_status waiting_take(struct subtx_journal *journal, uint64_t number,
                               const struct subtx_transaction_options *callbacks,
                               struct subtx_transaction **transaction, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *held = NULL;
    TRY(waiting_hold(journal, number, &held, err));
    if (callbacks) {
        held->options.cancelled = callbacks->cancelled;
        held->options.progress = callbacks->progress;
        held->options.context = callbacks->context;
    }
    struct header *header = &held->header;
    char *nonce = arena_text(&held->arena, header->nonce);
    if (!nonce)
        return error_memory(err);
    random_hex(nonce, strlen(nonce) + 1); /* since its steps are numbered anew */
    header->nonce = nonce;
    header->phase = PHASE_OPEN;
    header->reason = "";
    header->root = journal->tree.identity; /* nothing of it is in any tree */
    struct reopening reopening = {held, held->steps};
    held->steps = (struct list){0};
    TRY(orphan_resume(held, err));
    /* After the guard is up, which must not trust what this names. */
    if (callbacks && callbacks->ceiling)
        TRY(add_ceiling(held, callbacks->ceiling, err));
    store_fill_reserve(&journal->store);
    TRY(transaction_save(held, write_reopening, &reopening, err));
    *transaction = take_pointer(&held);
    return SUBTX_OK;
}

enum subtx_status waiting_reject_held(struct subtx_transaction *held, const char *reason,
                                      struct subtx_report **report, struct subtx_error *err)
{
    held->header.waits = false;
    held->header.reason = reason;
    TRY(transaction_end(held, PHASE_ROLLED_BACK, NULL, NULL, err));
    return subtx_transaction_report(held, report, err);
}

enum subtx_status waiting_reject(struct subtx_journal *journal, uint64_t number, const char *reason,
                                 struct subtx_report **report, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *held = NULL;
    TRY(waiting_hold(journal, number, &held, err));
    return waiting_reject_held(held, reason, report, err);
}
