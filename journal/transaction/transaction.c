#include "journal/transaction/transaction.h"

#include "journal/os/clock.h"
#include "journal/store/report.h"
#include "journal/transaction/guard.h"

#include <assert.h>

enum {
    NOTE_MEMORY = 64, /* a note that repeats one of the last few is dropped */
};

enum subtx_status transaction_new(struct subtx_journal *journal,
                                  struct subtx_transaction **transaction, struct subtx_error *err)
{
    struct subtx_transaction *made = malloc(sizeof *made);
    if (!made)
        return error_memory(err);
    *made = (struct subtx_transaction){
        .journal = journal,
        .header = {.id = "", .nonce = "", .description = "", .reason = ""},
        .owner_fd = -1,
        .blobs.store = &journal->store,
        .settings = "",
        .remarks.attachment = "",
    };
    made->draft.view = made->verifying.preview =
        (struct draft_view){.tree = &journal->tree, .blobs = &made->blobs};
    made->view = &made->draft.view;
    *transaction = made;
    return SUBTX_OK;
}

void transaction_pop_level(struct subtx_transaction *transaction)
{
    struct level *level = transaction->level;
    transaction->level = level->outer;
    subtx_scope_free(level->scope);
    free(level);
}

bool transaction_work(const struct subtx_transaction *transaction, struct arena *arena,
                      struct list *work)
{
    bool committed = transaction->header.phase == PHASE_COMMITTED;
    bool live = transaction->header.mode == SUBTX_MODE_LIVE;
    for (size_t i = 0; (live || committed) && i < transaction->steps.count; i++)
        if (step_is_work(transaction->steps.items[i]) &&
            !list_add(work, arena, transaction->steps.items[i]))
            return false;
    return committed || !transaction->draft.kept || draft_work(&transaction->draft, arena, work);
}

struct savepoint transaction_savepoint(const struct subtx_transaction *transaction)
{
    return (struct savepoint){transaction->steps.count, transaction->draft.next_index,
                              transaction->draft.steps.count};
}

bool transaction_went_back(const struct subtx_transaction *transaction, struct savepoint then)
{
    const struct list *steps = &transaction->draft.steps;
    return then.held > steps->count ||
           (then.held > 0 &&
            ((const struct step *)steps->items[then.held - 1])->index >= then.drafted);
}

static void add_paths(const struct step *step, struct arena *arena, struct list *paths)
{
    list_add(paths, arena, step->path);
    if (step->destination)
        list_add(paths, arena, step->destination);
}

void transaction_paths_since(const struct subtx_transaction *transaction, struct savepoint since,
                             struct arena *arena, struct list *paths)
{
    for (size_t i = since.published; i < transaction->steps.count; i++)
        add_paths(transaction->steps.items[i], arena, paths);
    const struct list *drafted = &transaction->draft.steps;
    for (size_t i = drafted->count;
         i > 0 && ((const struct step *)drafted->items[i - 1])->index >= since.drafted; i--)
        add_paths(drafted->items[i - 1], arena, paths);
}

void transaction_start_batch(struct subtx_transaction *transaction)
{
    const struct level *level = transaction->level;
    draft_set_savepoint(&transaction->draft, level && level->nested ? level->start.drafted : 0);
    transaction->batch = transaction_savepoint(transaction);
    draft_set_savepoint(&transaction->draft, transaction->batch.drafted);
}

void transaction_free(struct subtx_transaction *transaction)
{
    if (!transaction)
        return;
    transaction_free(transaction->predecessor);
    new_blobs_clear(&transaction->blobs);
    draft_clear(&transaction->draft);
    draft_view_clear(&transaction->verifying.preview);
    arena_release(&transaction->verifying.arena);
    const struct store *store = &transaction->journal->store;
    uint64_t number = transaction->header.number;
    if (transaction->owner_fd >= 0 &&
        (header_is_final(&transaction->header) || !store_work_is_uncollected(store, number)))
        store_remove_work(store, number);
    enum phase phase = transaction->header.phase;
    if (transaction->owner_fd >= 0 && transaction->trail.count > 0 && phase != PHASE_OPEN &&
        phase != PHASE_ROLLING_BACK)
        trail_remove_file(store, number);
    trail_release(&transaction->trail);
    cleanup_close(&transaction->owner_fd);
    guard_close(transaction->guard);
    while (transaction->level)
        transaction_pop_level(transaction);
    arena_release(&transaction->known.arena);
    arena_release(&transaction->plan_arena);
    arena_release(&transaction->arena);
    free(transaction);
}

static void assert_state(const struct subtx_transaction *transaction)
{
    enum transaction_state state = transaction->state;
    const struct list *steps = &transaction->steps;
    const struct step *last = steps->count > 0 ? steps->items[steps->count - 1] : NULL;
    bool failed = transaction->failure.status != SUBTX_OK;
    assert((transaction->owner_fd < 0) == (state == TRANSACTION_NEW || state == TRANSACTION_READ));
    assert(transaction_is_foreign(transaction) || state == TRANSACTION_IN_DOUBT ||
           (transaction->header.phase != PHASE_OPEN) == (state == TRANSACTION_ENDED));
    assert(state != TRANSACTION_NEW || !last);
    assert(state != TRANSACTION_OPEN || (!failed && (!last || last->status != STEP_PENDING)));
    assert((state != TRANSACTION_FAILED && state != TRANSACTION_IN_DOUBT) || failed);
}

void transaction_enter(struct subtx_transaction *transaction, enum transaction_state state)
{
    assert(state >= transaction->state || transaction->state == TRANSACTION_ADOPTED);
    transaction->state = state;
    assert_state(transaction);
}

bool transaction_is_foreign(const struct subtx_transaction *transaction)
{
    return transaction->state == TRANSACTION_READ || transaction->state == TRANSACTION_ADOPTED;
}

bool transaction_is_at_home(const struct subtx_transaction *transaction)
{
    return identity_equal(&transaction->header.root, &transaction->journal->tree.identity);
}

/* Takes back what only its stored report knows. */
static enum subtx_status read_remarks(struct records *records,
                                      struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    struct arena *arena = &transaction->arena;
    struct bytes record;
    const struct subtx_report *report = NULL;
    TRY(report_get(records, transaction->header.number, arena, &report, &record, err));
    transaction->remarks.stored = hash_of(record);
    transaction->remarks.attachment = report->attachment;
    for (size_t i = 0; i < report->notes.count; i++)
        list_add(&transaction->remarks.notes, arena, report->notes.items[i]);
    for (size_t i = 0; i < report->changed_by_others.count; i++)
        list_add(&transaction->remarks.changed_by_others, arena,
                 report->changed_by_others.items[i]);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status read_records(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct subtx_transaction *transaction = context;
    struct header *header = &transaction->header;
    TRY(header_get(records, header->number, &transaction->arena, header, err));
    TRY(steps_get(records, header, &transaction->arena, &transaction->steps, err));
    TRY(draft_read(&transaction->draft, records, header, err));
    return header->end_order > 0 ? read_remarks(records, transaction, err) : SUBTX_OK;
}

enum subtx_status transaction_load(struct subtx_journal *journal, uint64_t number,
                                   struct subtx_transaction **transaction, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    TRY(transaction_new(journal, &loaded, err));
    transaction_enter(loaded, TRANSACTION_READ);
    loaded->header.number = loaded->blobs.number = number;
    loaded->trail.unread = true;
    TRY(database_read(journal->store.database, read_records, loaded, err));
    *transaction = take_pointer(&loaded);
    return SUBTX_OK;
}

static enum subtx_status read_draft(struct records *records, void *context, struct subtx_error *err)
{
    struct subtx_transaction *transaction = context;
    transaction->header.drafted_count = transaction->draft.stored_count;
    draft_clear(&transaction->draft);
    return draft_read(&transaction->draft, records, &transaction->header, err);
}

enum subtx_status transaction_reload_draft(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    new_blobs_clear(&transaction->blobs);
    return database_read(transaction->journal->store.database, read_draft, transaction, err);
}

void transaction_mark(struct subtx_transaction *transaction, struct step *step,
                      enum step_status status)
{
    step->status = status;
    step->marked_here = true;
    if (!step->unsaved) {
        step->unsaved = true;
        step->next_unsaved = transaction->unsaved;
        transaction->unsaved = step;
    }
}

enum subtx_status transaction_write(struct subtx_transaction *transaction, database_work *work,
                                    void *context, struct subtx_error *err)
{
    struct waiter *waiter = &transaction->waiter;
    enum phase phase = transaction->header.phase;
    bool begun = transaction->state != TRANSACTION_NEW;
    waiter->tag = begun ? transaction->header.number : 0;
    waiter->cancelled =
        phase == PHASE_OPEN || phase == PHASE_COMMITTED ? transaction->options.cancelled : NULL;
    waiter->context = transaction->options.context;
    waiter->until_cancelled = begun && waiter->cancelled;
    return database_write_as(transaction->journal->store.database, waiter, work, context, err);
}

struct save {
    struct subtx_transaction *transaction;
    database_work *work;
    void *context;
};

enum subtx_status transaction_put(struct records *records, struct subtx_transaction *transaction,
                                  struct subtx_error *err)
{
    struct header *header = &transaction->header;
    struct draft *draft = &transaction->draft;
    if (draft->kept)
        TRY((header->phase == PHASE_COMMITTED ? draft_erase : draft_write)(
            draft, records, header, &transaction->steps, err));
    for (const struct step *step = transaction->unsaved; step; step = step->next_unsaved)
        TRY(step_put(records, header->number, step, err));
    header->step_count = transaction->steps.count;
    return header_put(records, header, err);
}

static enum subtx_status write_records(struct records *records, void *context,
                                       struct subtx_error *err)
{
    const struct save *save = context;
    if (save->work)
        TRY(save->work(records, save->context, err));
    return transaction_put(records, save->transaction, err);
}

enum subtx_status transaction_save(struct subtx_transaction *transaction, database_work *work,
                                   void *context, struct subtx_error *err)
{
    assert(transaction->state != TRANSACTION_READ);
    if (!transaction_is_foreign(transaction))
        transaction->header.updated_ms = clock_wall_ms();
    /* Anew, since a long command may pass before anything reaches the tree. */
    if (transaction->header.step_count == 0 && transaction->steps.count > 0) {
        struct checkout checkout =
            checkout_read(&transaction->arena, transaction->journal->tree.path, NULL);
        if (transaction->arena.failed)
            return error_memory(err);
        transaction->header.checkout = checkout;
    }
    struct save save = {transaction, work, context};
    database_make_room(transaction->journal->store.database, transaction->blobs.bytes_in_memory);
    enum subtx_status status = transaction_write(transaction, write_records, &save, err);
    if (status == SUBTX_IO || status == SUBTX_DAMAGED || (status != SUBTX_OK && lock_was_busy(err)))
        transaction_fail(transaction, err); /* invariant 9 */
    for (; status == SUBTX_OK && transaction->unsaved;
         transaction->unsaved = transaction->unsaved->next_unsaved)
        transaction->unsaved->unsaved = false;
    if (status == SUBTX_OK)
        draft_written(&transaction->draft);
    return status;
}

void transaction_fail(struct subtx_transaction *transaction, const struct subtx_error *cause)
{
    if (transaction->failure.status == SUBTX_OK)
        transaction->failure = *cause;
    if (transaction->state == TRANSACTION_OPEN)
        transaction->state = TRANSACTION_FAILED;
}

const struct subtx_error *transaction_failure(const struct subtx_transaction *transaction)
{
    return transaction->failure.status == SUBTX_OK ? NULL : &transaction->failure;
}

enum subtx_status transaction_check_usable(const struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    assert_state(transaction);
    if (transaction->header.phase != PHASE_OPEN)
        return error_set(err, SUBTX_INVALID, "transaction_ended",
                         "transaction %s has ended; begin a new one", transaction->header.id);
    if (transaction->failure.status != SUBTX_OK)
        *err = transaction->failure;
    return transaction->failure.status;
}

enum subtx_status transaction_check_cancelled(const struct subtx_transaction *transaction,
                                              struct subtx_error *err)
{
    const struct subtx_transaction_options *options = &transaction->options;
    if (options->cancelled && options->cancelled(options->context))
        return error_set(err, SUBTX_CANCELLED, "cancelled", "the work was cancelled");
    return SUBTX_OK;
}

static bool learn_declared(struct known *known, const struct list *declared)
{
    arena_release(&known->arena);
    *known = (struct known){.ledger = ledger_new(&known->arena)};
    for (size_t i = 0; i < declared->count; i++) {
        const struct declared *file = declared->items[i];
        if (!ledger_declare(&known->ledger, file->path, &file->version) ||
            !map_put(&known->named, &known->arena, bytes_of(file->path), file))
            return false;
    }
    return true;
}

bool known_add_names(struct known *known, const struct step *step)
{
    return (step->implied || map_put(&known->named, &known->arena, bytes_of(step->path), known)) &&
           (!step->destination ||
            map_put(&known->named, &known->arena, bytes_of(step->destination), known));
}

static bool learn_drafted(struct known *known, const struct draft *draft)
{
    for (size_t i = 0; i < draft->steps.count; i++) {
        const struct step *step = draft->steps.items[i];
        if (step->status == STEP_PENDING && !known_add_names(known, step))
            return false;
    }
    return true;
}

static bool learn_step(struct known *known, const struct step *step)
{
    return !step_is_in_force(step) ||
           (known_add_names(known, step) && ledger_apply(&known->ledger, step));
}

enum subtx_status transaction_update_known(struct subtx_transaction *transaction,
                                           struct subtx_error *err)
{
    struct known *known = &transaction->known;
    bool valid = known->valid || (learn_declared(known, &transaction->declared) &&
                                  learn_drafted(known, &transaction->draft));
    while (valid && known->step_count < transaction->steps.count)
        valid = learn_step(known, transaction->steps.items[known->step_count++]);
    known->valid = valid;
    return valid ? SUBTX_OK : error_memory(err);
}

const char *subtx_transaction_id(const struct subtx_transaction *transaction)
{
    return transaction->header.id;
}

struct subtx_journal *transaction_journal(const struct subtx_transaction *transaction)
{
    return transaction->journal;
}

const struct draft_view *transaction_view(const struct subtx_transaction *transaction)
{
    return transaction->view;
}

bool transaction_is_draft(const struct subtx_transaction *transaction)
{
    return transaction->header.mode == SUBTX_MODE_DRAFT;
}

bool transaction_is_nested(const struct subtx_transaction *transaction)
{
    return transaction->level->nested;
}

uint64_t transaction_number(const struct subtx_transaction *transaction)
{
    return transaction->header.number;
}

int transaction_open_work(const struct subtx_transaction *transaction)
{
    return store_open_work(&transaction->journal->store, transaction->header.number);
}

void transaction_note(struct subtx_transaction *transaction, const char *format, ...)
{
    AUTO(buffer_release) struct buffer note = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&note, format, arguments);
    va_end(arguments);
    for (size_t i = transaction->remarks.notes.count;
         i > 0 && i + NOTE_MEMORY > transaction->remarks.notes.count;)
        if (bytes_equal(bytes_of(transaction->remarks.notes.items[--i]), buffer_bytes(&note)))
            return;
    if (!note.failed)
        list_add(&transaction->remarks.notes, &transaction->arena,
                 arena_bytes(&transaction->arena, buffer_bytes(&note)));
}

enum subtx_status subtx_transaction_attach(struct subtx_transaction *transaction, const char *text,
                                           struct subtx_error *err)
{
    const char *copy = arena_text(&transaction->arena, text ? text : "");
    if (!copy)
        return error_memory(err);
    transaction->remarks.attachment = copy;
    return SUBTX_OK;
}
