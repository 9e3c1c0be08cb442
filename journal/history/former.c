#include "journal/interface/former.h"

#include "journal/history/find.h"
#include "journal/transaction/begin.h"
#include "journal/transaction/derived.h"
#include "journal/transaction/successor.h"
#include "journal/transaction/terms.h"

#include <assert.h>

void former_release(struct former *former)
{
    subtx_scope_free(former->scope);
    subtx_scope_free(former->ceiling);
    arena_release(&former->arena);
}

static enum subtx_status check_stopped(const struct header *header, struct subtx_error *err)
{
    if (!header->waits && !header_is_final(header))
        return error_condition(err, SUBTX_INVALID, "not_ended", NULL, CONDITION_NOT_ENDED,
                               header->id, "transaction %s is still open or unrecovered",
                               header->id);
    if (header->phase == PHASE_COMMITTED && header->standing != STANDING_UNDONE)
        return error_set(err, SUBTX_INVALID, "nothing_to_resume",
                         "transaction %s committed, so its work stands; start new work instead",
                         header->id);
    return SUBTX_OK;
}

static enum subtx_status read_terms_if_any(struct records *records, void *context,
                                           struct subtx_error *err)
{
    const struct subtx_transaction *old = context;
    struct key key = key_numbered(TABLE_TERMS, old->header.number);
    struct bytes found;
    TRY(records_get(records, &key, &found, err));
    return found.data ? terms_get(records, context, err) : SUBTX_OK;
}

enum subtx_status former_read(struct subtx_journal *journal, const char *id, struct former *former,
                              struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *old = NULL;
    TRY(history_number(journal, id, &former->number, err));
    TRY(transaction_load(journal, former->number, &old, err));
    const struct header *header = &old->header;
    TRY(check_stopped(header, err));
    TRY(database_read(journal->store.database, read_terms_if_any, old, err));
    for (struct level *level = old->level; level; level = level->outer) {
        if (old->has_ceiling && !level->outer)
            former->ceiling = take_pointer(&level->scope);
        else if (!level->nested && !former->scope && header->purpose == PURPOSE_WORK)
            former->scope = take_pointer(&level->scope);
    }
    struct arena *arena = &former->arena;
    former->id = arena_text(arena, header->id);
    former->settings = arena_text(arena, old->settings ? old->settings : "");
    former->scope_from_model = old->options.scope_from_model;
    former->guard = header->guard;
    former->waits = header->waits;
    for (size_t i = 0; i < header->hidden.count; i++)
        list_add(&former->hidden, arena, arena_text(arena, header->hidden.items[i]));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

/* The plan's conflicts, as the steps of `work` that they mirror. */
static bool gather_held(const struct plan *plan, const struct list *work, struct arena *arena,
                        struct list *conflicts)
{
    struct map by_index = {0};
    for (size_t i = 0; plan->held.count > 0 && i < work->count; i++) {
        struct step *step = work->items[i];
        map_put(&by_index, arena, BYTES_OF_VALUE(step->index), step);
    }
    for (size_t i = 0; i < plan->held.count; i++) {
        const struct list *mirrored = &((const struct unit *)plan->held.items[i])->steps;
        struct list *steps = arena_alloc(arena, sizeof *steps);
        if (!list_add(conflicts, arena, steps))
            return false;
        for (size_t j = mirrored->count; j-- > 0;) {
            const struct step *step = mirrored->items[j];
            list_add(steps, arena, map_get(&by_index, BYTES_OF_VALUE(step->index)));
        }
    }
    return !arena->failed;
}

static enum subtx_status check_allowed(const struct subtx_transaction *transaction,
                                       const struct plan *plan, const struct list *conflicts,
                                       struct subtx_error *err)
{
    TRY(derived_check(transaction, &plan->actions, err));
    for (size_t i = 0; i < conflicts->count; i++)
        TRY(derived_check(transaction, conflicts->items[i], err));
    return SUBTX_OK;
}

/* The conflicts come last, or a step of the plan could count as their mending. */
static enum subtx_status seed(struct subtx_transaction *transaction,
                              const struct project_oracle *project, const struct plan *plan,
                              const struct list *conflicts, struct subtx_error *err)
{
    TRY(transaction_check_usable(transaction, err));
    TRY(derived_add(transaction, project, plan, err));
    for (size_t i = 0; i < conflicts->count; i++)
        TRY(draft_add_aside(&transaction->draft, conflicts->items[i], err));
    transaction_start_batch(transaction);
    transaction_checkpoint(transaction);
    return SUBTX_OK;
}

static enum subtx_status open_with_work(struct subtx_transaction *transaction,
                                        struct subtx_transaction *old, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    struct list mirrored = {0};
    struct list conflicts = {0};
    if (!transaction_work(old, &arena, &work) || !steps_mirror(&work, &arena, &mirrored))
        return error_memory(err);
    AUTO(project_oracle_release) struct project_oracle project = {.journal = old->journal};
    struct oracle oracle = project_oracle(&project);
    struct plan plan;
    TRY(plan_undo(&mirrored, POLICY_MERGE, &oracle, &arena, &plan, err));
    if (old->header.standing == STANDING_REDONE && plan.actions.count == 0 && work.count > 0)
        return error_set(err, SUBTX_INVALID, "nothing_to_resume",
                         "the work of transaction %s has landed since; start new work instead",
                         old->header.id);
    if (!gather_held(&plan, &work, &arena, &conflicts))
        return error_memory(err);
    TRY(transaction_raise_guard(transaction, transaction->options.guard, err));
    TRY(check_allowed(transaction, &plan, &conflicts, err));
    TRY(transaction_open(transaction, err));
    /* It exists now, so a failure is the transaction's, to be reported with its outcome. */
    if (seed(transaction, &project, &plan, &conflicts, err) != SUBTX_OK)
        transaction_fail(transaction, err);
    return SUBTX_OK;
}

enum subtx_status former_go_on(struct subtx_journal *journal, const struct former *former,
                               const struct subtx_transaction_options *options,
                               struct subtx_transaction **transaction, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *made = NULL;
    AUTO(transaction_free_pointer) struct subtx_transaction *old = NULL;
    TRY(transaction_define(journal, options, &made, err));
    assert(made->draft.kept);
    if (former->waits)
        TRY(successor_hold(made, former->number, "resumed", err));
    TRY(transaction_load(journal, former->number, &old, err));
    made->header.target = former->number;
    made->reverses_models_work = old->header.by_model;
    if (made->predecessor) /* the work moves to the branch that it is merged with */
        made->header.checkout = checkout_read(&made->arena, journal->tree.path, NULL);
    TRY(history_allow_for_pruning(journal, former->number, open_with_work(made, old, err), err));
    *transaction = take_pointer(&made);
    return SUBTX_OK;
}
