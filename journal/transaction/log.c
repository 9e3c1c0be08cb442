#include "journal/transaction/log.h"

#include "journal/publish/settle.h"
#include "journal/store/claim.h"

struct log {
    struct subtx_transaction *transaction;
    log_save *save; /* NULL unless the steps are new work */
    struct list claims;
    /* Of the record that is being written. */
    const struct list *steps;
    struct new_blobs *copies;
};

/* What a draft uses is stored with the draft, in this write at the latest. */
static enum subtx_status use_content(struct records *records, struct subtx_transaction *transaction,
                                     const struct hash *content, struct subtx_error *err)
{
    return draft_uses(&transaction->draft, content)
               ? SUBTX_OK
               : blob_use(records, &transaction->blobs, content, err);
}

static enum subtx_status write_pending(struct records *records, void *context,
                                       struct subtx_error *err)
{
    const struct log *log = context;
    struct subtx_transaction *transaction = log->transaction;
    for (size_t i = 0; i < log->steps->count; i++) {
        const struct step *step = log->steps->items[i];
        TRY(blob_use(records, log->copies, &step->before.state.content, err));
        TRY(blob_use(records, log->copies, &step->before.state.attributes, err));
        TRY(use_content(records, transaction, &step->after.state.content, err));
        TRY(blob_use(records, &transaction->blobs, &step->after.state.attributes, err));
        TRY(blob_use(records, &transaction->blobs, &step->manifest, err));
        TRY(step_put(records, transaction->header.number, step, err));
    }
    return SUBTX_OK;
}

static enum subtx_status add(void *context, const struct list *steps, struct new_blobs *replaced,
                             struct subtx_error *err)
{
    struct log *log = context;
    struct subtx_transaction *transaction = log->transaction;
    size_t known = transaction->steps.count;
    enum subtx_status status = SUBTX_OK;
    for (size_t i = 0; status == SUBTX_OK && i < steps->count; i++) {
        struct step *step = steps->items[i];
        step->index = transaction->steps.count;
        if (!list_add(&transaction->steps, &transaction->arena, step))
            status = error_memory(err);
    }
    log->steps = steps;
    log->copies = replaced;
    if (status == SUBTX_OK)
        status = log->save ? log->save(transaction, &log->claims, write_pending, log, err)
                           : transaction_save(transaction, write_pending, log, err);
    if (status != SUBTX_OK)
        transaction->steps.count = known;
    log->claims.count = 0;
    return status;
}

static enum subtx_status write_staged(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct log *log = context;
    for (size_t i = 0; i < log->steps->count; i++) {
        const struct step *step = log->steps->items[i];
        TRY(blob_use(records, log->copies, &step->after.state.attributes, err));
        TRY(step_put(records, log->transaction->header.number, step, err));
    }
    return SUBTX_OK;
}

static enum subtx_status update(void *context, const struct list *steps,
                                struct new_blobs *attributes, struct subtx_error *err)
{
    struct log *log = context;
    log->steps = steps;
    log->copies = attributes;
    return transaction_save(log->transaction, write_staged, log, err);
}

static void mark(void *context, struct step *step, enum step_status outcome, bool in_doubt)
{
    struct subtx_transaction *transaction = ((const struct log *)context)->transaction;
    transaction_mark(transaction, step, outcome);
    if (in_doubt)
        step->answers = (struct answered){0};
    for (size_t i = 0; in_doubt && i < step->undoes.count; i++) {
        struct step *undone = step->undoes.items[i];
        if (undone->answers.count > 0)
            transaction_mark(transaction, undone, undone->status);
        undone->answers = (struct answered){0};
    }
    for (size_t i = 0; outcome == STEP_RESOLVED && i < step->undoes.count; i++)
        transaction_mark(transaction, step->undoes.items[i],
                         transaction->header.phase == PHASE_OPEN ? STEP_RETRACTED : STEP_UNDONE);
}

static bool has(void *context, const struct hash *content)
{
    return draft_uses(&((const struct log *)context)->transaction->draft, content);
}

static void note(void *context, const char *text)
{
    transaction_note(((const struct log *)context)->transaction, "%s", text);
}

static enum subtx_status proceed(void *context, size_t done, size_t total, struct subtx_error *err)
{
    const struct log *log = context;
    const struct subtx_transaction_options *options = &log->transaction->options;
    if (options->progress && done > 0 && total > WAVE_STEPS)
        options->progress(options->context, done, total);
    return log->save && done < total ? transaction_check_cancelled(log->transaction, err)
                                     : SUBTX_OK;
}

static struct publisher publisher_of(struct log *log)
{
    struct subtx_transaction *transaction = log->transaction;
    return (struct publisher){
        .tree = &transaction->journal->tree,
        .blobs = &transaction->blobs,
        .nonce = transaction->header.nonce,
        .arena = &transaction->arena,
        .freshens_moves = transaction->header.purpose != PURPOSE_WORK,
        .spares_folders = transaction->header.landing,
        .log = {add, update, mark, has, note, proceed, log},
    };
}

static enum subtx_status publish_to(struct log *log, const struct list *planned,
                                    enum publishing how, struct subtx_error *err)
{
    struct publisher publisher = publisher_of(log);
    enum subtx_status status = publish(&publisher, planned, how, err);
    const struct list *steps = &log->transaction->steps;
    if (status != SUBTX_OK && steps->count > 0 &&
        ((const struct step *)steps->items[steps->count - 1])->status == STEP_PENDING)
        transaction_fail(log->transaction, err); /* invariant 9 */
    return status;
}

enum subtx_status log_publish(struct subtx_transaction *transaction, const struct list *planned,
                              log_save *save, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct log log = {.transaction = transaction, .save = save};
    claims_of_steps(&transaction->claiming.held, planned, &arena, &log.claims);
    return arena.failed ? error_memory(err) : publish_to(&log, planned, PUBLISH_WORK, err);
}

enum subtx_status log_publish_undo(struct subtx_transaction *transaction,
                                   const struct list *planned, enum publishing how,
                                   struct subtx_error *err)
{
    return publish_to(&(struct log){.transaction = transaction}, planned, how, err);
}

enum subtx_status log_settle(struct subtx_transaction *transaction, struct subtx_error *err)
{
    struct log log = {.transaction = transaction};
    struct publisher publisher = publisher_of(&log);
    return settle_pending(&publisher, &transaction->steps, err);
}

enum subtx_status log_judge(struct subtx_transaction *transaction, struct subtx_error *err)
{
    struct log log = {.transaction = transaction};
    struct publisher publisher = publisher_of(&log);
    return judge_pending(&publisher, &transaction->steps, err);
}
