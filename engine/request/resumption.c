#include "engine/request/resumption.h"

#include "engine/agent/scope_json.h"
#include "engine/request/handover.h"
#include "journal/interface/project.h"

#include <string.h>

static const char *copy_of(struct request *request, const char *text)
{
    return text ? arena_text(&request->arena, text) : NULL;
}

static bool has_text(const struct list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

/* Puts those of `old` that `own` lacks before its own. */
static void join_lists(struct request *request, struct list *own, const struct list *old)
{
    struct list joined = {0};
    for (size_t i = 0; i < old->count; i++)
        if (!has_text(own, old->items[i]))
            list_add(&joined, &request->arena, copy_of(request, old->items[i]));
    for (size_t i = 0; i < own->count; i++)
        list_add(&joined, &request->arena, own->items[i]);
    *own = joined;
}

static void join_settings(struct request *request, const struct request *old)
{
    join_lists(request, &request->messages, &old->messages);
    struct list verify = {0};
    for (size_t i = 0; i < old->verify.count; i++)
        if (!request->no_verify || !has_text(&old->configured_verify, old->verify.items[i]))
            list_add(&verify, &request->arena, old->verify.items[i]);
    join_lists(request, &request->verify, &verify);
    if (!request->no_verify)
        join_lists(request, &request->configured_verify, &old->configured_verify);
    join_lists(request, &request->scratch, &old->scratch);
    join_lists(request, &request->key_variables, &old->key_variables);
    request->review |= old->review;
    if (old->folder && path_within(old->folder, request->root)) /* where verify runs */
        request->folder = copy_of(request, old->folder);
    if (!request->system)
        request->system = copy_of(request, old->system);
    if (!request->on_conflict && !old->live)
        request->on_conflict = copy_of(request, old->on_conflict);
    if (!request->sandbox)
        request->sandbox = copy_of(request, old->sandbox);
    if (!request->command_timeout_ms)
        request->command_timeout_ms = old->command_timeout_ms;
    if (!request->max_memory_bytes)
        request->max_memory_bytes = old->max_memory_bytes;
    if (!request->max_processes)
        request->max_processes = old->max_processes;
    if (request->for_model)
        return;
    join_lists(request, &request->env, &old->env);
    join_lists(request, &request->expose, &old->expose);
    join_lists(request, &request->share, &old->share);
    join_lists(request, &request->allow_hosts, &old->allow_hosts);
    request->net |= old->net && !request->has_host_flag;
    request->commands |= old->commands;
}

static enum subtx_status add_restrictions(struct subtx_scope *scope, const struct subtx_scope *from,
                                          struct subtx_error *err)
{
    for (size_t i = 0; i < scope_rule_count(from); i++) {
        struct scope_rule rule = scope_rule_at(from, i);
        if (rule.rule == SUBTX_RULE_PROTECT || rule.rule == SUBTX_RULE_HIDE)
            TRY(subtx_scope_add(scope, rule.rule, rule.pattern, err));
    }
    return SUBTX_OK;
}

static enum subtx_status add_all(struct subtx_scope *scope, const struct subtx_scope *from,
                                 struct subtx_error *err)
{
    for (size_t i = 0; i < scope_rule_count(from); i++)
        TRY(subtx_scope_add(scope, scope_rule_at(from, i).rule, scope_rule_at(from, i).pattern,
                            err));
    for (size_t i = 0; i < scope_move_count(from); i++)
        TRY(subtx_scope_add_move(scope, scope_move_at(from, i).source,
                                 scope_move_at(from, i).destination, err));
    return SUBTX_OK;
}

static enum subtx_status join_scopes(struct request *request, const struct former *former,
                                     struct subtx_error *err)
{
    bool widened = scope_grants_anything(request->scope);
    if (!former->scope && !widened)
        return error_set(err, SUBTX_INVALID, "no_scope",
                         "history has no scope for transaction %.100s; give one with %s",
                         request->target, request->for_model ? "`scope`" : "--scope");
    if (!request->scope)
        TRY(subtx_scope_new(&request->scope, err));
    TRY(add_all(request->scope, former->scope, err));
    for (size_t i = 0; i < former->hidden.count; i++)
        TRY(subtx_scope_add(request->scope, SUBTX_RULE_HIDE, former->hidden.items[i], err));
    /* A scope that a model wrote names no secret file for it, whoever resumes. */
    request->for_model |= former->scope_from_model;
    if (former->ceiling && !request->ceiling && !widened)
        return scope_copy(former->ceiling, &request->ceiling, err);
    return add_restrictions(request->scope, former->ceiling, err);
}

static enum subtx_status read_report(const struct work *work, struct subtx_report **report,
                                     struct subtx_error *err)
{
    return subtx_history_find(work->journal, work->former.id, report, err);
}

enum subtx_status resumption_join(struct work *work, struct subtx_error *err)
{
    struct request *request = &work->stored;
    struct former *former = &work->former;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    AUTO(request_release) struct request old = {0};
    TRY(former_read(work->journal, work->request->target, former, err));
    TRY(read_report(work, &report, err));
    if (*former->settings)
        TRY(request_from_terms(former->settings, work->request->root, &old, err));
    TRY(request_copy(work->request, request, err));

    /* Work that was no run has only its description, such as "exec make format". */
    request->instruction = old.instruction ? copy_of(request, old.instruction)
                                           : arena_format(&request->arena, "Finish this work: %s",
                                                          report->description);
    request->description = copy_of(request, report->description);
    request->review |= former->waits;
    join_settings(request, &old);
    TRY(join_scopes(request, former, err));
    request->live = false;
    if (request->arena.failed)
        return error_memory(err);
    work->request = request;
    return SUBTX_OK;
}

enum subtx_status resumption_hand_over(struct work *work, struct buffer *text,
                                       struct subtx_error *err)
{
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(read_report(work, &report, err));
    AUTO_JSON cJSON *result = result_from_history(report, "");
    TRY(json_check(result, err));
    /* Outside a model's fence, even an error may quote a secret file. */
    bool fenced = work->former.guard == SUBTX_GUARD_MODEL;
    const char *message = fenced ? json_string(json_member(result, "error"), "message") : NULL;
    const cJSON *verify = json_member(result, "verify");
    bool failed = json_integer(verify, "exit_code", 0) != 0;
    AUTO_FREE char *cause =
        work->former.waits
            ? text_format("it was finished, and has come back from review")
            : text_format("%s%s%s",
                          report->outcome == SUBTX_OUTCOME_COMMITTED ? "undone" : report->reason,
                          message ? ": " : "", message ? message : "");
    if (!cause)
        return error_memory(err);
    struct handover handover = {
        .instruction = work->request->instruction,
        .messages = work->request->messages,
        .reply = json_string(result, "reply"),
        .cause = cause,
        .verify_failure = !failed  ? NULL
                          : fenced ? "it failed, with this output:"
                                   : "it failed; its output is withheld",
        .output = failed && fenced ? json_string(verify, "output") : NULL,
    };
    return handover_write(&handover, work, text, err);
}
