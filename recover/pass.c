/* The start-up pass: every dead owner's work goes back, and then held paths get their answers. */
#include "journal/history/find.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/records/lock.h"
#include "journal/transaction/orphan.h"
#include "journal/transaction/report.h"
#include "journal/transaction/resume.h"
#include "recover/questions.h"

struct pass {
    struct subtx_journal *journal;
    struct subtx_recover_options options;
    bool dry_run;
    struct recovery *recovery;
    /* Adopted transactions. */
    struct list postponed; /* whose new folders may hold only the files of other dead ones */
    struct list waiting;   /* with held paths */
};

static void pass_release(struct pass *pass)
{
    for (size_t i = 0; i < pass->postponed.count; i++)
        subtx_transaction_close(pass->postponed.items[i]);
    for (size_t i = 0; i < pass->waiting.count; i++)
        subtx_transaction_close(pass->waiting.items[i]);
    subtx_recovery_free(pass->recovery ? &pass->recovery->public : NULL);
}

static void file_report(struct recovery *recovery, const struct subtx_report *report)
{
    struct list *reports = report->outcome == SUBTX_OUTCOME_OPEN          ? &recovery->left_alone
                           : report->outcome == SUBTX_OUTCOME_UNRECOVERED ? &recovery->retained
                                                                          : &recovery->finished;
    list_add(reports, &recovery->arena, report);
    list_add_all(&recovery->unrecovered, &recovery->arena, report->unrecovered);
}

static enum subtx_status file_orphan(struct recovery *recovery,
                                     const struct subtx_transaction *orphan,
                                     struct subtx_error *err)
{
    const struct subtx_report *report = report_of(orphan, &recovery->arena);
    if (!report)
        return error_memory(err);
    orphan_add_restored(orphan, &recovery->arena, &recovery->restored);
    file_report(recovery, report);
    return SUBTX_OK;
}

/* Its owner may also be another recovery, which is asking somebody about it. */
static enum subtx_status leave_alone(struct pass *pass, uint64_t number, struct subtx_error *err)
{
    const struct subtx_report *report = NULL;
    enum subtx_status status =
        history_report(pass->journal, number, &pass->recovery->arena, &report, err);
    if (status == SUBTX_OK &&
        (report->outcome == SUBTX_OUTCOME_OPEN || report->outcome == SUBTX_OUTCOME_UNRECOVERED))
        file_report(pass->recovery, report);
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

static enum subtx_status announce(const struct pass *pass, const struct subtx_transaction *orphan,
                                  struct subtx_error *err)
{
    if (!pass->options.recovered)
        return SUBTX_OK;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(subtx_transaction_report(orphan, &report, err));
    pass->options.recovered(pass->options.context, report);
    return SUBTX_OK;
}

/* Takes over `adopted`. */
static enum subtx_status finish(struct pass *pass, struct subtx_transaction *adopted,
                                struct subtx_error *err)
{
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *orphan = adopted;
    /* A rollback that fails leaves its cause in the notes, and does not stop the others. */
    enum subtx_status status = pass->dry_run ? SUBTX_OK : orphan_roll_back(orphan, err);
    if (status != SUBTX_OK &&
        (err->condition == CONDITION_STORE_DAMAGED || err->condition == CONDITION_STORE_SUSPECT))
        transaction_note(orphan, "run `subtx doctor` to check the store");
    TRY(announce(pass, orphan, err));
    if (status != SUBTX_CONFLICT)
        return file_orphan(pass->recovery, orphan, err);
    if (!list_add(&pass->waiting, &pass->recovery->arena, orphan))
        return error_memory(err);
    orphan = NULL;
    return SUBTX_OK;
}

static enum subtx_status recover_one(struct pass *pass, uint64_t number, bool others_died,
                                     struct subtx_error *err)
{
    struct subtx_transaction *orphan = NULL;
    TRY(pass->dry_run ? orphan_preview(pass->journal, number, &orphan, err)
                      : orphan_adopt(pass->journal, number, &orphan, err));
    if (!orphan)
        return leave_alone(pass, number, err);
    orphan_watch(orphan, pass->options.progress, pass->options.context);
    if (others_died && !pass->dry_run && orphan_make_way(orphan) > 0 &&
        list_add(&pass->postponed, &pass->recovery->arena, orphan))
        return SUBTX_OK;
    return finish(pass, orphan, err);
}

/* They may have made folders inside each other's, so they take turns for as long as any goes. */
static enum subtx_status finish_postponed(struct pass *pass, struct subtx_error *err)
{
    size_t staying = SIZE_MAX;
    for (bool fewer = pass->postponed.count > 1; fewer;) {
        size_t now = 0;
        for (size_t i = 0; i < pass->postponed.count; i++)
            now += orphan_make_way(pass->postponed.items[i]);
        fewer = now > 0 && now < staying;
        staying = now;
    }
    for (size_t i = 0; i < pass->postponed.count; i++)
        TRY(finish(pass, take_pointer(&pass->postponed.items[i]), err));
    return SUBTX_OK;
}

static enum subtx_status file_kept(struct recovery *recovery,
                                   const struct subtx_transaction *orphan, struct subtx_error *err)
{
    const struct subtx_report *standing = report_of(orphan, &recovery->arena);
    struct subtx_report *report = arena_alloc(&recovery->arena, sizeof *report);
    if (!standing || !report)
        return error_memory(err);
    *report = *standing;
    report->outcome = SUBTX_OUTCOME_COMMITTED; /* in a dry run, it would be */
    recovery_add_kept(recovery, report);
    return SUBTX_OK;
}

static enum subtx_status keep_named(struct pass *pass, uint64_t *number, struct subtx_error *err)
{
    const char *id = pass->options.keep_id;
    AUTO(subtx_transaction_close_pointer) struct subtx_transaction *orphan = NULL;
    TRY(history_number(pass->journal, id, number, err));
    TRY(orphan_adopt(pass->journal, *number, &orphan, err));
    if (!orphan)
        return error_condition(err, SUBTX_INVALID, "not_crashed", NULL, CONDITION_NOT_CRASHED, id,
                               "transaction %.80s is still running, or has ended", id);
    if (pass->dry_run)
        TRY(orphan_preview_keep(orphan, err));
    else
        TRY(transaction_is_draft(orphan) ? orphan_land(orphan, err) : orphan_keep(orphan, err));
    return file_kept(pass->recovery, orphan, err);
}

/*
 * Recoveries take turns, so that one which returns has left nothing half done. With nobody dead and
 * no recovery at work there is no need, and a process that is stopped now holds up nobody.
 */
static enum subtx_status take_turn(struct pass *pass, const struct list *active, struct lock *turn,
                                   struct subtx_error *err)
{
    int store_fd = journal_store_fd(pass->journal);
    bool needed = pass->options.keep_id || lock_is_taken(store_fd, LOCK_UPKEEP);
    for (size_t i = 0; i < active->count; i++)
        needed |= !((const struct active_transaction *)active->items[i])->alive;
    if (!needed)
        return SUBTX_OK;
    struct waiter waiter = {.cancelled = pass->options.cancelled,
                            .context = pass->options.cancel_context};
    return lock_take(turn, store_fd, subtx_journal_store(pass->journal), LOCK_UPKEEP, &waiter, err);
}

static enum subtx_status recover_all(struct pass *pass, struct subtx_error *err)
{
    AUTO(lock_release) struct lock turn = {0};
    struct list active = {0};
    TRY(journal_owners(pass->journal, &pass->recovery->arena, &active, err));
    TRY(take_turn(pass, &active, &turn, err));
    uint64_t kept = 0;
    if (pass->options.keep_id)
        TRY(keep_named(pass, &kept, err));

    if (turn.held) {
        active = (struct list){0};
        TRY(journal_owners(pass->journal, &pass->recovery->arena, &active, err));
    }
    size_t dead = 0;
    for (size_t i = 0; i < active.count; i++)
        dead += !((const struct active_transaction *)active.items[i])->alive;

    /* Newest first: one may be an answer to an older one. */
    for (size_t i = active.count; i-- > 0;) {
        const struct active_transaction *one = active.items[i];
        if (one->number != kept)
            TRY(one->alive ? leave_alone(pass, one->number, err)
                           : recover_one(pass, one->number, dead > 1, err));
    }
    TRY(finish_postponed(pass, err));
    if (!pass->dry_run)
        orphans_sweep(pass->journal);
    return SUBTX_OK;
}

enum subtx_status subtx_recover(struct subtx_journal *journal,
                                const struct subtx_recover_options *options,
                                struct subtx_recovery **recovery, struct subtx_error *err)
{
    AUTO(pass_release) struct pass pass = {.journal = journal};
    TRY(options_copy(options, &pass.options, sizeof pass.options, err));
    if (pass.options.flags & ~(uint64_t)SUBTX_RECOVER_DRY_RUN)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "recovery was given a flag that subtx %s does not know", subtx_version());
    pass.dry_run = pass.options.flags & SUBTX_RECOVER_DRY_RUN;
    pass.recovery = calloc(1, sizeof *pass.recovery);
    if (!pass.recovery)
        return error_memory(err);

    TRY(recover_all(&pass, err));

    /* Outside the turn, since a person may take a long time. */
    TRY(questions_settle(journal, &pass.waiting, &pass.options, pass.recovery, err));
    for (size_t i = 0; i < pass.waiting.count; i++)
        TRY(file_orphan(pass.recovery, pass.waiting.items[i], err));
    if (pass.recovery->arena.failed)
        return error_memory(err);
    recovery_seal(pass.recovery);
    *recovery = &((struct recovery *)take_pointer(&pass.recovery))->public;
    return SUBTX_OK;
}
