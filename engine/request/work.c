#include "engine/request/work.h"

#include "engine/json/print.h"
#include "engine/request/scope_advice.h"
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
    redactor_release(&work->redactor);
    request_release(&work->stored);
    former_release(&work->former);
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
    struct request terms = *work->request;
    /* The draft has what came of the first two, and any of them may hold a secret. */
    terms.changes = NULL;
    terms.arguments = (struct list){0};
    terms.base_url = NULL;
    terms.description = NULL;
    AUTO(buffer_release) struct buffer instruction = {0};
    request_add_secrets(&terms, &work->redactor);
    if (terms.instruction) {
        redactor_blank(&work->redactor, bytes_of(terms.instruction), &instruction);
        terms.instruction = buffer_text(&instruction);
    }
    AUTO_JSON cJSON *json = request_json(&terms);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, json);
    if (text.failed || instruction.failed)
        return error_memory(err);
    bool required = terms.verify.count > 0 && transaction_is_draft(work->transaction);
    TRY(transaction_set_terms(work->transaction, buffer_text(&text),
                              required ? CHECK_REQUIRED : CHECK_OPTIONAL, err));
    /* Otherwise work that is killed early would be resumed without its task or its verify. */
    if ((terms.kind == REQUEST_RUN || terms.verify.count > 0) &&
        !transaction_failure(work->transaction))
        transaction_checkpoint_terms(work->transaction);
    return SUBTX_OK;
}

enum subtx_status work_adopt_terms(struct work *work, struct subtx_error *err)
{
    const char *settings = transaction_settings(work->transaction);
    struct request *stored = &work->stored;
    TRY(request_from_terms(settings, work->request->root, stored, err));
    stored->for_model = request_has_model(stored);
    stored->kind = REQUEST_BEGIN;
    stored->dry_run = stored->review = false;
    work->request = stored;
    return SUBTX_OK;
}
