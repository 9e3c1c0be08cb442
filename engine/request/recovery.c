#include "engine/request/recovery.h"

#include "engine/workspace/workspace.h"
#include "journal/interface/collector.h"
#include "journal/interface/project.h"

#include <inttypes.h>

static enum subtx_status resume_and_salvage(struct subtx_journal *journal, uint64_t number,
                                            struct subtx_error *err)
{
    struct subtx_transaction *transaction = NULL;
    TRY(transaction_resume(journal, number, NULL, &transaction, err));
    enum subtx_status status = transaction ? workspace_salvage(transaction, err) : SUBTX_OK;
    transaction_suspend(transaction);
    return status;
}

enum subtx_status recovery_salvage(struct subtx_journal *journal, uint64_t number,
                                   struct subtx_error *err)
{
    AUTO_CLOSE int work_fd = journal_open_uncollected(journal, number);
    enum subtx_status status = work_fd < 0 ? SUBTX_OK : resume_and_salvage(journal, number, err);
    if (status == SUBTX_OK || status == SUBTX_TIMEOUT) /* the store is only busy */
        return status;
    AUTO_FREE char *name = text_format("uncollected-%" PRIu64, number);
    if (!name || workspace_set_aside(journal, number, work_fd, name) < 0)
        return status;
    return error_set(
        err, SUBTX_IO, "uncollected",
        "the changes of a command whose subtx died cannot be kept in history (%.1000s); "
        "its files are in %s/%s, so take what you need, remove that, and try again",
        err->message, subtx_journal_store(journal), name);
}

enum subtx_status recovery_run(struct subtx_journal *journal,
                               const struct subtx_recover_options *options,
                               struct subtx_recovery **recovery, struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list active = {0};
    journal_set_collector(journal, recovery_salvage);
    /* Recovery proper reports a store that cannot be read. */
    if ((options && (options->flags & SUBTX_RECOVER_DRY_RUN)) ||
        journal_owners(journal, &arena, &active, err) != SUBTX_OK)
        active.count = 0;
    for (size_t i = 0; i < active.count; i++) {
        const struct active_transaction *transaction = active.items[i];
        if (!transaction->alive)
            TRY(recovery_salvage(journal, transaction->number, err));
    }
    return subtx_recover(journal, options, recovery, err);
}
