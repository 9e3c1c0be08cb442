#include "engine/request/exec_in.h"

#include "engine/json/print.h"
#include "engine/request/review.h"
#include "engine/request/secrecy.h"
#include "engine/request/shell.h"
#include "journal/interface/project.h"
#include "journal/interface/transaction.h"
#include "journal/interface/waiting.h"

enum subtx_status exec_in_begin(struct work *work, const struct subtx_transaction_options *options,
                                struct subtx_error *err)
{
    uint64_t number = 0;
    TRY(review_find(work->journal, work->request->in, &number, err));
    return successor_begin(work->journal, number, options, "unchanged", &work->transaction, err);
}

static enum subtx_status take_fence(struct work *work, struct subtx_error *err)
{
    const struct request *caller = work->request;
    struct request *stored = &work->stored;
    TRY(work_adopt_terms(work, err));
    list_add_all(&stored->key_variables, &stored->arena, caller->key_variables);
    list_add_all(&stored->allow_hosts, &stored->arena, caller->allow_hosts);
    list_add_all(&stored->env, &stored->arena, caller->env);
    list_add_all(&stored->expose, &stored->arena, caller->expose);
    list_add_all(&stored->share, &stored->arena, caller->share);
    list_add_all(&stored->scratch, &stored->arena, caller->scratch);

    struct request *joined = &work->inherited;
    *joined = *caller;
    joined->for_model = stored->for_model;
    joined->allow_hosts = stored->allow_hosts;
    joined->net |= stored->net && !caller->has_host_flag;
    joined->key_variables = stored->key_variables;
    joined->env = stored->env;
    joined->expose = stored->expose;
    joined->share = stored->share;
    joined->scratch = stored->scratch;
    if (!joined->max_memory_bytes)
        joined->max_memory_bytes = stored->max_memory_bytes;
    if (!joined->max_processes)
        joined->max_processes = stored->max_processes;
    if (!joined->sandbox)
        joined->sandbox = stored->sandbox;
    joined->review = false;
    work->request = joined;
    return stored->arena.failed ? error_memory(err) : shell_check(joined, true, err);
}

enum subtx_status exec_in_adopt(struct work *work, struct subtx_error *err)
{
    struct subtx_transaction_options options = {0};
    AUTO(subtx_scope_free_pointer) struct subtx_scope *read_only = NULL;
    TRY(take_fence(work, err));
    secrecy_configure(work->request, &options);
    TRY(transaction_raise_guard(work->transaction, options.guard, err));
    if (!work->request->scope)
        TRY(subtx_scope_new(&read_only, err));
    TRY(successor_copy_work(work->transaction, err));
    return subtx_transaction_nest(work->transaction, read_only ? read_only : work->request->scope,
                                  err);
}

enum subtx_status exec_in_join(struct work *work, struct subtx_error *err)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *draft = NULL;
    AUTO(account_release) struct account earlier = {0};
    TRY(subtx_transaction_absorb(work->transaction, err));
    TRY(subtx_transaction_report(successor_predecessor(work->transaction), &draft, err));
    TRY(account_go_on_from(&earlier, draft->attachment, err));

    AUTO_JSON cJSON *account = account_json(&earlier);
    cJSON *verify = cJSON_GetObjectItem(account, "verify");
    if (verify && !json_member(verify, "stale"))
        json_add_bool(verify, "stale", true);
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, account);
    if (text.failed)
        return error_memory(err);
    TRY(work_attach(work, err));
    return successor_hand_back(work->transaction, buffer_text(&text), "joined", err);
}

void exec_in_tell_draft(const struct work *work, struct result *result)
{
    static const char *const own[] = {"error",     "reply",   "exit_code", "output",
                                      "discarded", "results", "sandbox"};
    const char *id = subtx_transaction_id(successor_predecessor(work->transaction));
    AUTO(subtx_report_free_pointer) struct subtx_report *draft = NULL;
    struct subtx_error err;
    result->exit_status = EXIT_DONE;
    if (subtx_history_find(work->journal, id, &draft, &err) != SUBTX_OK)
        return;
    cJSON *value = result_from_history(draft, subtx_journal_store(work->journal));
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        cJSON_DeleteItemFromObject(value, own[i]);
        json_add_copy(value, own[i], json_member(result->value, own[i]));
    }
    cJSON_Delete(result->value);
    result->value = value;
}
