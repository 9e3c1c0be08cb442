#include "engine/verbs/common/withheld.h"

#include "engine/confine/policy/environment.h"
#include "engine/request/overview.h"
#include "engine/runs/runs.h"
#include "engine/secrets/redactor.h"
#include "journal/interface/project.h"

#include <errno.h>
#include <string.h>

static bool hides_anything(const struct subtx_scope *scope)
{
    for (size_t i = 0; i < scope_rule_count(scope); i++)
        if (scope_rule_at(scope, i).rule == SUBTX_RULE_HIDE)
            return true;
    return false;
}

/* `work` is a result, or a run. `journal` may be NULL. */
static enum subtx_status was_fenced(const struct request *project, struct subtx_journal *journal,
                                    const cJSON *work, bool *fenced, struct subtx_error *err)
{
    *fenced = json_string(work, "prompt") != NULL; /* a child's run, even between transactions */
    const char *id = json_string(work, "transaction");
    if (!id)
        id = json_string(work, "id");
    if (*fenced || !journal || !id)
        return SUBTX_OK;
    enum subtx_guard level = SUBTX_GUARD_NONE;
    enum subtx_status status = history_guard(journal, id, &level, err);
    /* A person's command with the network on saw no secret file, but did see what we hide. */
    *fenced = level >= (hides_anything(project->ceiling) ? SUBTX_GUARD_MODEL : SUBTX_GUARD_SECRETS);
    return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
}

static bool holds_output(const char *key)
{
    return key && (strcmp(key, "output") == 0 || strcmp(key, "results") == 0 ||
                   strcmp(key, "message") == 0); /* a failed edit quotes the file */
}

enum view {
    VIEW_SHOWN,
    VIEW_UNFENCED, /* inside work that ran without the fence */
    VIEW_WITHHELD, /* inside its output */
};

static enum subtx_status filter(const struct request *project, struct subtx_journal *journal,
                                cJSON *value, enum view view, struct subtx_error *err)
{
    if (view == VIEW_UNFENCED && holds_output(value->string))
        view = VIEW_WITHHELD;
    if (view == VIEW_WITHHELD && cJSON_IsString(value) && *value->valuestring)
        return cJSON_SetValuestring(value, WITHHELD_NOTICE) ? SUBTX_OK : error_memory(err);
    /* A task's metadata is no work, whatever its keys are. */
    if (view == VIEW_SHOWN && value->string && strcmp(value->string, "metadata") == 0)
        return SUBTX_OK;
    if (view == VIEW_SHOWN &&
        (json_member(value, "outcome") || json_member(value, "transaction"))) {
        bool fenced = false;
        TRY(was_fenced(project, journal, value, &fenced, err));
        view = fenced ? VIEW_SHOWN : VIEW_UNFENCED;
    }
    for (cJSON *item = value->child; item; item = item->next)
        TRY(filter(project, journal, item, view, err));
    return SUBTX_OK;
}

enum subtx_status withhold_unfenced(const struct request *project, cJSON *document,
                                    struct subtx_error *err)
{
    TRY(json_check(document, err));
    /* What is printed already cannot be looked into. */
    if (cJSON_IsRaw(document))
        return error_set(err, SUBTX_LIMIT, "too_large", "the result is too large to show");
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    return filter(project, journal, document, VIEW_SHOWN, err);
}

enum subtx_status run_was_fenced(const struct request *project, const char *id, bool *fenced,
                                 struct subtx_error *err)
{
    AUTO(result_release) struct result run = {0};
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(runs_get(project, id, &run, err));
    TRY(overview_open_journal(project, &journal, err));
    return was_fenced(project, journal, run.value, fenced, err);
}

struct blanking_sink {
    const struct redactor *redactor;
    const struct sink *sink;
};

/* Each chunk is the whole patch of a file, so no value is divided between two. */
static int take_blanked(void *context, struct bytes chunk)
{
    const struct blanking_sink *blanking = context;
    AUTO(buffer_release) struct buffer text = {0};
    redactor_blank(blanking->redactor, chunk, &text);
    return text.failed ? -ENOMEM
                       : blanking->sink->take(blanking->sink->context, buffer_bytes(&text));
}

enum subtx_status patch_stream_for_model(const struct request *project,
                                         struct subtx_journal *journal, change_stream *stream,
                                         struct showing showing, const struct sink *sink,
                                         struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct exposure exposure;
    TRY(history_exposure(journal, showing.id, &arena, &exposure, err));

    /* Without the fence every secret file was exposed, as to `cp .env notes.txt`. */
    const char *everything = ".";
    struct subtx_list exposed =
        exposure.is_unguarded ? (struct subtx_list){&everything, 1} : list_view(&project->expose);
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(guard_open(journal, SUBTX_GUARD_MODEL, exposed, &guard, err));
    TRY(guard_trust(guard, project->ceiling, err));
    TRY(guard_look(guard, err));
    AUTO(redactor_release) struct redactor redactor = {0};
    redactor_learn(&redactor, guard);
    for (size_t i = 0; i < exposure.contents.count; i++)
        redactor_add_file(&redactor, *(const struct bytes *)exposure.contents.items[i]);
    environment_add_secrets(&project->env, &redactor);

    struct blanking_sink blanking = {&redactor, sink};
    showing.visible = project->ceiling;
    return stream(journal, &showing, &(struct sink){take_blanked, &blanking}, err);
}
