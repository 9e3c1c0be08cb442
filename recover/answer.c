#include "recover/answer.h"

#include "journal/base/codec.h"
#include "journal/transaction/answered.h"
#include "journal/transaction/batch.h"
#include "journal/transaction/commit.h"
#include "journal/transaction/derived.h"
#include "journal/transaction/oracle.h"
#include "journal/transaction/report.h"

#include <string.h>

static struct step *first_step(const struct unit *unit)
{
    return unit->steps.items[0];
}

static struct key answer_key(const struct subtx_transaction *orphan, const struct held *held)
{
    struct key key = key_numbered(TABLE_ANSWERS, orphan->header.number);
    key_add_number(&key, first_step(held->unit)->index);
    return key;
}

static enum subtx_status take_fingerprint(const struct subtx_transaction *orphan,
                                          const struct held *held, struct hash *fingerprint,
                                          struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer states = {0};
    for (size_t i = 0; i < held->paths.count; i++) {
        struct observation seen;
        TRY(observe_path(&orphan->journal->tree, held->paths.items[i], NULL, &seen, err));
        state_encode(&states, &seen.version.state);
    }
    *fingerprint = hash_of(buffer_bytes(&states));
    return states.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status answer_refresh(const struct subtx_transaction *orphan, struct held *held,
                                 struct subtx_error *err)
{
    return take_fingerprint(orphan, held, &held->fingerprint, err);
}

static enum subtx_status read_answers(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct answering *answering = context;
    for (size_t i = 0; i < answering->held->count; i++) {
        struct held *held = answering->held->items[i];
        struct key key = answer_key(answering->orphan, held);
        struct decoder decoder = {0};
        TRY(records_get(records, &key, &decoder.rest, err));
        enum answer answer = (enum answer)decode_at_most(&decoder, ANSWER_MERGE);
        struct hash fingerprint = decode_hash(&decoder);
        if (hash_equal(&fingerprint, &held->fingerprint))
            held->answer = answer;
    }
    return SUBTX_OK;
}

enum subtx_status answers_list(struct subtx_transaction *orphan, struct arena *arena,
                               struct list *held, struct subtx_error *err)
{
    for (size_t i = 0; i < orphan->plan.held.count; i++) {
        const struct unit *unit = orphan->plan.held.items[i];
        struct held *item = arena_alloc(arena, sizeof *item);
        if (!list_add(held, arena, item))
            return error_memory(err);
        *item = (struct held){.unit = unit, .path = unit_path(unit), .reason = unit->hold};
        report_add_held(unit, arena, &item->paths, &item->moves);
        list_sort_unique(&item->paths);
        TRY(take_fingerprint(orphan, item, &item->fingerprint, err));
    }
    struct answering answering = {orphan, held};
    return arena->failed
               ? error_memory(err)
               : database_read(orphan->journal->store.database, read_answers, &answering, err);
}

static enum subtx_status write_answers(struct records *records, void *context,
                                       struct subtx_error *err)
{
    const struct answering *answering = context;
    for (size_t i = 0; i < answering->held->count; i++) {
        const struct held *held = answering->held->items[i];
        struct key key = answer_key(answering->orphan, held);
        AUTO(buffer_release) struct buffer record = {0};
        encode_number(&record, held->answer);
        encode_hash(&record, &held->fingerprint);
        TRY(records_put_buffer(records, &key, &record, err));
    }
    return SUBTX_OK;
}

enum subtx_status answers_store(struct subtx_transaction *orphan, const struct list *held,
                                struct subtx_error *err)
{
    struct answering answering = {orphan, held};
    return database_write(orphan->journal->store.database, write_answers, &answering, err);
}

/* The held items of one answer, or all of them, planned together: one may be another's folder. */
struct selection {
    struct arena arena;
    struct project_oracle project;
    struct held **item_of; /* by step index; NULL where it is not selected or stays held */
    struct plan plan;
};

static void selection_release(struct selection *selection)
{
    project_oracle_release(&selection->project);
    arena_release(&selection->arena);
}

static void assign(struct selection *selection, const struct unit *unit, struct held *item)
{
    for (size_t i = 0; i < unit->steps.count; i++)
        selection->item_of[((const struct step *)unit->steps.items[i])->index] = item;
}

static enum subtx_status plan_selection(const struct answering *answering, enum answer only,
                                        enum policy policy, struct selection *selection,
                                        struct subtx_error *err)
{
    const struct list *all = &answering->orphan->steps;
    selection->project.journal = answering->orphan->journal;
    selection->item_of = arena_alloc(&selection->arena, all->count * sizeof(void *));
    if (!selection->item_of)
        return error_memory(err);
    for (size_t i = 0; i < answering->held->count; i++) {
        struct held *item = answering->held->items[i];
        if (only == ANSWER_NONE || item->answer == only)
            assign(selection, item->unit, item);
    }
    struct list steps = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct step *step = all->items[i];
        if (selection->item_of[i] && !(step->taken_out && policy == POLICY_MERGE) &&
            !list_add(&steps, &selection->arena, step))
            return error_memory(err);
    }

    struct oracle oracle = project_oracle(&selection->project);
    TRY(plan_undo(&steps, policy, &oracle, &selection->arena, &selection->plan, err));
    for (size_t i = 0; i < selection->plan.held.count; i++)
        assign(selection, selection->plan.held.items[i], NULL);
    return SUBTX_OK;
}

static bool is_possible(const struct selection *selection, const struct held *held)
{
    for (size_t i = 0; i < held->unit->steps.count; i++)
        if (!selection->item_of[((const struct step *)held->unit->steps.items[i])->index])
            return false;
    return true;
}

enum subtx_status answers_assess(struct subtx_transaction *orphan, const struct list *held,
                                 struct subtx_error *err)
{
    struct answering answering = {orphan, held};
    AUTO(selection_release) struct selection forced = {0};
    AUTO(selection_release) struct selection merged = {0};
    TRY(plan_selection(&answering, ANSWER_NONE, POLICY_FORCE, &forced, err));
    TRY(plan_selection(&answering, ANSWER_NONE, POLICY_MERGE, &merged, err));
    for (size_t i = 0; i < held->count; i++) {
        struct held *item = held->items[i];
        item->can_restore = is_possible(&forced, item);
        item->can_merge = is_possible(&merged, item);
    }
    return SUBTX_OK;
}

static enum step_status status_after(const struct held *held)
{
    return held->answer == ANSWER_KEEP    ? STEP_KEPT
           : held->answer == ANSWER_MERGE ? STEP_MERGED
                                          : STEP_UNDONE;
}

/*
 * Notes in an action what it answers. If it stands although the answer is cut short, a lone path
 * stays held, since it changed after it was answered for. A group of moves resumes from there.
 */
static void link_action(struct selection *selection, uint64_t number, struct step *action)
{
    const struct step *first = action->undoes.items[0];
    const struct held *item = selection->item_of[first->index];
    /* Later steps that need nothing have paths which this move makes meaningless. */
    const struct list *needless = &selection->plan.needless;
    size_t candidates = first->destination ? needless->count : 0;
    size_t count = 0;
    AUTO_FREE uint64_t *indexes = calloc(action->undoes.count + candidates, sizeof *indexes);
    selection->arena.failed |= !indexes;
    if (!indexes)
        return;
    for (size_t i = 0; i < action->undoes.count; i++)
        indexes[count++] = ((const struct step *)action->undoes.items[i])->index;
    for (size_t i = 0; i < candidates; i++) {
        const struct step *step = needless->items[i];
        if (step->index > first->index && selection->item_of[step->index] == item)
            indexes[count++] = step->index;
    }
    uint64_t *kept = arena_alloc(&selection->arena, count * sizeof *kept);
    enum step_status status = !item->unit->has_moves ? STEP_RESOLVED
                              : first->destination   ? STEP_UNDONE
                                                     : status_after(item);
    if (kept)
        action->answers =
            (struct answered){number, status, memcpy(kept, indexes, count * sizeof *kept), count};
}

/* The transaction that restores and merges. */
struct fix {
    const struct list *all; /* struct answering */
    const struct subtx_transaction_options *options;
    struct subtx_transaction *transaction; /* NULL until an action is needed */
    bool has_work;
};

/* Takes back a transaction that has not committed, as far as it can go back. */
static void fix_release(struct fix *fix)
{
    AUTO(subtx_transaction_close_pointer)
    struct subtx_transaction *transaction = take_pointer(&fix->transaction);
    if (!transaction || transaction->state == TRANSACTION_NEW ||
        transaction->header.phase != PHASE_OPEN)
        return;
    struct subtx_error ignored;
    subtx_transaction_rollback(transaction, "cancelled", &ignored);
    for (size_t i = 0; transaction->header.phase == PHASE_COMMITTED && i < fix->all->count; i++)
        answered_update(transaction, ((const struct answering *)fix->all->items[i])->orphan);
}

/* If this fails, what it published is taken back, so that the other answers can still stand. */
static enum subtx_status publish_selection(struct fix *fix, const struct subtx_transaction *orphan,
                                           const struct selection *selection,
                                           struct subtx_error *err)
{
    if (!fix->has_work) {
        fix_release(fix);
        TRY(derived_new(orphan->journal, fix->options, PURPOSE_ANSWER, &orphan->header,
                        &fix->transaction, err));
        /* An edit that follows the swap is an edit of the answered file. */
        fix->transaction->options.on_conflict = SUBTX_ON_CONFLICT_ACCEPT;
    }
    struct subtx_transaction *transaction = fix->transaction;
    TRY(transaction_check_usable(transaction, err));
    transaction->claiming.excused = orphan->header.number;
    enum subtx_status status = derived_admit(transaction, &selection->plan, err);
    if (status == SUBTX_OK)
        status = derived_add(transaction, &selection->project, &selection->plan, err);
    if (status != SUBTX_OK)
        batch_abort(transaction, err);
    fix->has_work |= status == SUBTX_OK;
    return status;
}

static enum subtx_status apply_kind(struct fix *fix, const struct answering *answering,
                                    enum answer answer, struct subtx_error *err)
{
    AUTO(selection_release) struct selection selection = {0};
    TRY(plan_selection(answering, answer, answer == ANSWER_RESTORE ? POLICY_FORCE : POLICY_MERGE,
                       &selection, err));
    for (size_t i = 0; i < selection.plan.actions.count; i++) {
        struct step *action = selection.plan.actions.items[i];
        if (action->undoes.count > 0)
            link_action(&selection, answering->orphan->header.number, action);
    }
    if (selection.arena.failed)
        return error_memory(err);
    if (selection.plan.actions.count > 0)
        TRY(publish_selection(fix, answering->orphan, &selection, err));
    for (size_t i = 0; i < answering->held->count; i++) {
        struct held *item = answering->held->items[i];
        item->applied |= item->answer == answer && is_possible(&selection, item);
    }
    return SUBTX_OK;
}

static enum subtx_status drop_outdated(const struct answering *answering, struct subtx_error *err)
{
    for (size_t i = 0; i < answering->held->count; i++) {
        struct held *item = answering->held->items[i];
        struct hash now = item->fingerprint;
        if (item->answer != ANSWER_NONE)
            TRY(take_fingerprint(answering->orphan, item, &now, err));
        item->outdated = !hash_equal(&now, &item->fingerprint);
        if (item->outdated)
            item->answer = ANSWER_NONE;
        item->applied = item->answer == ANSWER_KEEP;
    }
    return SUBTX_OK;
}

/* With an answer, the user accepts this folder as the project, and what was presumed stands. */
static enum subtx_status store_presumed(struct subtx_transaction *orphan, struct subtx_error *err)
{
    if (!orphan->presumed)
        return SUBTX_OK;
    orphan->unsaved = take_pointer(&orphan->presumed);
    return transaction_save(orphan, NULL, NULL, err);
}

/* Not stored, since the next answer outdates it. */
#define note_for_now(orphan, ...)                          \
    list_add(&(orphan)->remarks.for_now, &(orphan)->arena, \
             arena_format(&(orphan)->arena, __VA_ARGS__))

static void note_failure(struct subtx_transaction *orphan, const struct subtx_error *err)
{
    note_for_now(orphan, "an answer could not be carried out: %s", err->message);
}

static void apply_all_kinds(struct fix *fix, const struct answering *answering)
{
    struct subtx_error err;
    if (store_presumed(answering->orphan, &err) != SUBTX_OK ||
        drop_outdated(answering, &err) != SUBTX_OK) {
        note_failure(answering->orphan, &err);
        return;
    }
    if (apply_kind(fix, answering, ANSWER_RESTORE, &err) != SUBTX_OK)
        note_failure(answering->orphan, &err);
    if (apply_kind(fix, answering, ANSWER_MERGE, &err) != SUBTX_OK)
        note_failure(answering->orphan, &err);
}

static enum subtx_status write_applied(struct records *records, const struct answering *answering,
                                       struct subtx_error *err)
{
    uint64_t number = answering->orphan->header.number;
    for (size_t i = 0; i < answering->held->count; i++) {
        const struct held *held = answering->held->items[i];
        for (size_t j = 0; held->applied && j < held->unit->steps.count; j++) {
            struct step step = *(const struct step *)held->unit->steps.items[j];
            step.status = status_after(held);
            TRY(step_put(records, number, &step, err));
        }
    }
    /* Those that failed go too: stored, they would be tried for ever and block any other. */
    struct key answers = key_numbered(TABLE_ANSWERS, number);
    return records_delete_all(records, &answers, err);
}

static enum subtx_status write_all_applied(struct records *records, void *context,
                                           struct subtx_error *err)
{
    const struct fix *fix = context;
    for (size_t i = 0; i < fix->all->count; i++)
        TRY(write_applied(records, fix->all->items[i], err));
    return SUBTX_OK;
}

static enum subtx_status record(struct fix *fix, struct subtx_error *err)
{
    const struct answering *first = fix->all->items[0];
    if (!fix->has_work)
        return database_write(first->orphan->journal->store.database, write_all_applied, fix, err);

    /* In one write, so that no crash leaves a merged file that still counts as held. */
    return transaction_commit(fix->transaction, write_all_applied, fix, err);
}

static void conclude(const struct fix *fix, const struct answering *answering)
{
    struct subtx_transaction *orphan = answering->orphan;
    bool replaced = false;
    for (size_t i = 0; i < answering->held->count; i++) {
        const struct held *item = answering->held->items[i];
        for (size_t j = 0; item->applied && j < item->unit->steps.count; j++)
            ((struct step *)item->unit->steps.items[j])->status = status_after(item);
        replaced |= item->applied && item->answer != ANSWER_KEEP;
        if (item->outdated)
            note_for_now(orphan, "%s changed after it was shown, and needs another answer",
                         item->path);
        else if (item->answer != ANSWER_NONE && !item->applied)
            note_for_now(orphan, "%s could not be %s, and needs another answer", item->path,
                         item->answer == ANSWER_MERGE ? "merged cleanly" : "restored");
    }
    if (replaced && fix->has_work)
        transaction_note(orphan, "`subtx undo %s` brings back what the answers replaced",
                         fix->transaction->header.id);
}

void answers_apply(const struct list *all, const struct subtx_transaction_options *options)
{
    AUTO(fix_release) struct fix fix = {.all = all, .options = options};
    for (size_t i = 0; i < all->count; i++)
        apply_all_kinds(&fix, all->items[i]);

    struct subtx_error err;
    bool recorded = all->count == 0 || record(&fix, &err) == SUBTX_OK;
    for (size_t i = 0; i < all->count; i++) {
        const struct answering *answering = all->items[i];
        if (recorded) {
            conclude(&fix, answering);
            continue;
        }
        /* The answers are still stored, for the next pass. */
        note_failure(answering->orphan, &err);
        for (size_t j = 0; j < answering->held->count; j++)
            ((struct held *)answering->held->items[j])->applied = false;
    }
}
