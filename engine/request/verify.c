#include "engine/request/verify.h"

#include <string.h>

enum {
    RERUN_LIMIT = 100,
    DAMAGE_RETRIES = 3,
};

static enum subtx_status allow_rerun(struct work *work, int reruns, struct subtx_error *err)
{
    if (reruns >= RERUN_LIMIT)
        return error_set(err, SUBTX_CONFLICT, "conflict",
                         "others changed the work's files during each of %d runs of --verify; try "
                         "again when it is quieter",
                         RERUN_LIMIT);
    transaction_note(work->transaction,
                     "verify ran again, because somebody changed one of the work's files "
                     "meanwhile, or a draft ahead of it did not land");
    return SUBTX_OK;
}

static enum subtx_status run_commands(struct shell *shell, struct subtx_error *err)
{
    const struct list *commands = &shell->work->request->verify;
    for (size_t i = 0; i < commands->count; i++) {
        shell->verifying = i;
        TRY(shell_try(shell, i, err));
    }
    return SUBTX_OK;
}

enum subtx_status verify_work(struct shell *shell, enum check check, struct subtx_error *err)
{
    struct work *work = shell->work;
    if (work->request->verify.count == 0)
        return SUBTX_OK;
    for (int reruns = 0;; reruns++) {
        bool lands = !work->request->dry_run && !work_is_to_wait(work);
        TRY(transaction_begin_check(work->transaction, lands ? check : CHECK_ONLY, err));
        enum subtx_status verdict = run_commands(shell, err);
        if (verdict != SUBTX_OK && strcmp(err->code, "verify_failed") != 0) {
            transaction_abandon_check(work->transaction);
            /* A draft ahead may have replaced a version of its own while that was being read. */
            if (verdict == SUBTX_DAMAGED && reruns < DAMAGE_RETRIES)
                continue;
            return verdict;
        }
        struct subtx_error failure = *err;
        bool again = false;
        TRY(transaction_end_check(work->transaction, verdict == SUBTX_OK, &again, err));
        if (!again) {
            *err = failure;
            return verdict;
        }
        TRY(allow_rerun(work, reruns, err));
    }
}

enum subtx_status verify_commit(struct shell *shell, struct subtx_error *err)
{
    struct work *work = shell->work;
    for (int reruns = 0;; reruns++) {
        TRY(work_attach(work, err));
        enum subtx_status status = subtx_transaction_commit(work->transaction, err);
        if (status != SUBTX_CONFLICT || strcmp(err->code, "unverified") != 0)
            return status;
        TRY(allow_rerun(work, reruns, err));
        TRY(verify_work(shell, CHECK_TO_LAND, err));
    }
}
