#include "engine/request/undo.h"

#include "journal/interface/parts.h"
#include "journal/interface/project.h"

#include <string.h>

static enum subtx_inferred choice_named(const char *word)
{
    if (word && strcmp(word, "take") == 0)
        return SUBTX_INFERRED_TAKE;
    return word && strcmp(word, "leave") == 0 ? SUBTX_INFERRED_LEAVE : SUBTX_INFERRED_REFUSE;
}

/* Those at the request's paths; or all, if the question is about a folder or a move around them. */
static struct subtx_list concerned(struct work *work, struct subtx_list inferred)
{
    const struct list *paths = &work->request->paths;
    struct list found = {0};
    for (size_t i = 0; i < inferred.count; i++) {
        size_t j = 0;
        while (j < paths->count && !path_within(inferred.items[i], paths->items[j]))
            j++;
        if (j < paths->count)
            list_add(&found, &work->account.arena, inferred.items[i]);
    }
    return found.count > 0 && !work->account.arena.failed ? list_view(&found) : inferred;
}

/* An answer counts only for what was shown, and the agent may go on while the person thinks. */
static enum subtx_status ask(struct work *work, const char *id, enum subtx_inferred *choice,
                             struct subtx_error *err)
{
    for (int64_t shown_ms = 0;;) {
        AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
        TRY(subtx_history_find(work->journal, id, &report, err));
        if (report->ended_ms == shown_ms)
            return SUBTX_OK;
        shown_ms = report->ended_ms;
        *choice = work->hooks.ask_inferred(work->hooks.context, report,
                                           concerned(work, report->inferred));
        if (*choice == SUBTX_INFERRED_REFUSE)
            return SUBTX_OK;
    }
}

enum subtx_status undo_begin(struct work *work, struct subtx_transaction_options *options,
                             struct subtx_error *err)
{
    const struct request *request = work->request;
    struct subtx_list paths = list_view(&request->paths);
    options->inferred = choice_named(request->inferred);
    enum subtx_status status =
        parts_undo(work->journal, request->target, paths, options, &work->transaction, err);
    if (status == SUBTX_OK || err->condition != CONDITION_INFERRED || !work->hooks.ask_inferred)
        return status;

    struct subtx_error refusal = *err;
    TRY(ask(work, refusal.transaction, &options->inferred, err));
    if (options->inferred == SUBTX_INFERRED_REFUSE) {
        *err = refusal;
        return status;
    }
    work->budget = budget_start(request->timeout_ms, request->max_tokens);
    return parts_undo(work->journal, refusal.transaction, paths, options, &work->transaction, err);
}
