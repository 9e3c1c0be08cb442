/* Undo and redo. Both are the planner taking steps back; redo gives it their mirror image. */
#include "journal/git/git.h"
#include "journal/history/find.h"
#include "journal/history/target.h"
#include "journal/interface/waiting.h"
#include "journal/transaction/derived.h"
#include "journal/transaction/oracle.h"

#include <string.h>

enum {
    EXPLAINED_CONFLICTS = 4, /* the others are only named */
    CONFLICT_LIST_BYTES = 1400,
};

static enum subtx_status refuse_standing(const struct header *target, struct subtx_error *err)
{
    return error_set(err, SUBTX_INVALID, "nothing_to_redo",
                     "transaction %s committed and has not been undone, so its work stands",
                     target->id);
}

static enum subtx_status check_target(const struct header *target, enum purpose purpose,
                                      struct subtx_error *err)
{
    const char *id = target->id;
    if (target->waits)
        return error_condition(err, SUBTX_INVALID, "waiting", NULL, CONDITION_WAITING, id,
                               "transaction %s waits for review, and has not landed", id);
    if (!header_is_final(target))
        return error_condition(err, SUBTX_INVALID, "not_ended", NULL, CONDITION_NOT_ENDED, id,
                               "transaction %s is still open or unrecovered", id);
    if (purpose == PURPOSE_UNDO && target->phase == PHASE_ROLLED_BACK)
        return error_condition(err, SUBTX_INVALID, "nothing_to_undo", NULL, CONDITION_ROLLED_BACK,
                               id, "transaction %s was rolled back, so there is nothing to undo",
                               id);
    if (purpose == PURPOSE_REDO && target->phase == PHASE_COMMITTED &&
        target->standing == STANDING_AS_ENDED &&
        (!target->in_parts || target->purpose == PURPOSE_UNDO))
        return refuse_standing(target, err);
    return SUBTX_OK;
}

/* A failed attempt on a waiting draft holds that draft's work, which nobody has accepted yet. */
static enum subtx_status check_default(const struct subtx_transaction *target,
                                       struct subtx_error *err)
{
    uint64_t draft = 0;
    TRY(waiting_behind(target->journal, target->header.number, &draft, err));
    if (draft == 0)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "waiting",
                     "transaction %s holds the work of a draft that still waits for review; "
                     "decide on that draft first, or give this id to land it all unreviewed",
                     target->header.id);
}

/* Takes the files that git ignores out of the plan's held ones: a build has rewritten them. */
static enum subtx_status spare_ignored(struct subtx_transaction *transaction, struct plan *plan,
                                       struct list *spared, struct subtx_error *err)
{
    AUTO(ignore_close_pointer) struct ignore *ignore = NULL;
    size_t held = 0;
    spared->count = 0;
    if (plan->held.count > 0)
        TRY(ignore_open(transaction->journal->tree.path, &ignore, err));
    for (size_t i = 0; i < plan->held.count; i++) {
        const struct unit *unit = plan->held.items[i];
        bool ignored = false;
        if (!unit->has_moves)
            TRY(ignore_check(ignore, unit_path(unit), IGNORE_FILE, &ignored, err));
        if (!ignored)
            plan->held.items[held++] = plan->held.items[i];
        else if (!list_add(spared, &transaction->arena,
                           arena_text(&transaction->arena, unit_path(unit))))
            return error_memory(err);
    }
    plan->held.count = held;
    return SUBTX_OK;
}

/* Adds a copy of each of the steps' paths that is in `inferred`. */
static void add_inferred(const struct list *steps, const struct map *inferred, struct arena *arena,
                         struct list *paths)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        const char *ends[] = {step->path, step->destination};
        for (size_t j = 0; j < COUNT_OF(ends); j++)
            if (ends[j] && map_get(inferred, bytes_of(ends[j])))
                list_add(paths, arena, arena_text(arena, ends[j]));
    }
}

/* As spare_ignored(), for the paths at which the agent's edits cannot be parted from inferred ones.
 */
static enum subtx_status spare_inferred(struct subtx_transaction *transaction,
                                        const struct map *inferred, struct plan *plan,
                                        struct list *spared, struct subtx_error *err)
{
    struct arena *arena = &transaction->arena;
    size_t held = 0;
    spared->count = 0;
    for (size_t i = 0; i < plan->held.count; i++) {
        const struct unit *unit = plan->held.items[i];
        size_t known = spared->count;
        add_inferred(&unit->steps, inferred, arena, spared);
        if (spared->count == known)
            plan->held.items[held++] = plan->held.items[i];
    }
    plan->held.count = held;
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status refuse_inferred(const struct header *target, const struct map *inferred,
                                         const struct list *steps, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    AUTO(buffer_release) struct buffer names = {0};
    struct list paths = {0};
    add_inferred(steps, inferred, &arena, &paths);
    if (paths.count == 0)
        return arena.failed ? error_memory(err) : SUBTX_OK;
    list_sort_unique(&paths);
    size_t named = 0;
    for (; named < paths.count && names.size < CONFLICT_LIST_BYTES; named++)
        buffer_printf(&names, "%s%s", named > 0 ? ", " : "", (const char *)paths.items[named]);
    if (named < paths.count)
        buffer_printf(&names, ", and %zu more", paths.count - named);
    return error_condition(
        err, SUBTX_INVALID, "inferred", paths.items[0], CONDITION_INFERRED, target->id,
        "nothing was undone, because some of %s is only inferred: %.1600s changed while the "
        "agent's commands ran, which a person's save would have done too",
        target->id, buffer_text(&names));
}

static enum subtx_status refuse_held(const struct header *target, enum purpose purpose,
                                     const struct list *held, struct subtx_error *err)
{
    if (held->count == 0)
        return SUBTX_OK;
    AUTO(buffer_release) struct buffer reasons = {0};
    size_t named = 0;
    for (; named < held->count && reasons.size < CONFLICT_LIST_BYTES; named++) {
        const struct unit *unit = held->items[named];
        if (named < EXPLAINED_CONFLICTS)
            buffer_printf(&reasons, "%s%s", named > 0 ? "; " : "", unit->hold);
        else
            buffer_printf(&reasons, "%s%s", named > EXPLAINED_CONFLICTS ? ", " : "; also ",
                          unit_path(unit));
    }
    if (named < held->count)
        buffer_printf(&reasons, "; and %zu more", held->count - named);
    return error_condition(
        err, SUBTX_CONFLICT, "conflict", unit_path(held->items[0]), CONDITION_EDITED_SINCE,
        target->id,
        "cannot %s %s, and nothing was changed: %.1700s. Take the later edits back first",
        purpose == PURPOSE_UNDO ? "undo" : "redo", target->id, buffer_text(&reasons));
}

static enum subtx_status refuse_repeat(const struct header *target, enum purpose purpose,
                                       bool in_part, struct subtx_error *err)
{
    bool undo = purpose == PURPOSE_UNDO;
    if (in_part)
        return error_set(err, SUBTX_INVALID, undo ? "nothing_to_undo" : "nothing_to_redo",
                         "there is nothing left of transaction %s to %s at those paths", target->id,
                         undo ? "undo" : "redo");
    if (!undo && target->phase == PHASE_COMMITTED && target->standing == STANDING_AS_ENDED)
        return refuse_standing(target, err);
    if (target->standing != (undo ? STANDING_UNDONE : STANDING_REDONE))
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, undo ? "nothing_to_undo" : "nothing_to_redo",
                     "transaction %s has been %s already", target->id, undo ? "undone" : "redone");
}

/* The rest may have been taken before, and then this is the last part. */
static enum subtx_status look_at_rest(struct subtx_transaction *target, const struct list *rest,
                                      struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    AUTO(project_oracle_release)
    struct project_oracle project = {.journal = target->journal, .view = transaction->view};
    struct oracle oracle = project_oracle(&project);
    struct plan plan;
    TRY(plan_undo(rest, POLICY_MERGE, &oracle, &target->plan_arena, &plan, err));
    transaction->header.is_partial = plan.actions.count > 0 || plan.held.count > 0;
    return SUBTX_OK;
}

/* Gives the steps to take back. An undo of recorded work must have been told about inferred ones.
 */
static enum subtx_status choose_steps(struct subtx_transaction *target, enum purpose purpose,
                                      struct subtx_list paths,
                                      struct subtx_transaction *transaction, struct map *inferred,
                                      struct split *steps, struct subtx_error *err)
{
    struct header *header = &target->header;
    enum subtx_inferred choice = transaction->options.inferred;
    if (paths.count > 0 && !header->in_parts && target_is_reached(header, purpose) &&
        !(purpose == PURPOSE_UNDO && header->agent && header->leaves_inferred))
        return refuse_repeat(header, purpose, true, err);
    if (!target_inferred_paths(target, inferred))
        return error_memory(err);
    if (purpose == PURPOSE_UNDO || inferred->count == 0)
        header->leaves_inferred = choice == SUBTX_INFERRED_LEAVE && inferred->count > 0;
    transaction->header.leaves_inferred = header->leaves_inferred;
    TRY(target_steps(target, purpose, paths, steps, err));
    return purpose == PURPOSE_UNDO && choice == SUBTX_INFERRED_REFUSE
               ? refuse_inferred(header, inferred, &steps->part, err)
               : SUBTX_OK;
}

static enum subtx_status note_spared(struct subtx_transaction *transaction, struct list *mixed,
                                     struct subtx_error *err)
{
    struct list *spared = &transaction->remarks.changed_by_others;
    if (spared->count > 0)
        transaction_note(transaction, "%s%s changed since, and stays, because git ignores it",
                         (const char *)spared->items[0],
                         spared->count > 1 ? ", like some other files, has" : " has");
    list_sort_unique(mixed);
    if (mixed->count > 0)
        transaction_note(transaction,
                         "%s%s stays as it is, because the agent's edits there cannot be parted "
                         "from the inferred ones",
                         (const char *)mixed->items[0],
                         mixed->count > 1 ? ", like some other files," : "");
    list_add_all(spared, &transaction->arena, *mixed);
    return transaction->arena.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status carry_out(struct subtx_transaction *target, enum purpose purpose,
                                   struct subtx_list paths, bool named,
                                   struct subtx_transaction *transaction, struct subtx_error *err)
{
    const struct header *header = &target->header;
    struct map inferred = {0};
    struct split steps = {0};
    TRY(choose_steps(target, purpose, paths, transaction, &inferred, &steps, err));
    bool in_part = transaction->header.is_partial = steps.rest.count > 0;

    AUTO(project_oracle_release)
    struct project_oracle project = {.journal = target->journal, .merged = steps.contents};
    struct oracle oracle = project_oracle(&project);
    struct plan plan;
    struct list *spared = &transaction->remarks.changed_by_others;
    struct list mixed = {0};
    for (bool outdated = true; outdated;) {
        TRY(plan_undo(&steps.part, POLICY_MERGE, &oracle, &target->plan_arena, &plan, err));
        bool blocked = derived_is_blocked(transaction, &plan);
        if (!blocked && header->leaves_inferred)
            TRY(spare_inferred(transaction, &inferred, &plan, &mixed, err));
        if (!blocked && purpose == PURPOSE_UNDO)
            TRY(spare_ignored(transaction, &plan, spared, err));
        if (!blocked)
            TRY(refuse_held(header, purpose, &plan.held, err));
        if (!blocked && (named || in_part) && plan.actions.count == 0)
            TRY(refuse_repeat(header, purpose, in_part, err));
        uint64_t waits = transaction->claiming.waits;
        /*
         * Nothing looks again at a file that needs no change. Until it is claimed, it may be so
         * only by a sibling's doing, whose rollback can end before the claim is asked for.
         */
        bool unsure = transaction->state == TRANSACTION_NEW && plan.needless.count > 0;
        TRY(derived_admit(transaction, &plan, err));
        outdated = blocked || unsure || transaction->claiming.waits > waits;
    }

    TRY(note_spared(transaction, &mixed, err));
    if (plan.actions.count == 0)
        transaction_note(transaction, "there was nothing left to change");
    TRY(derived_add(transaction, &project, &plan, err));
    return in_part ? look_at_rest(target, &steps.rest, transaction, err) : SUBTX_OK;
}

/* The task's own words, so that undoing and redoing in turn does not pile up their prefixes. */
static const char *original_description(const struct header *header)
{
    const char *rest = strstr(header->description, ": ");
    bool reverses = header->purpose == PURPOSE_UNDO || header->purpose == PURPOSE_REDO;
    return reverses && rest ? rest + 2 : header->description;
}

static enum subtx_status reverse(struct subtx_journal *journal, const char *id,
                                 struct subtx_list paths, enum purpose purpose,
                                 const struct subtx_transaction_options *options,
                                 struct subtx_transaction **transaction, struct subtx_error *err)
{
    struct target choice = {.purpose = purpose};
    TRY(target_find(journal, id, paths, &choice, err));
    purpose = choice.purpose;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *target = NULL;
    TRY(transaction_load(journal, choice.number, &target, err));
    TRY(check_target(&target->header, purpose, err));
    if (!id)
        TRY(check_default(target, err));

    target->header.description = original_description(&target->header);

    /* Undoing an undo brings work back, so a bare undo may take that away again. */
    bool flipped = target->header.purpose == PURPOSE_UNDO && purpose == PURPOSE_UNDO;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *begun = NULL;
    TRY(derived_new(journal, options, flipped ? PURPOSE_REDO : purpose, &target->header, &begun,
                    err));
    if (choice.inferred != SUBTX_INFERRED_REFUSE)
        begun->options.inferred = choice.inferred;
    enum subtx_status status = carry_out(target, purpose, paths, id != NULL, begun, err);
    if (status != SUBTX_OK && begun->state == TRANSACTION_NEW)
        return history_allow_for_pruning(journal, choice.number, status, err);
    /* It exists now, so a failure is the transaction's, to be reported with its outcome. */
    if (status != SUBTX_OK)
        transaction_fail(begun, err);
    *transaction = take_pointer(&begun);
    return SUBTX_OK;
}

enum subtx_status subtx_history_undo(struct subtx_journal *journal, const char *id,
                                     const struct subtx_transaction_options *options,
                                     struct subtx_transaction **transaction,
                                     struct subtx_error *err)
{
    return reverse(journal, id, (struct subtx_list){0}, PURPOSE_UNDO, options, transaction, err);
}

enum subtx_status subtx_history_redo(struct subtx_journal *journal, const char *id,
                                     const struct subtx_transaction_options *options,
                                     struct subtx_transaction **transaction,
                                     struct subtx_error *err)
{
    return reverse(journal, id, (struct subtx_list){0}, PURPOSE_REDO, options, transaction, err);
}

enum subtx_status parts_undo(struct subtx_journal *journal, const char *id, struct subtx_list paths,
                             const struct subtx_transaction_options *options,
                             struct subtx_transaction **transaction, struct subtx_error *err)
{
    return reverse(journal, id, paths, PURPOSE_UNDO, options, transaction, err);
}

enum subtx_status parts_redo(struct subtx_journal *journal, const char *id, struct subtx_list paths,
                             const struct subtx_transaction_options *options,
                             struct subtx_transaction **transaction, struct subtx_error *err)
{
    return reverse(journal, id, paths, PURPOSE_REDO, options, transaction, err);
}
