#include "journal/transaction/landing.h"

#include "journal/base/codec.h"
#include "journal/draft/read.h"
#include "journal/os/clock.h"
#include "journal/transaction/apply.h"
#include "journal/transaction/bounds.h"
#include "journal/transaction/claims.h"
#include "journal/transaction/oracle.h"
#include "journal/transaction/rollback.h"

#include <errno.h>

enum {
    ATTEMPTS = 64, /* each is for somebody who got in between the plan and a swap */
};

static bool is_as_known(const struct state *now, const struct state *known)
{
    return known->kind == KIND_DIRECTORY ? now->kind == KIND_DIRECTORY : state_equal(now, known);
}

/* Looks at each declared or touched path: adds those not as last known, and what is at all. */
static enum subtx_status look_again(struct subtx_transaction *transaction, struct list *changed,
                                    struct buffer *states, struct subtx_error *err)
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
        if (changed && !is_as_known(&seen.version.state, &slot->current->state) &&
            !list_add(changed, &transaction->arena, arena_text(&transaction->arena, path.data)))
            return error_memory(err);
        if (states)
            state_encode(states, &seen.version.state);
        if (states && state_has_content(&seen.version.state))
            encode_number(states, (uint64_t)seen.changed_ns);
    }
    return SUBTX_OK;
}

static enum subtx_status refuse_changed(const struct subtx_transaction *transaction,
                                        const struct list *changed, struct subtx_error *err)
{
    const char *first = changed->items[0];
    bool is_draft = transaction_is_draft(transaction);
    return error_condition(err, SUBTX_CONFLICT, "conflict", first,
                           is_draft ? CONDITION_ROLLED_BACK : CONDITION_CHANGED_MEANWHILE,
                           transaction->header.id,
                           "somebody else changed %.1500s%s during the work, so %s", first,
                           changed->count > 1 ? " and other paths" : "",
                           is_draft ? "nothing has landed" : "it cannot commit; run it again");
}

enum subtx_status landing_check_known(struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    struct list changed = {0};
    TRY(look_again(transaction, &changed, NULL, err));
    for (size_t i = 0; i < changed.count; i++)
        if (!list_add(&transaction->remarks.changed_by_others, &transaction->arena,
                      changed.items[i]))
            return error_memory(err);
    if (changed.count == 0 || transaction->options.on_conflict != SUBTX_ON_CONFLICT_REFUSE)
        return SUBTX_OK;
    return refuse_changed(transaction, &changed, err);
}

/* What somebody else has put in a folder since it was moved in the draft must be allowed to go. */
static enum subtx_status check_move_again(struct subtx_transaction *transaction,
                                          const struct draft_view *view, struct step *move,
                                          struct subtx_error *err)
{
    const struct draft_view *usual = transaction->view;
    AUTO(buffer_release) struct buffer manifest = {0};
    transaction->view = view;
    enum subtx_status status =
        transaction_check_folder_move(transaction, move->path, move->destination, &manifest, err);
    transaction->view = usual;
    TRY(status);
    move->manifest = (struct hash){{0}};
    return manifest.size > 0
               ? new_blobs_add(&transaction->blobs, buffer_bytes(&manifest), &move->manifest, err)
               : SUBTX_OK;
}

static enum subtx_status plan_on(struct subtx_transaction *transaction, const struct list *steps,
                                 const struct draft_view *view, struct arena *arena,
                                 struct plan *plan, struct subtx_error *err)
{
    AUTO(project_oracle_release)
    struct project_oracle project = {.journal = transaction->journal, .view = view};
    struct oracle oracle = project_oracle(&project);
    TRY(plan_undo(steps, POLICY_MERGE, &oracle, arena, plan, err));
    for (size_t i = 0; i < plan->actions.count; i++) {
        struct step *action = plan->actions.items[i];
        if (action->modified_ns == 0)
            action->modified_ns = clock_file_ns();
    }
    return plan->held.count > 0
               ? SUBTX_OK
               : project_oracle_hand_over(&project, plan, &transaction->blobs, err);
}

enum subtx_status landing_plan_other(struct subtx_transaction *transaction,
                                     const struct list *steps, struct draft_view *view,
                                     struct arena *arena, struct plan *plan,
                                     struct subtx_error *err)
{
    TRY(plan_on(transaction, steps, view, arena, plan, err));
    for (size_t i = 0; plan->held.count == 0 && i < plan->actions.count; i++) {
        struct step *action = plan->actions.items[i];
        /* Their owner may drop these contents from the store at any moment. */
        if (!action->destination)
            TRY(new_blobs_copy(&transaction->blobs, &action->after.state.content, action->path,
                               err));
        if (!draft_view_apply(view, action))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status check_branch(const struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    const struct checkout *then = &transaction->header.checkout;
    struct checkout now = checkout_read(&arena, transaction->journal->tree.path, then);
    if (!checkout_is_elsewhere(&arena, then, &now))
        return arena.failed ? error_memory(err) : SUBTX_OK;
    return error_condition(err, SUBTX_CONFLICT, "other_branch", NULL, CONDITION_ROLLED_BACK,
                           transaction->header.id,
                           "the work began on %s, and git is now on %s, so nothing has landed",
                           checkout_describe(&arena, then), checkout_describe(&arena, &now));
}

static enum subtx_status refuse(const struct subtx_transaction *transaction, const char *path,
                                const char *reason, size_t count, struct subtx_error *err)
{
    return error_condition(err, SUBTX_CONFLICT, "conflict", path, CONDITION_EDITED_SINCE,
                           transaction->header.id, "%.1500s%s, so nothing has landed; run it again",
                           reason, count > 1 ? ", like some other paths" : "");
}

enum subtx_status landing_plan_own(struct subtx_transaction *transaction, struct draft_view *view,
                                   struct arena *arena, struct plan *plan, struct subtx_error *err)
{
    struct list work = {0};
    struct list mirrored = {0};
    const struct step *unmended = NULL;
    *plan = (struct plan){0};
    if (!draft_work_to_land(&transaction->draft, arena, &work, &unmended) ||
        !steps_mirror(&work, arena, &mirrored))
        return error_memory(err);
    /* First, since the files of another branch would look like conflicts. */
    if (transaction_is_draft(transaction) && work.count > 0)
        TRY(check_branch(transaction, err));
    if (unmended)
        return error_condition(
            err, SUBTX_CONFLICT, "conflict", unmended->path, CONDITION_EDITED_SINCE,
            transaction->header.id,
            "the change to %.1500s was set aside in a conflict with somebody else's, "
            "and was not mended, so nothing has landed; run it again",
            unmended->path);
    TRY(plan_on(transaction, &mirrored, view, arena, plan, err));
    if (plan->held.count > 0) {
        const struct unit *first = plan->held.items[0];
        return refuse(transaction, unit_path(first), first->hold, plan->held.count, err);
    }
    for (size_t i = 0; i < plan->actions.count; i++) {
        struct step *action = plan->actions.items[i];
        if (action->destination && action->before.state.kind == KIND_DIRECTORY)
            TRY(check_move_again(transaction, view, action, err));
        if (!draft_view_apply(view, action))
            return error_memory(err);
    }
    bool merges =
        transaction->draft.kept && transaction->options.on_conflict != SUBTX_ON_CONFLICT_REFUSE;
    return merges || plan->merged.count == 0 ? SUBTX_OK
                                             : refuse_changed(transaction, &plan->merged, err);
}

static enum subtx_status encode_drafted(const struct subtx_transaction *transaction,
                                        const struct draft_view *view, struct buffer *states,
                                        struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list paths = {0};
    draft_view_changes(&transaction->draft.view, &arena, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct observation seen;
        TRY(draft_view_observe(view, paths.items[i], NULL, &seen, err));
        /* Not what a file inherits, which is unknown until it has been made. */
        const struct state *state = &seen.version.state;
        encode_number(states, state->kind);
        encode_hash(states, &state->content);
        encode_number(states, state->kind == KIND_FILE && (state->mode & S_IXUSR));
    }
    return arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status landing_fingerprint(struct subtx_transaction *transaction,
                                      const struct draft_view *view, struct hash *fingerprint,
                                      struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer states = {0};
    if (transaction->draft.kept)
        TRY(encode_drafted(transaction, view, &states, err));
    else if (transaction->options.on_conflict == SUBTX_ON_CONFLICT_ACCEPT)
        TRY(look_again(transaction, NULL, &states, err));
    *fingerprint = hash_of(buffer_bytes(&states));
    return states.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status landing_unverified(struct subtx_error *err)
{
    return error_set(err, SUBTX_CONFLICT, "unverified",
                     "the work has not been checked as it would land; check it again");
}

enum subtx_status landing_check_turn(struct records *records, void *context,
                                     struct subtx_error *err)
{
    const struct verifying *verifying = context;
    AUTO(arena_release) struct arena arena = {0};
    struct list members = {0};
    uint64_t landed = 0;
    TRY(queue_members(records, &arena, &members, err));
    TRY(counter_add(records, COUNTER_LANDED, 0, &landed, err));
    const struct member *first = members.count > 0 ? members.items[0] : NULL;
    return first && first->ticket == verifying->member.ticket && landed == verifying->landed
               ? SUBTX_OK
               : landing_unverified(err);
}

struct wave_record {
    struct verifying *verifying;
    database_work *work;
    void *context;
};

static enum subtx_status write_in_turn(struct records *records, void *context,
                                       struct subtx_error *err)
{
    const struct wave_record *record = context;
    if (record->verifying->required)
        TRY(landing_check_turn(records, record->verifying, err));
    return record->work(records, record->context, err);
}

/* One that was passed over, as in a wait for a claim, publishes no further wave. */
static enum subtx_status save_in_turn(struct subtx_transaction *transaction,
                                      const struct list *claims, database_work *work, void *context,
                                      struct subtx_error *err)
{
    struct wave_record record = {&transaction->verifying, work, context};
    return claims_save_landing(transaction, claims, write_in_turn, &record, err);
}

static enum subtx_status report_merged(struct subtx_transaction *transaction, struct plan *plan,
                                       struct subtx_error *err)
{
    struct remarks *remarks = &transaction->remarks;
    struct arena *arena = &transaction->arena;
    list_sort_unique(&plan->merged);
    for (size_t i = 0; i < plan->merged.count; i++) {
        const char *path = arena_text(arena, plan->merged.items[i]);
        if (!list_add(&remarks->merged, arena, path))
            return error_memory(err);
    }
    for (size_t i = 0; i < plan->staying.count; i++)
        transaction_note(transaction,
                         "the folder %s stays, because somebody else has put something in it",
                         ((const struct step *)plan->staying.items[i])->path);
    return SUBTX_OK;
}

static enum subtx_status plan_and_publish(struct subtx_transaction *transaction, log_save *save,
                                          struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(draft_view_clear)
    struct draft_view view = {.tree = &transaction->journal->tree, .blobs = &transaction->blobs};
    struct plan plan;
    TRY(landing_plan_own(transaction, &view, &arena, &plan, err));
    if (transaction->draft.kept && transaction->verifying.required) {
        struct hash now;
        TRY(landing_fingerprint(transaction, &view, &now, err));
        if (!hash_equal(&now, &transaction->verifying.fingerprint))
            return landing_unverified(err); /* invariant 13 */
    }
    transaction->header.landing = transaction->draft.kept;
    TRY(apply_steps(transaction, &plan.actions, save, err));
    return report_merged(transaction, &plan, err);
}

enum subtx_status landing_publish_live(struct subtx_transaction *transaction,
                                       struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    if (!draft_work(&transaction->draft, &arena, &work))
        return error_memory(err);
    size_t first = transaction->steps.count;
    enum subtx_status status = apply_steps(transaction, &work, claims_save, err);
    /* Transactions share new folders, so a sibling's rollback can remove one that was just there.
     */
    for (int attempt = 0;
         attempt < ATTEMPTS && status == SUBTX_CONFLICT && err->system_error == ENOENT &&
         transaction->header.purpose == PURPOSE_WORK;
         attempt++) {
        TRY(transaction_unpublish(transaction, first, err));
        status = plan_and_publish(transaction, claims_save, err);
    }
    return status;
}

void landing_withdraw(struct subtx_transaction *transaction)
{
    struct subtx_error err;
    transaction->remarks.merged.count = 0;
    if (!transaction->header.landing || transaction->state != TRANSACTION_OPEN)
        return;
    if (transaction_unpublish(transaction, transaction->batch.published, &err) != SUBTX_OK)
        return;
    transaction->header.landing = false;
    transaction_start_batch(transaction);
    if (transaction_save(transaction, claims_drop_landing, transaction, &err) != SUBTX_OK)
        transaction_fail(transaction, &err);
}

enum subtx_status landing_publish_draft(struct subtx_transaction *transaction,
                                        struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list work = {0};
    struct list claims = {0};
    if (draft_work(&transaction->draft, &arena, &work))
        claims_of_steps(&transaction->claiming.held, &work, &arena, &claims);
    else
        return error_memory(err);
    if (arena.failed)
        return error_memory(err);
    if (work.count == 0)
        return SUBTX_OK;

    enum subtx_status status = SUBTX_CLAIMED;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        TRY(claims_await(transaction, &claims, err));
        if (transaction->verifying.required)
            TRY(database_read(transaction->journal->store.database, landing_check_turn,
                              &transaction->verifying, err));
        status = plan_and_publish(transaction, save_in_turn, err);
        bool raced =
            transaction->header.landing && (status == SUBTX_CONFLICT || status == SUBTX_CLAIMED);
        if (status != SUBTX_OK)
            landing_withdraw(transaction);
        if (!raced || transaction->state != TRANSACTION_OPEN)
            break;
    }
    return status;
}
