#include "engine/request/review.h"

#include "journal/base/utf8.h"
#include "journal/interface/parts.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"

#include <string.h>

enum {
    LISTED_LIMIT_BYTES = 1600,
    DESCRIPTION_BYTES = 60,
};

static enum subtx_status refuse_several(const struct list *reports, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer text = {0};
    size_t listed = 0;
    for (; listed < reports->count && text.size < LISTED_LIMIT_BYTES; listed++) {
        const struct subtx_report *report = reports->items[listed];
        buffer_printf(&text, "\n  %s  ", report->id);
        if (utf8_append_bounded(&text, bytes_of(report->description), DESCRIPTION_BYTES))
            buffer_append_text(&text, "...");
    }
    if (listed < reports->count)
        buffer_printf(&text, "\n  and %zu more; see `subtx status`", reports->count - listed);
    return error_set(err, SUBTX_INVALID, "ambiguous_id",
                     "%zu drafts wait for review; give the id of one:%s", reports->count,
                     buffer_text(&text));
}

enum subtx_status review_find(struct subtx_journal *journal, const char *id, uint64_t *number,
                              struct subtx_error *err)
{
    if (journal && id) {
        uint64_t draft = 0;
        TRY(history_number(journal, id, number, err));
        /* After a failed attempt on a draft, that draft is still what was last to be decided. */
        if (strcmp(id, "last") == 0)
            TRY(waiting_behind(journal, *number, &draft, err));
        *number = draft ? draft : *number;
        return SUBTX_OK;
    }
    AUTO(arena_release) struct arena arena = {0};
    struct list reports = {0};
    if (journal)
        TRY(waiting_list(journal, &arena, &reports, err));
    if (reports.count == 0)
        return error_set(err, SUBTX_NOT_FOUND, id ? "unknown_transaction" : "nothing_waiting",
                         "no draft waits for review in this project; --review makes work wait");
    if (reports.count > 1)
        return refuse_several(&reports, err);
    return history_number(journal, ((const struct subtx_report *)reports.items[0])->id, number,
                          err);
}

/* A model may decide only on what a model made: other work has seen what is kept from it. */
static enum subtx_status check_caller(const struct work *work, uint64_t number,
                                      struct subtx_error *err)
{
    enum subtx_guard guard = SUBTX_GUARD_MODEL;
    if (work->request->for_model)
        TRY(history_guard_of(work->journal, number, &guard, err));
    if (guard == SUBTX_GUARD_MODEL)
        return SUBTX_OK;
    return error_set(
        err, SUBTX_DENIED, "needs_review",
        "that is a person's own work, so the decision is theirs; ask them to run `subtx review`");
}

enum subtx_status review_check_target(const struct work *work, struct subtx_error *err)
{
    const struct request *request = work->request;
    uint64_t number = 0;
    uint64_t draft = 0;
    if (!request->for_model || !request->target)
        return SUBTX_OK;
    TRY(history_number(work->journal, request->target, &number, err));
    TRY(waiting_behind(work->journal, number, &draft, err));
    return draft ? check_caller(work, draft, err) : SUBTX_OK;
}

/* Now that nobody else can change the draft, whether it is still the one that was chosen. */
static enum subtx_status check_taken(const struct work *work, const struct selection *selection,
                                     struct subtx_error *err)
{
    AUTO(parts_close_pointer) struct parts *parts = NULL;
    TRY(parts_open(work->journal, subtx_transaction_id(work->transaction), &parts, err));
    return parts_check(parts, selection, NULL, err);
}

enum subtx_status review_begin(struct work *work, const struct subtx_transaction_options *options,
                               struct subtx_error *err)
{
    const struct request *request = work->request;
    uint64_t number = 0;
    TRY(review_find(work->journal, request->target, &number, err));
    TRY(check_caller(work, number, err));
    const struct selection *given = request->selection;
    work->accepts_part =
        given ? given->pick_count > 0 || given->paths.count > 0 : request->paths.count > 0;
    if (!work->accepts_part) {
        TRY(waiting_take(work->journal, number, options, &work->transaction, err));
        return given ? check_taken(work, given, err) : SUBTX_OK;
    }
    work->accepts_within = given ? given->within : NULL;
    struct selection by_paths = {.paths = list_view(&request->paths)};
    struct subtx_transaction_options own = *options;
    own.description = NULL; /* the draft's */
    return parts_accept(work->journal, number, given ? given : &by_paths, &own, &work->transaction,
                        err);
}

static bool has_text(const struct list *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++)
        if (strcmp(texts->items[i], text) == 0)
            return true;
    return false;
}

enum subtx_status review_adopt(struct work *work, struct subtx_error *err)
{
    const struct request *caller = work->request;
    struct request *stored = &work->stored;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(subtx_transaction_report(work->transaction, &report, err));
    TRY(account_go_on_from(&work->account, report->attachment, err));
    TRY(work_adopt_terms(work, err));
    list_add_all(&stored->key_variables, &stored->arena, caller->key_variables);
    /* A server's, which every commit must pass. */
    for (size_t i = 0; caller->for_model && i < caller->verify.count; i++)
        if (!has_text(&stored->verify, caller->verify.items[i]))
            list_add(&stored->verify, &stored->arena, caller->verify.items[i]);
    stored->dry_run = caller->dry_run;
    stored->defers_ended = caller->defers_ended;
    return stored->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status review_set_aside(struct work *work, struct subtx_error *err)
{
    if (!work->accepts_within)
        return SUBTX_OK;
    uint64_t number = 0;
    const char *id = subtx_transaction_id(successor_predecessor(work->transaction));
    TRY(history_number(work->journal, id, &number, err));
    TRY(parts_set_aside(work->journal, number, work->accepts_within, &work->account.arena, &id,
                        err));
    transaction_note(work->transaction, "to have the rejected hunks after all: subtx redo %s", id);
    return SUBTX_OK;
}

void review_add_waiting_draft(struct subtx_journal *journal, cJSON *result)
{
    AUTO(arena_release) struct arena arena = {0};
    struct subtx_error err;
    struct list reports = {0};
    uint64_t number = 0;
    uint64_t draft = 0;
    if (!json_string_is(result, "outcome", "rolled_back") ||
        history_number(journal, json_string(result, "id"), &number, &err) != SUBTX_OK ||
        waiting_behind(journal, number, &draft, &err) != SUBTX_OK || draft == 0 ||
        waiting_list(journal, &arena, &reports, &err) != SUBTX_OK)
        return;
    for (size_t i = 0; i < reports.count; i++) {
        const char *id = ((const struct subtx_report *)reports.items[i])->id;
        if (history_number(journal, id, &number, &err) == SUBTX_OK && number == draft)
            json_add_string(result, "waiting_draft", id);
    }
}

enum subtx_status review_reject(struct work *work, struct result *result, struct subtx_error *err)
{
    uint64_t number = 0;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(review_find(work->journal, work->request->target, &number, err));
    TRY(check_caller(work, number, err));
    const struct selection *seen = work->request->selection;
    TRY(seen ? parts_reject(work->journal, number, &seen->digest, &report, err)
             : waiting_reject(work->journal, number, "rejected", &report, err));
    result->value = result_from_history(report, subtx_journal_store(work->journal));
    return SUBTX_OK;
}
