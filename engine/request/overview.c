#include "engine/request/overview.h"

#include "engine/json/paths.h"
#include "engine/request/cure.h"
#include "engine/request/runner.h"
#include "journal/interface/project.h"
#include "recover/recovery.h"

#include <string.h>

enum subtx_status overview_open_journal(const struct request *project,
                                        struct subtx_journal **journal, struct subtx_error *err)
{
    enum subtx_status status = request_open_journal(project, SUBTX_JOURNAL_EXISTING, journal, err);
    if (status != SUBTX_NOT_FOUND || strcmp(err->code, "no_store") != 0)
        return status;
    *journal = NULL;
    return SUBTX_OK;
}

static void put_identity(struct buffer *out, const struct subtx_report *report)
{
    json_put_string(out, "id", report->id);
    json_put_string(out, "outcome", outcome_name(report->outcome));
    json_put_string(out, "description", report->description);
    json_put_time(out, "started_at", report->started_ms);
}

/* Status */

static const char *state_name(const struct active_transaction *active)
{
    if (active->report->outcome == SUBTX_OUTCOME_UNRECOVERED)
        return "unrecovered";
    return active->alive ? "running" : "crashed";
}

static void put_active(const struct project_status *project, struct result *result)
{
    struct buffer *out = &result->json;
    for (size_t i = 0; i < project->active.count; i++) {
        const struct active_transaction *active = project->active.items[i];
        /* An unrecovered transaction is alive while a `recover` is asking about it. */
        bool needs_recovery =
            !active->alive || active->report->outcome == SUBTX_OUTCOME_UNRECOVERED;
        json_open_object(out, NULL);
        put_identity(out, active->report);
        json_put_string(out, "state", state_name(active));
        json_put_bool(out, "needs_recovery", needs_recovery);
        json_put_path(out, "root", project->root);
        json_put_path(out, "path", project->store);
        json_put_targets(out, active->report);
        json_put_paths(out, "notes", active->report->notes);
        json_close_object(out);
        if (needs_recovery)
            result->exit_status = EXIT_UNRECOVERED;
    }
}

static void put_problem(const struct project_status *project, struct result *result)
{
    if (!project->problem)
        return;
    json_open_object(&result->json, NULL);
    json_put_path(&result->json, "root", project->root);
    json_put_path(&result->json, "path", project->store);
    json_put_string(&result->json, "message", error_with_cure(project->problem).message);
    json_close_object(&result->json);
    result->exit_status = EXIT_UNRECOVERED;
}

static enum subtx_status survey_one(const struct request *project, struct arena *arena,
                                    struct list *projects, struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    if (!journal)
        return SUBTX_OK;
    struct project_status *status = arena_alloc(arena, sizeof *status);
    if (!list_add(projects, arena, status))
        return error_memory(err);
    status->root = project->root;
    status->store = arena_text(arena, subtx_journal_store(journal));
    return journal_active(journal, arena, &status->active, err);
}

enum subtx_status overview_status(const struct request *project, struct result *result,
                                  struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list projects = {0};
    TRY(project ? survey_one(project, &arena, &projects, err)
                : journal_survey(NULL, &arena, &projects, err));

    struct buffer *out = &result->json;
    json_open_object(out, NULL);
    json_open_array(out, "transactions");
    for (size_t i = 0; i < projects.count; i++)
        put_active(projects.items[i], result);
    json_close_array(out);
    json_open_array(out, "problems");
    for (size_t i = 0; i < projects.count; i++)
        put_problem(projects.items[i], result);
    json_close_array(out);
    json_put_bool(out, "needs_recovery", result->exit_status == EXIT_UNRECOVERED);
    json_close_object(out);
    return out->failed || arena.failed ? error_memory(err) : SUBTX_OK;
}

/* The log */

struct log {
    struct buffer *out;
    const char *store;
    uint64_t wanted;
};

static bool put_entry(void *context, const struct subtx_report *report)
{
    struct log *log = context;
    result_put_json(log->out, NULL, report, log->store);
    return --log->wanted > 0 && !log->out->failed;
}

enum subtx_status overview_log(const struct request *project, uint64_t limit, struct result *result,
                               struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    json_open_array(&result->json, NULL);
    if (journal) {
        struct log log = {&result->json, subtx_journal_store(journal), limit ? limit : UINT64_MAX};
        TRY(subtx_history_list(journal, put_entry, &log, err));
    }
    json_close_array(&result->json);
    return result->json.failed ? error_memory(err) : SUBTX_OK;
}

/* Recovery */

enum subtx_choice choice_named(const char *name)
{
    static const char *const names[] = {"defer", "keep", "restore", "merge"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum subtx_choice)i;
    return SUBTX_CHOICE_DEFER;
}

static void put_dead(struct buffer *out, const char *key, struct subtx_reports reports,
                     const char *store)
{
    json_open_array(out, key);
    for (size_t i = 0; i < reports.count; i++) {
        const struct subtx_report *report = reports.items[i];
        json_open_object(out, NULL);
        put_identity(out, report);
        json_put_string(out, "reason", report->reason);
        json_put_time(out, "ended_at", report->ended_ms);
        json_put_path(out, "path", store);
        json_put_paths(out, "notes", report->notes);
        json_put_held_moves(out, "moves", report->held_moves);
        json_put_targets(out, report);
        json_close_object(out);
    }
    json_close_array(out);
}

void recovery_put_json(struct buffer *out, const struct subtx_recovery *recovery, const char *store)
{
    json_open_object(out, NULL);
    json_put_paths(out, "restored", recovery->restored);
    json_put_paths(out, "kept", recovery->kept);
    json_put_paths(out, "merged", recovery->merged);
    json_put_paths(out, "unrecovered", recovery->unrecovered);
    put_dead(out, "retained", recovery->retained, store);
    json_open_array(out, "left_alone");
    for (size_t i = 0; i < recovery->left_alone.count; i++) {
        json_open_object(out, NULL);
        put_identity(out, recovery->left_alone.items[i]);
        json_put_path(out, "path", store);
        json_put_string(out, "reason", "its owner is still running");
        json_close_object(out);
    }
    json_close_array(out);
    put_dead(out, "finished", recovery->finished, store);
    json_close_object(out);
}

enum subtx_status overview_recover(const struct request *project,
                                   const struct subtx_recover_options *options,
                                   struct result *result, struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    if (!journal && options && options->keep_id)
        return error_set(err, SUBTX_NOT_FOUND, "unknown_transaction",
                         "there is no transaction %s: subtx has no history for %s",
                         options->keep_id, project->root);
    if (!journal) {
        recovery_put_json(&result->json, &(struct subtx_recovery){0}, NULL);
        return SUBTX_OK;
    }
    AUTO(subtx_recovery_free_pointer) struct subtx_recovery *recovery = NULL;
    TRY(subtx_recover(journal, options, &recovery, err));
    recovery_put_json(&result->json, recovery, subtx_journal_store(journal));
    if (recovery->retained.count > 0)
        result->exit_status = EXIT_UNRECOVERED;
    return SUBTX_OK;
}
