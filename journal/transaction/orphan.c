#include "journal/transaction/orphan.h"

#include "journal/transaction/answered.h"
#include "journal/transaction/end.h"
#include "journal/transaction/log.h"
#include "journal/transaction/rollback.h"

#include <errno.h>

void orphans_sweep(struct subtx_journal *journal)
{
    store_sweep_work(&journal->store);
}

/* Gives NULL if it has ended for good since the caller saw it. */
static enum subtx_status load_unfinished(struct subtx_journal *journal, uint64_t number,
                                         struct subtx_transaction **orphan, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    enum subtx_status status = transaction_load(journal, number, &loaded, err);
    if (status != SUBTX_OK && status != SUBTX_NOT_FOUND)
        return status;
    *orphan = loaded && header_is_active(&loaded->header) ? take_pointer(&loaded) : NULL;
    return SUBTX_OK;
}

enum subtx_status orphan_lock(struct subtx_journal *journal, uint64_t number,
                              struct subtx_transaction **orphan, struct subtx_error *err)
{
    AUTO_CLOSE int owner_fd = store_open_owners(&journal->store);
    int rc = owner_fd < 0 ? owner_fd : os_try_lock_byte(owner_fd, number);
    if (rc == -EAGAIN) {
        *orphan = NULL;
        return SUBTX_OK;
    }
    if (rc < 0)
        return error_io(err, rc, "take a lock in", journal->store.path);

    /* Only now can the records no longer change. A mere read could miss the owner's last commit. */
    TRY(database_write(journal->store.database, NULL, NULL, err));
    TRY(load_unfinished(journal, number, orphan, err));
    if (*orphan) {
        (*orphan)->owner_fd = take_fd(&owner_fd);
        transaction_enter(*orphan, TRANSACTION_ADOPTED);
    }
    return SUBTX_OK;
}

enum subtx_status orphan_adopt(struct subtx_journal *journal, uint64_t number,
                               struct subtx_transaction **orphan, struct subtx_error *err)
{
    TRY(orphan_lock(journal, number, orphan, err));
    if (*orphan && store_work_is_uncollected(&journal->store, number))
        transaction_free(take_pointer(orphan));
    /* The rollback may need the space. */
    if (*orphan)
        store_remove_work(&journal->store, number);
    return SUBTX_OK;
}

enum subtx_status orphan_roll_back(struct subtx_transaction *orphan, struct subtx_error *err)
{
    return subtx_transaction_rollback(orphan, "crashed", err);
}

enum subtx_status orphan_clear_away(struct subtx_transaction *waiter, uint64_t number, bool *gone,
                                    struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *dead = NULL;
    if (waiter->journal->collect)
        TRY(waiter->journal->collect(waiter->journal, number, err));
    TRY(orphan_adopt(waiter->journal, number, &dead, err));
    *gone = dead && orphan_roll_back(dead, err) == SUBTX_OK;
    if (*gone)
        transaction_note(waiter,
                         "transaction %s died while this one waited for it, and was rolled back; a "
                         "redo of %s brings its work back",
                         dead->header.id, dead->header.id);
    return SUBTX_OK;
}

size_t orphan_make_way(struct subtx_transaction *orphan)
{
    /* The rollback proper meets a failure again, and reports it. */
    struct subtx_error ignored;
    if (orphan->header.phase == PHASE_UNRECOVERED ||
        transaction_take_back(orphan, "crashed", &ignored) != SUBTX_OK)
        return 0;
    /* It has to end before the transactions that it answers are loaded. */
    if (answered_must_stand(orphan))
        return 0;
    if (orphan->plan.staying.count > 0)
        transaction_checkpoint(orphan);
    return orphan->plan.staying.count;
}

void orphan_watch(struct subtx_transaction *orphan,
                  void (*progress)(void *context, size_t done, size_t total), void *context)
{
    orphan->options.progress = progress;
    orphan->options.context = context;
}

static enum subtx_status check_keepable(const struct subtx_transaction *orphan,
                                        struct subtx_error *err)
{
    if (orphan->header.mode == SUBTX_MODE_LIVE && orphan->draft.steps.count > 0)
        return error_condition(
            err, SUBTX_INVALID, "partly_rolled_back", NULL, CONDITION_PARTLY_BACK,
            orphan->header.id,
            "this work cannot be kept as it stands, since a command's part never reached the tree");
    for (size_t i = 0; i < orphan->steps.count; i++) {
        const struct step *step = orphan->steps.items[i];
        if (step->status == STEP_UNDONE || step->status == STEP_MERGED)
            return error_condition(
                err, SUBTX_INVALID, "partly_rolled_back", NULL, CONDITION_PARTLY_BACK,
                orphan->header.id,
                "it is too late to keep this work, since some of it has gone back");
    }
    if (transaction_is_at_home(orphan))
        return SUBTX_OK;
    return error_condition(err, SUBTX_CONFLICT, "root_replaced", NULL, CONDITION_OTHER_ROOT,
                           orphan->header.id,
                           "the project folder is not the one that transaction %s worked in, so "
                           "its work cannot count as committed here",
                           orphan->header.id);
}

enum subtx_status orphan_preview_keep(struct subtx_transaction *orphan, struct subtx_error *err)
{
    TRY(check_keepable(orphan, err));
    TRY(log_judge(orphan, err));
    return check_keepable(orphan, err);
}

enum subtx_status orphan_keep(struct subtx_transaction *orphan, struct subtx_error *err)
{
    TRY(check_keepable(orphan, err));
    /* The pending steps may turn out to be the start of a rollback. */
    TRY(log_settle(orphan, err));
    TRY(check_keepable(orphan, err));
    transaction_note(orphan, "its process died, and its work was kept as it stood");
    return transaction_end(orphan, PHASE_COMMITTED, NULL, NULL, err);
}

static void imagine_undone(struct subtx_transaction *orphan, const struct list *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        transaction_mark(orphan, steps->items[i], STEP_UNDONE);
}

enum subtx_status orphan_preview(struct subtx_journal *journal, uint64_t number,
                                 struct subtx_transaction **orphan, struct subtx_error *err)
{
    AUTO(transaction_free_pointer) struct subtx_transaction *loaded = NULL;
    TRY(load_unfinished(journal, number, &loaded, err));
    if (loaded) {
        TRY(log_judge(loaded, err));
        transaction_presume_published(loaded);
        TRY(transaction_plan(loaded, 0, err));
        const struct plan *plan = &loaded->plan;
        imagine_undone(loaded, &plan->needless);
        for (size_t i = 0; i < plan->actions.count; i++)
            imagine_undone(loaded, &((const struct step *)plan->actions.items[i])->undoes);
        loaded->header.phase = plan->held.count > 0   ? PHASE_UNRECOVERED
                               : loaded->header.waits ? PHASE_WAITING
                                                      : PHASE_ROLLED_BACK;
        if (answered_must_stand(loaded)) {
            answered_reduce_to_held(loaded);
            loaded->header.phase = PHASE_COMMITTED;
        }
        if (loaded->header.reason[0] == '\0')
            loaded->header.reason = "crashed";
    }
    *orphan = take_pointer(&loaded);
    return SUBTX_OK;
}

void orphan_add_restored(const struct subtx_transaction *orphan, struct arena *arena,
                         struct list *paths)
{
    for (size_t i = 0; i < orphan->steps.count; i++) {
        const struct step *step = orphan->steps.items[i];
        if (step->status == STEP_UNDONE && step->marked_here && !step->implied)
            list_add(paths, arena, arena_text(arena, step->path));
    }
}
