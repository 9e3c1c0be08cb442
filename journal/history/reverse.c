/* Undo and redo. Both are the planner taking steps back; redo gives it their mirror image. */
#include "journal/git/git.h"
#include "journal/history/find.h"
#include "journal/transaction/derived.h"
#include "journal/transaction/oracle.h"

#include <string.h>

enum {
    EXPLAINED_CONFLICTS = 4, /* the others are only named */
    CONFLICT_LIST_BYTES = 1400,
};

struct choice {
    enum purpose purpose;
    uint64_t number;
    uint64_t undone_by; /* of a bare redo: the undo that led to `number`, if any */
};

/* What a bare undo or redo would take, given the newest header not yet passed over; else 0. */
static enum subtx_status consider(struct records *records, const struct header *header,
                                  struct choice *choice, struct subtx_error *err)
{
    if (header->standing != STANDING_AS_ENDED || !header_is_final(header))
        return SUBTX_OK;
    bool committed = header->phase == PHASE_COMMITTED;
    if (choice->purpose == PURPOSE_UNDO ? committed && header->purpose != PURPOSE_UNDO
                                        : !committed && header->purpose == PURPOSE_WORK) {
        choice->number = header->has_work ? header->number : 0;
        return SUBTX_OK;
    }
    if (choice->purpose == PURPOSE_UNDO || !committed || header->purpose != PURPOSE_UNDO)
        return SUBTX_OK;

    AUTO(arena_release) struct arena arena = {0};
    struct header target;
    enum subtx_status status = header_get(records, header->target, &arena, &target, err);
    if (status == SUBTX_OK && target.standing == STANDING_UNDONE) {
        choice->number = target.number;
        choice->undone_by = header->has_work ? header->number : 0;
    }
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

static enum subtx_status choose(struct records *records, void *context, struct subtx_error *err)
{
    struct choice *choice = context;
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .backwards = true};
    for (bool newest = true; choice->number == 0 && records_next(records, &scan, err);
         newest = false) {
        AUTO(arena_release) struct arena arena = {0};
        struct header header;
        TRY(header_get_ended(records, &scan, &arena, &header, err));
        TRY(consider(records, &header, choice, err));
        /* Straight after a dry run, redo applies it, even if it was that of an undo. */
        if (newest && choice->purpose == PURPOSE_REDO && header.has_work &&
            header.phase == PHASE_ROLLED_BACK && strcmp(header.reason, "dry_run") == 0)
            choice->number = header.number;
    }
    TRY(scan.status);
    if (choice->number != 0)
        return SUBTX_OK;
    if (choice->purpose == PURPOSE_UNDO)
        return error_condition(err, SUBTX_NOT_FOUND, "nothing_to_undo", NULL,
                               CONDITION_NOT_IN_HISTORY, NULL,
                               "there is no committed work left to undo");
    return error_condition(err, SUBTX_NOT_FOUND, "nothing_to_redo", NULL, CONDITION_NOT_IN_HISTORY,
                           NULL, "there is no rolled-back or undone work to redo");
}

struct bare_choice {
    struct choice *choice;
    const char *root;
};

/* Without an id, nobody has said that they mean work from another branch. */
static enum subtx_status choose_here(struct records *records, void *context,
                                     struct subtx_error *err)
{
    const struct bare_choice *bare = context;
    struct choice *choice = bare->choice;
    TRY(choose(records, choice, err));

    AUTO(arena_release) struct arena arena = {0};
    struct header chosen;
    TRY(header_get(records, choice->number, &arena, &chosen, err));
    struct header latest = chosen;
    if (choice->undone_by != 0)
        TRY(header_get(records, choice->undone_by, &arena, &latest, err));
    struct checkout now = checkout_read(&arena, bare->root, &latest.checkout);
    if (!checkout_is_elsewhere(&arena, &latest.checkout, &now))
        return arena.failed ? error_memory(err) : SUBTX_OK;
    return error_set(err, SUBTX_CONFLICT, "other_branch",
                     "transaction %s was %s on %s, and git is now on %s, so nothing was changed; "
                     "switch back, or give its id to %s it here",
                     chosen.id, choice->undone_by != 0 ? "undone" : "made",
                     checkout_describe(&arena, &latest.checkout), checkout_describe(&arena, &now),
                     choice->purpose == PURPOSE_UNDO ? "undo" : "redo");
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
        target->standing == STANDING_AS_ENDED)
        return error_set(err, SUBTX_INVALID, "nothing_to_redo",
                         "transaction %s committed and has not been undone, so its work stands",
                         id);
    return SUBTX_OK;
}

/* The work as steps in force: as it was for an undo, and mirrored for a redo. */
static bool gather(struct subtx_transaction *target, enum purpose purpose, struct list *steps)
{
    struct list work = {0};
    if (!transaction_work(target, &target->arena, &work))
        return false;
    if (purpose == PURPOSE_REDO)
        return steps_mirror(&work, &target->arena, steps);
    for (size_t i = 0; i < work.count; i++) {
        struct step *step = work.items[i];
        step->status = STEP_RESOLVED;
        step->modified_ns = 0;
        step->by_command = false;
    }
    *steps = work;
    return true;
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
                                       struct subtx_error *err)
{
    bool undo = purpose == PURPOSE_UNDO;
    if (target->standing != (undo ? STANDING_UNDONE : STANDING_REDONE))
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, undo ? "nothing_to_undo" : "nothing_to_redo",
                     "transaction %s has been %s already", target->id, undo ? "undone" : "redone");
}

static enum subtx_status carry_out(struct subtx_transaction *target, enum purpose purpose,
                                   bool named, struct subtx_transaction *transaction,
                                   struct subtx_error *err)
{
    const struct header *header = &target->header;
    struct list steps = {0};
    if (!gather(target, purpose, &steps))
        return error_memory(err);

    AUTO(project_oracle_release) struct project_oracle project = {.journal = target->journal};
    struct oracle oracle = project_oracle(&project);
    struct plan plan;
    struct list *spared = &transaction->remarks.changed_by_others;
    for (bool outdated = true; outdated;) {
        TRY(plan_undo(&steps, POLICY_MERGE, &oracle, &target->plan_arena, &plan, err));
        bool blocked = derived_is_blocked(transaction, &plan);
        if (!blocked && purpose == PURPOSE_UNDO)
            TRY(spare_ignored(transaction, &plan, spared, err));
        if (!blocked)
            TRY(refuse_held(header, purpose, &plan.held, err));
        if (!blocked && named && plan.actions.count == 0)
            TRY(refuse_repeat(header, purpose, err));
        uint64_t waits = transaction->claiming.waits;
        TRY(derived_admit(transaction, &plan, err));
        outdated = blocked || transaction->claiming.waits > waits;
    }

    if (spared->count > 0)
        transaction_note(transaction, "%s%s changed since, and stays, because git ignores it",
                         (const char *)spared->items[0],
                         spared->count > 1 ? ", like some other files, has" : " has");
    if (plan.actions.count == 0)
        transaction_note(transaction, "there was nothing left to change");
    return derived_add(transaction, &project, &plan, err);
}

/* The task's own words, so that undoing and redoing in turn does not pile up their prefixes. */
static const char *original_description(const struct header *header)
{
    const char *rest = strstr(header->description, ": ");
    bool reverses = header->purpose == PURPOSE_UNDO || header->purpose == PURPOSE_REDO;
    return reverses && rest ? rest + 2 : header->description;
}

/* Redoing an undo or a redo that was rolled back, such as a dry run, is trying it again. */
static enum subtx_status follow_attempt(struct records *records, void *context,
                                        struct subtx_error *err)
{
    struct choice *choice = context;
    AUTO(arena_release) struct arena arena = {0};
    struct header attempt;
    struct header target;
    TRY(header_get(records, choice->number, &arena, &attempt, err));
    if (attempt.phase != PHASE_ROLLED_BACK ||
        (attempt.purpose != PURPOSE_UNDO && attempt.purpose != PURPOSE_REDO))
        return SUBTX_OK;
    enum subtx_status status = header_get(records, attempt.target, &arena, &target, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    /* The undo of a standing undo is recorded as a redo. */
    bool flipped = target.purpose == PURPOSE_UNDO && target.standing == STANDING_AS_ENDED;
    *choice = (struct choice){.purpose = flipped ? PURPOSE_UNDO : attempt.purpose,
                              .number = target.number};
    return SUBTX_OK;
}

static enum subtx_status reverse(struct subtx_journal *journal, const char *id,
                                 enum purpose purpose,
                                 const struct subtx_transaction_options *options,
                                 struct subtx_transaction **transaction, struct subtx_error *err)
{
    struct choice choice = {.purpose = purpose};
    struct bare_choice bare = {&choice, journal->tree.path};
    TRY(id ? history_number(journal, id, &choice.number, err)
           : database_read(journal->store.database, choose_here, &bare, err));
    if (purpose == PURPOSE_REDO)
        TRY(database_read(journal->store.database, follow_attempt, &choice, err));
    purpose = choice.purpose;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *target = NULL;
    TRY(transaction_load(journal, choice.number, &target, err));
    TRY(check_target(&target->header, purpose, err));

    target->header.description = original_description(&target->header);

    /* Undoing an undo brings work back, so a bare undo may take that away again. */
    bool flipped = target->header.purpose == PURPOSE_UNDO && purpose == PURPOSE_UNDO;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *begun = NULL;
    TRY(derived_new(journal, options, flipped ? PURPOSE_REDO : purpose, &target->header, &begun,
                    err));
    enum subtx_status status = carry_out(target, purpose, id != NULL, begun, err);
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
    return reverse(journal, id, PURPOSE_UNDO, options, transaction, err);
}

enum subtx_status subtx_history_redo(struct subtx_journal *journal, const char *id,
                                     const struct subtx_transaction_options *options,
                                     struct subtx_transaction **transaction,
                                     struct subtx_error *err)
{
    return reverse(journal, id, PURPOSE_REDO, options, transaction, err);
}
