#include "engine/request/work.h"

#include "engine/json/print.h"
#include "engine/request/scope_advice.h"
#include "journal/base/path.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"
#include "journal/os/clock.h"

#include <string.h>

void work_release(struct work *work)
{
    subtx_transaction_close(work->transaction);
    subtx_journal_close(work->journal);
    subtx_provider_close(work->provider);
    account_release(&work->account);
    request_release(&work->stored);
    cleanup_close(&work->events_fd);
}

bool work_interrupted(void *work)
{
    const struct work *self = work;
    return subtx_cancel_requested(self->hooks.cancel) ||
           clock_monotonic_ms() >= self->budget.deadline_ms;
}

bool work_is_to_wait(const struct work *work)
{
    return work->request->review && transaction_has_work(work->transaction);
}

enum subtx_status work_attach(struct work *work, struct subtx_error *err)
{
    scope_note_doubts(work->transaction, &work->doubts);
    AUTO(buffer_release) struct buffer text = {0};
    AUTO_JSON cJSON *account = account_json(&work->account);
    json_print(&text, account);
    if (text.failed)
        return error_memory(err);
    return subtx_transaction_attach(work->transaction, buffer_text(&text), err);
}

enum subtx_status work_set_terms(struct work *work, struct subtx_error *err)
{
    if (!transaction_is_draft(work->transaction))
        return SUBTX_OK;
    struct request terms = *work->request;
    /* The draft has what came of the first two, and any of them may hold a secret. */
    terms.changes = NULL;
    terms.arguments = (struct list){0};
    terms.base_url = NULL;
    AUTO_JSON cJSON *json = request_json(&terms);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, json);
    if (text.failed)
        return error_memory(err);
    return transaction_set_terms(work->transaction, buffer_text(&text),
                                 terms.verify.count > 0 ? CHECK_REQUIRED : CHECK_OPTIONAL, err);
}

enum subtx_status work_adopt_terms(struct work *work, struct subtx_error *err)
{
    const char *settings = transaction_settings(work->transaction);
    struct request *stored = &work->stored;
    AUTO_JSON cJSON *json = NULL;
    TRY(json_parse(bytes_of(settings), &json, err));
    TRY(request_from_json(json, stored, err));
    const char *root = work->request->root;
    if (stored->folder && path_within(stored->folder, stored->root))
        stored->folder =
            arena_format(&stored->arena, "%s%s", root, stored->folder + strlen(stored->root));
    stored->root = root;
    stored->for_model = request_has_model(stored);
    stored->kind = REQUEST_BEGIN;
    stored->dry_run = stored->review = false;
    work->request = stored;
    return stored->arena.failed ? error_memory(err) : SUBTX_OK;
}
