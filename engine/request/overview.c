#include "engine/request/overview.h"

#include "engine/hooks/missed.h"
#include "engine/hooks/recorder.h"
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

enum subtx_status overview_open_history(const struct request *project,
                                        struct subtx_journal **journal, struct subtx_error *err)
{
    TRY(overview_open_journal(project, journal, err));
    /* What is recorded already can be read even from a store that is busy or full. */
    struct subtx_error ignored;
    if (!*journal && missed_any(project->root))
        TRY(request_open_journal(project, 0, journal, err));
    if (*journal)
        (void)recorder_catch_up(*journal, &ignored);
    return SUBTX_OK;
}

/* Adds an object to `array`, and returns it. */
static cJSON *add_transaction(cJSON *array, const struct subtx_report *report)
{
    cJSON *object = json_add_object(array, NULL);
    json_add_string(object, "id", report->id);
    json_add_string(object, "outcome", outcome_name(report->outcome));
    json_add_string(object, "description", report->description);
    json_add_time(object, "started_at", report->started_ms);
    return object;
}

/* Status */

static const char *state_name(const struct active_transaction *active)
{
    if (active->waits)
        return "waiting";
    if (active->report->outcome == SUBTX_OUTCOME_UNRECOVERED)
        return "unrecovered";
    return active->alive ? "running" : "crashed";
}

/* Returns whether anything needs recovery. */
static bool add_project(const struct project_status *project, cJSON *transactions, cJSON *problems)
{
    bool any = project->problem != NULL;
    for (size_t i = 0; i < project->active.count; i++) {
        const struct active_transaction *active = project->active.items[i];
        /* An unrecovered transaction is alive while a `recover` is asking about it. */
        bool needs_recovery = (!active->alive && !active->waits) ||
                              active->report->outcome == SUBTX_OUTCOME_UNRECOVERED;
        cJSON *object = add_transaction(transactions, active->report);
        json_add_string(object, "state", state_name(active));
        json_add_bool(object, "needs_recovery", needs_recovery);
        json_add_path(object, "root", project->root);
        json_add_path(object, "path", project->store);
        json_add_targets(object, active->report);
        json_add_paths(object, "notes", active->report->notes);
        any |= needs_recovery;
    }
    if (project->problem) {
        cJSON *object = json_add_object(problems, NULL);
        json_add_path(object, "root", project->root);
        json_add_path(object, "path", project->store);
        json_add_string(object, "message", error_with_cure(project->problem).message);
    }
    return any;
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

    result->value = cJSON_CreateObject();
    cJSON *transactions = json_add_array(result->value, "transactions");
    cJSON *problems = json_add_array(result->value, "problems");
    for (size_t i = 0; i < projects.count; i++)
        if (add_project(projects.items[i], transactions, problems))
            result->exit_status = EXIT_UNRECOVERED;
    json_add_bool(result->value, "needs_recovery", result->exit_status == EXIT_UNRECOVERED);
    return arena.failed ? error_memory(err) : json_check(result->value, err);
}

/* Recovery */

static void add_dead(cJSON *array, struct subtx_reports reports, const char *store)
{
    for (size_t i = 0; i < reports.count; i++) {
        const struct subtx_report *report = reports.items[i];
        cJSON *object = add_transaction(array, report);
        json_add_string(object, "reason", report->reason);
        json_add_time(object, "ended_at", report->ended_ms);
        json_add_path(object, "path", store);
        json_add_paths(object, "notes", report->notes);
        json_add_held_moves(object, "moves", report->held_moves);
        json_add_targets(object, report);
    }
}

cJSON *recovery_json(const struct subtx_recovery *recovery, const char *store)
{
    cJSON *document = cJSON_CreateObject();
    json_add_paths(document, "restored", recovery->restored);
    json_add_paths(document, "kept", recovery->kept);
    json_add_paths(document, "merged", recovery->merged);
    json_add_paths(document, "unrecovered", recovery->unrecovered);
    add_dead(json_add_array(document, "retained"), recovery->retained, store);
    cJSON *left_alone = json_add_array(document, "left_alone");
    for (size_t i = 0; i < recovery->left_alone.count; i++) {
        cJSON *object = add_transaction(left_alone, recovery->left_alone.items[i]);
        json_add_path(object, "path", store);
        json_add_string(object, "reason", "its owner is still running");
    }
    add_dead(json_add_array(document, "finished"), recovery->finished, store);
    return document;
}
