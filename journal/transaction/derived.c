#include "journal/transaction/derived.h"

#include "journal/transaction/batch.h"
#include "journal/transaction/begin.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/claims.h"

enum subtx_status derived_new(struct subtx_journal *journal,
                              const struct subtx_transaction_options *options, enum purpose purpose,
                              const struct header *target, struct subtx_transaction **transaction,
                              struct subtx_error *err)
{
    static const char *const verbs[] = {
        [PURPOSE_UNDO] = "undo", [PURPOSE_REDO] = "redo", [PURPOSE_ANSWER] = "recover"};
    AUTO(transaction_free_pointer) struct subtx_transaction *made = NULL;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *everything = NULL;
    AUTO_FREE char *description =
        text_format("%s %s%s%s", verbs[purpose], target->id, target->description[0] ? ": " : "",
                    target->description);
    struct subtx_transaction_options own;
    if (!description)
        return error_memory(err);
    TRY(options_copy(options, &own, sizeof own, err));
    own.size = sizeof own;
    if (!own.description || !own.description[0])
        own.description = description;

    TRY(transaction_new(journal, &made, err));
    TRY(transaction_configure(made, &own, err));
    TRY(subtx_scope_new(&everything, err));
    TRY(subtx_scope_add(everything, SUBTX_RULE_ALL, ".", err));
    TRY(transaction_push_level(made, everything, err));
    made->header.purpose = purpose;
    made->header.target = target->number;
    made->target_revision = target->revision;
    made->header.by_model = made->reverses_models_work = target->by_model;
    for (size_t i = 0; i < target->hidden.count; i++)
        if (!list_add(&made->header.hidden, &made->arena,
                      arena_text(&made->arena, target->hidden.items[i])))
            return error_memory(err);
    TRY(transaction_raise_guard(made, own.guard, err));
    *transaction = take_pointer(&made);
    return SUBTX_OK;
}

static enum subtx_status check_action(const struct subtx_transaction *transaction,
                                      const struct step *action, struct subtx_error *err)
{
    if (!action->destination) {
        enum access access = action->implied                           ? ACCESS_UNGUARDED
                             : action->after.state.kind == KIND_ABSENT ? ACCESS_DELETE
                                                                       : ACCESS_WRITE;
        /* A model may take back the `.env` that it made, since doing so shows it nothing. */
        return transaction->reverses_models_work
                   ? transaction_check_unseen(transaction, access, action->path, err)
                   : transaction_check(transaction, access, action->path, err);
    }
    TRY(transaction_check_move(transaction, action->path, action->destination, err));

    /* A folder that an earlier action brings here was checked where it is now. */
    struct os_info info;
    AUTO(buffer_release) struct buffer manifest = {0};
    if (tree_stat(&transaction->journal->tree, action->path, &info) < 0 || !S_ISDIR(info.mode))
        return SUBTX_OK;
    return transaction_check_folder_move(transaction, action->path, action->destination, &manifest,
                                         err);
}

enum subtx_status derived_check(const struct subtx_transaction *transaction,
                                const struct list *steps, struct subtx_error *err)
{
    for (size_t i = 0; i < steps->count; i++)
        TRY(check_action(transaction, steps->items[i], err));
    return SUBTX_OK;
}

static void add_held(const struct plan *plan, struct arena *arena, struct list *claims)
{
    for (size_t i = 0; i < plan->held.count; i++)
        claims_of_steps(NULL, &((const struct unit *)plan->held.items[i])->steps, arena, claims);
}

bool derived_is_blocked(struct subtx_transaction *transaction, const struct plan *plan)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list claims = {0};
    struct subtx_error err;
    if (transaction->state == TRANSACTION_NEW)
        add_held(plan, &arena, &claims);
    return claims_probe(transaction, &claims, &err) == SUBTX_CLAIMED;
}

enum subtx_status derived_admit(struct subtx_transaction *transaction, const struct plan *plan,
                                struct subtx_error *err)
{
    TRY(derived_check(transaction, &plan->actions, err));
    if (transaction->state != TRANSACTION_NEW)
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct list claims = {0};
    claims_of_steps(NULL, &plan->actions, &arena, &claims);
    add_held(plan, &arena, &claims);
    /* A file may be as it should only by a sibling's doing, which could yet be taken back. */
    for (size_t i = 0; i < plan->needless.count; i++) {
        const struct step *step = plan->needless.items[i];
        if (!step_is_structural(step))
            claims_of_path(NULL, step->path, false, &arena, &claims);
    }
    return arena.failed ? error_memory(err) : transaction_start(transaction, &claims, err);
}

enum subtx_status derived_add(struct subtx_transaction *transaction,
                              const struct project_oracle *project, const struct plan *plan,
                              struct subtx_error *err)
{
    for (size_t i = 0; i < plan->actions.count; i++) {
        /* A draft keeps a copy of each file, and making room forgets what no step uses yet. */
        struct plan one = {.actions = {plan->actions.items + i, 1, 1}};
        if (transaction->draft.kept)
            TRY(batch_make_room(transaction, err));
        TRY(project_oracle_hand_over(project, &one, &transaction->blobs, err));
        TRY(draft_add(&transaction->draft, plan->actions.items[i], err));
    }
    transaction->known.valid = false;
    return transaction_end_batch(transaction, err);
}
