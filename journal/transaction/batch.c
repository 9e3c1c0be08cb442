#include "journal/transaction/batch.h"

#include "journal/transaction/landing.h"
#include "journal/transaction/rollback.h"
#include "journal/tree/mounts.h"

#include <errno.h>
#include <string.h>

enum {
    WAITING_BYTES = 32 << 20,
};

static enum subtx_status check_writable(const struct tree *tree, const char *path,
                                        struct subtx_error *err)
{
    return path && mounts_is_read_only(tree, path) ? error_io(err, -EROFS, "change", path)
                                                   : SUBTX_OK;
}

enum subtx_status batch_add(struct subtx_transaction *transaction, const struct step *step,
                            struct subtx_error *err)
{
    struct known *known = &transaction->known;
    /* A folder's mode is its own, and it may be a writable mount on a read-only one. */
    if (step_action(step) != STEP_CHANGE_MODE)
        TRY(check_writable(&transaction->journal->tree, step->path, err));
    TRY(check_writable(&transaction->journal->tree, step->destination, err));
    TRY(transaction_update_known(transaction, err));
    TRY(draft_add(&transaction->draft, step, err));
    if (!known_add_names(known, step))
        return error_memory(err);
    if (known->named.count > JOURNAL_PATH_LIMIT)
        return error_path(err, SUBTX_LIMIT, "too_many_paths", step->path,
                          "this would pass the limit of 100,000 paths for one transaction; split "
                          "the work");
    return SUBTX_OK;
}

enum subtx_status batch_check_known(struct subtx_transaction *transaction, const char *path,
                                    bool seen_by_caller, const struct state *now,
                                    struct subtx_error *err)
{
    /* Only the project's own files can have changed, and they are known by where they really are.
     */
    struct location at;
    if (transaction->only_for_history || draft_view_locate(transaction->view, path, &at) < 0 ||
        at.version || !at.real)
        return SUBTX_OK;
    TRY(transaction_update_known(transaction, err));
    const struct slot *slot = trie_find(&transaction->known.ledger, bytes_of(at.real));
    if (!slot || !slot->current || state_equal(now, &slot->current->state) ||
        (now->kind == KIND_DIRECTORY && slot->current->state.kind == KIND_DIRECTORY))
        return SUBTX_OK;

    bool accepts = transaction->options.on_conflict != SUBTX_ON_CONFLICT_REFUSE;
    if (!slot->first && seen_by_caller)
        return SUBTX_OK;
    if (accepts && (seen_by_caller || now->kind == KIND_ABSENT))
        return list_add(&transaction->remarks.changed_by_others, &transaction->arena,
                        arena_text(&transaction->arena, path))
                   ? SUBTX_OK
                   : error_memory(err);
    return error_path(err, SUBTX_CONFLICT, "conflict", path,
                      "somebody else changed %s during this transaction, so it was left alone; %s",
                      path,
                      accepts || !slot->first ? "read it again first"
                                              : "the work cannot commit, so stop and say so");
}

static enum subtx_status require_folder(struct subtx_transaction *transaction, struct bytes folder,
                                        const char *needed_by, struct subtx_error *err)
{
    if (folder.size == 0)
        return SUBTX_OK;
    AUTO_FREE char *path = text_format("%.*s", (int)folder.size, folder.data);
    if (!path)
        return error_memory(err);
    struct os_info info;
    int rc = draft_view_stat(transaction->view, path, &info);
    if (rc == 0 && S_ISDIR(info.mode))
        return SUBTX_OK;
    if (rc == 0)
        return error_path(err, SUBTX_INVALID, "not_directory", needed_by,
                          "%.900s cannot be made, because %.900s is not a folder; choose another "
                          "path",
                          needed_by, path);
    if (!os_is_missing(rc))
        return error_io(err, rc, "look at", path);

    TRY(require_folder(transaction, path_parent(folder), needed_by, err));
    TRY(transaction_check(transaction, ACCESS_UNGUARDED, path, err));
    TRY(batch_check_known(transaction, path, false, &version_absent.state, err));
    struct step step = {.path = path, .after = version_new_folder, .implied = true};
    return batch_add(transaction, &step, err);
}

enum subtx_status batch_add_parents(struct subtx_transaction *transaction, const char *path,
                                    struct subtx_error *err)
{
    return require_folder(transaction, path_parent(bytes_of(path)), path, err);
}

void batch_abort(struct subtx_transaction *transaction, const struct subtx_error *err)
{
    if (strcmp(err->code, "sync_failed") == 0)
        transaction_fail(transaction, err); /* invariant 9 */
    struct subtx_error cause;
    if (transaction->header.phase == PHASE_OPEN &&
        transaction_retract_to(transaction, transaction->batch, &cause) != SUBTX_OK)
        transaction_fail(transaction, &cause);
}

static enum subtx_status publish_live(struct subtx_transaction *transaction,
                                      struct subtx_error *err)
{
    if (transaction->draft.kept || transaction->draft.steps.count == 0)
        return SUBTX_OK;
    TRY(landing_publish_live(transaction, err));
    draft_clear(&transaction->draft);
    new_blobs_clear(&transaction->blobs);
    return SUBTX_OK;
}

enum subtx_status batch_make_room(struct subtx_transaction *transaction, struct subtx_error *err)
{
    if (!transaction->draft.kept)
        return transaction->blobs.bytes_in_memory > WAITING_BYTES ? publish_live(transaction, err)
                                                                  : SUBTX_OK;
    if (transaction->blobs.bytes > WAITING_BYTES)
        transaction_checkpoint(transaction);
    return transaction_check_usable(transaction, err);
}

enum subtx_status transaction_end_batch(struct subtx_transaction *transaction,
                                        struct subtx_error *err)
{
    TRY(transaction_check_usable(transaction, err));
    enum subtx_status status = publish_live(transaction, err);
    if (status == SUBTX_OK)
        transaction_start_batch(transaction);
    else
        batch_abort(transaction, err);
    return status;
}

enum subtx_status subtx_transaction_flush(struct subtx_transaction *transaction,
                                          struct subtx_error *err)
{
    TRY(transaction_end_batch(transaction, err));
    if (transaction->draft.kept)
        transaction_checkpoint(transaction);
    return transaction_check_usable(transaction, err);
}

enum subtx_status transaction_stop_publishing(struct subtx_transaction *transaction,
                                              struct subtx_error *err)
{
    transaction->options.cancelled = NULL;
    TRY(transaction_end_batch(transaction, err));
    transaction->draft.kept = transaction->only_for_history = true;
    return SUBTX_OK;
}
