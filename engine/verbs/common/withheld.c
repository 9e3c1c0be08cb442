#include "engine/verbs/common/withheld.h"

#include "engine/confine/environment.h"
#include "engine/json/paths.h"
#include "engine/request/overview.h"
#include "engine/request/patch_document.h"
#include "engine/request/runner.h"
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

static enum subtx_status put_filtered(const struct request *project, struct subtx_journal *journal,
                                      struct buffer *out, const char *key, const cJSON *value,
                                      enum view view, struct subtx_error *err)
{
    if (view == VIEW_UNFENCED && holds_output(key))
        view = VIEW_WITHHELD;
    bool is_object = cJSON_IsObject(value);
    if (!is_object && !cJSON_IsArray(value)) {
        if (view == VIEW_WITHHELD && cJSON_IsString(value) && *value->valuestring)
            json_put_string(out, key, WITHHELD_NOTICE);
        else
            json_put_value(out, key, value);
        return SUBTX_OK;
    }
    if (view == VIEW_SHOWN &&
        (json_member(value, "outcome") || json_member(value, "transaction"))) {
        bool fenced = false;
        TRY(was_fenced(project, journal, value, &fenced, err));
        view = fenced ? VIEW_SHOWN : VIEW_UNFENCED;
    }
    (is_object ? json_open_object : json_open_array)(out, key);
    for (const cJSON *item = value->child; item; item = item->next)
        TRY(put_filtered(project, journal, out, is_object ? item->string : NULL, item, view, err));
    (is_object ? json_close_object : json_close_array)(out);
    return SUBTX_OK;
}

enum subtx_status withhold_unfenced(const struct request *project, struct buffer *document,
                                    struct subtx_error *err)
{
    if (document->size == 0)
        return SUBTX_OK;
    AUTO_JSON cJSON *parsed = NULL;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    AUTO(buffer_release) struct buffer filtered = {0};
    TRY(json_parse_pieces(buffer_bytes(document), &parsed, err));
    TRY(overview_open_journal(project, &journal, err));
    TRY(put_filtered(project, journal, &filtered, NULL, parsed, VIEW_SHOWN, err));
    if (filtered.failed)
        return error_memory(err);
    struct buffer whole = *document;
    *document = filtered;
    filtered = whole;
    return SUBTX_OK;
}

enum subtx_status run_was_fenced(const struct request *project, const char *id, bool *fenced,
                                 struct subtx_error *err)
{
    AUTO(result_release) struct result run = {0};
    AUTO_JSON cJSON *parsed = NULL;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(runs_get(project, id, &run, err));
    TRY(json_parse_pieces(buffer_bytes(&run.json), &parsed, err));
    TRY(overview_open_journal(project, &journal, err));
    return was_fenced(project, journal, parsed, fenced, err);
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

enum subtx_status patch_stream_for_model(const struct request *project, const char *id,
                                         const struct sink *sink, struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    enum subtx_guard level = SUBTX_GUARD_NONE;
    TRY(request_open_journal(project, SUBTX_JOURNAL_EXISTING, &journal, err));
    TRY(history_guard(journal, id, &level, err));

    /* Without the fence every secret file was exposed, as to `cp .env notes.txt`. */
    const char *everything = ".";
    struct subtx_list exposed = level != SUBTX_GUARD_NONE ? list_view(&project->expose)
                                                          : (struct subtx_list){&everything, 1};
    AUTO(guard_close_pointer) struct guard *guard = NULL;
    TRY(guard_open(journal, SUBTX_GUARD_MODEL, exposed, &guard, err));
    TRY(guard_trust(guard, project->ceiling, err));
    TRY(guard_look(guard, err));
    AUTO(redactor_release) struct redactor redactor = {0};
    redactor_learn(&redactor, guard);
    environment_add_secrets(&project->env, &redactor);

    struct blanking_sink blanking = {&redactor, sink};
    return patch_stream(project, id, project->ceiling, &(struct sink){take_blanked, &blanking},
                        err);
}
