#include "engine/request/config.h"

#include "engine/request/projects.h"
#include "engine/text/suggest.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

void config_release(struct config *config)
{
    free(config->path);
    cJSON_Delete(config->file);
    cJSON_Delete(config->json);
    *config = (struct config){0};
}

enum subtx_status config_blame(const struct config *config, enum subtx_status status,
                               struct subtx_error *err)
{
    if (status != SUBTX_INVALID)
        return status;
    return error_path(err, SUBTX_INVALID, "bad_config", config->path, "%s: %s", config->path,
                      err->message);
}

static enum subtx_status blame_entry(const cJSON *entry, enum subtx_status status,
                                     struct subtx_error *err)
{
    if (status != SUBTX_INVALID)
        return status;
    return error_set(err, SUBTX_INVALID, "bad_config", "project `%.300s`: %s", entry->string,
                     err->message);
}

/* Checking */

enum level {
    LEVEL_FILE,
    LEVEL_PROJECT,
};

static enum subtx_status refuse_key(const char *key, const struct list *known,
                                    struct subtx_error *err)
{
    struct suggestion suggestion = {.typed = bytes_of(key)};
    AUTO(buffer_release) struct buffer names = {0};
    for (size_t i = 0; i < known->count; i++) {
        suggestion_offer(&suggestion, known->items[i]);
        buffer_printf(&names, "%s%s", i > 0 ? ", " : "", (const char *)known->items[i]);
    }
    if (suggestion.best)
        return error_set(err, SUBTX_INVALID, "bad_config",
                         "`%.80s` is not a setting; did you mean `%s`? The settings are %s", key,
                         suggestion.best, buffer_text(&names));
    return error_set(err, SUBTX_INVALID, "bad_config",
                     "`%.80s` is not a setting; the settings are %s", key, buffer_text(&names));
}

static enum subtx_status check_key(const cJSON *json, const char *key, enum level level,
                                   struct subtx_error *err)
{
    static const char *const sections[] = {"history", "channels", "projects"};
    AUTO(arena_release) struct arena arena = {0};
    struct list known = {0};
    for (const struct flag_group *const *group = request_flag_groups; *group; group++) {
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            bool is_known = flag->configurable || (flag->per_project && level == LEVEL_PROJECT);
            bool is_it = strcmp(flag_key(flag).text, key) == 0;
            if (is_it && is_known)
                return SUBTX_OK;
            if (is_it && flag->per_project)
                return error_set(err, SUBTX_INVALID, "bad_config",
                                 "`%s` is set for each project, as in "
                                 "\"projects\": {\"~/app\": {\"%s\": ...}}",
                                 key, key);
            if (is_known)
                list_add(&known, &arena, arena_text(&arena, flag_key(flag).text));
        }
    }
    if (strcmp(key, "record") == 0)
        return json_get_bool(json, key, JSON_OPTIONAL, &(bool){false}, err);
    list_add(&known, &arena, "record");
    for (size_t i = 0; i < COUNT_OF(sections) - (level == LEVEL_PROJECT); i++) {
        if (strcmp(key, sections[i]) == 0)
            return json_get_object(json, key, JSON_OPTIONAL, &(const cJSON *){NULL}, err);
        list_add(&known, &arena, sections[i]);
    }
    return arena.failed ? error_memory(err) : refuse_key(key, &known, err);
}

static enum subtx_status check_keys(const cJSON *json, enum level level, struct subtx_error *err)
{
    if (!cJSON_IsObject(json))
        return error_set(err, SUBTX_INVALID, "bad_config", "it must hold a JSON object, not %s",
                         json_type_name(json));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, json)
        TRY(check_key(json, member->string, level, err));
    return SUBTX_OK;
}

/* A project's entry over the top level */

static bool is_anthropic(const char *model)
{
    return model && text_starts_with(model, "anthropic/");
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* As drop_misplaced(), for a model or a server that the entry chose. */
static void drop_replaced(const cJSON *entry, cJSON *settings)
{
    const char *model = json_string(settings, "model");
    const char *url = json_string(settings, "base_url");
    const char *own_model = json_string(entry, "model");
    const char *own_url = json_string(entry, "base_url");
    bool other_model = model && own_model && !is_same(model, own_model);
    bool other_vendor = other_model && is_anthropic(model) != is_anthropic(own_model);
    if (other_vendor || (own_url && (model || url) && !is_same(url, own_url)))
        cJSON_DeleteItemFromObjectCaseSensitive(settings, "key_env");
    if (other_vendor)
        cJSON_DeleteItemFromObjectCaseSensitive(settings, "base_url");
    static const char *const of_model[] = {"effort", "max_output_tokens", "max_output_field"};
    for (size_t i = 0; other_model && i < COUNT_OF(of_model); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(settings, of_model[i]);
}

static void replace_member(cJSON *object, const cJSON *member)
{
    if (cJSON_IsNull(member))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(object, member->string);
    json_add_copy(object, member->string, member);
}

/* A section keeps the members that the entry's lacks. */
static void lay_over(const cJSON *entry, cJSON *settings)
{
    drop_replaced(entry, settings);
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, entry) {
        cJSON *section = cJSON_GetObjectItemCaseSensitive(settings, member->string);
        if (!cJSON_IsObject(section) || !cJSON_IsObject(member)) {
            replace_member(settings, member);
            continue;
        }
        for (const cJSON *inner = member->child; inner; inner = inner->next)
            replace_member(section, inner);
    }
}

static enum subtx_status take_settings(struct config *config, const char *root,
                                       struct subtx_error *err)
{
    TRY(check_keys(config->file, LEVEL_FILE, err));
    const cJSON *projects = json_member(config->file, "projects");
    TRY(projects_find(projects, root, &config->entry, err));
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, projects)
        TRY(blame_entry(entry, check_keys(entry, LEVEL_PROJECT, err), err));
    config->json = cJSON_Duplicate(config->file, true);
    lay_over(config->entry, config->json);
    return json_check(config->json, err);
}

enum subtx_status config_load(const char *root, struct config *config, struct subtx_error *err)
{
    /* A relative folder would be looked up in the project. */
    const char *folder = os_variable("XDG_CONFIG_HOME");
    const char *home = os_variable("HOME");
    if (folder && folder[0] == '/')
        config->path = text_format("%s/subtx/config.json", folder);
    else if (home && home[0] == '/')
        config->path = text_format("%s/.config/subtx/config.json", home);
    else
        return SUBTX_OK;
    if (!config->path)
        return error_memory(err);
    /* Under another user's HOME, as after setpriv or su, the folder may not even be searchable. */
    if (access(config->path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return SUBTX_OK;
    TRY(json_read_file(config->path, &config->file, err));
    return config_blame(config, take_settings(config, root, err), err);
}

const cJSON *config_section(const struct config *config, const char *name)
{
    const cJSON *section = json_member(config->json, name);
    return cJSON_IsObject(section) ? section : NULL;
}

/* Filling a request */

/*
 * The file's settings for its model and its server are not for another that a flag or a variable
 * chose. `given` is the request as it was before the file was read.
 */
static void drop_misplaced(const struct config *config, const struct request *given,
                           struct request *request)
{
    const char *model = json_string(config->json, "model");
    const char *url = json_string(config->json, "base_url");
    if (model && !is_same(model, request->model)) {
        request->effort = given->effort;
        request->max_output_tokens = given->max_output_tokens;
        request->max_output_field = given->max_output_field;
    }

    bool other_vendor = model && is_anthropic(model) != is_anthropic(request->model);
    const char *variable_url =
        os_variable(is_anthropic(request->model) ? "ANTHROPIC_BASE_URL" : "OPENAI_BASE_URL");
    if (other_vendor || variable_url)
        request->base_url = given->base_url;

    const char *meant = url ? url : variable_url;
    const char *used = request->base_url ? request->base_url : variable_url;
    if (other_vendor || ((model || url) && !is_same(meant, used)))
        request->key_env = given->key_env;
}

static void note_key_variable(const char *name, struct request *request)
{
    if (name)
        list_add(&request->key_variables, &request->arena, arena_text(&request->arena, name));
}

/* Commands get none of them, not even another project's. */
static enum subtx_status note_key_variables(const struct config *config, struct request *request,
                                            struct subtx_error *err)
{
    note_key_variable(request->key_env, request);
    note_key_variable(json_string(config->file, "key_env"), request);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(config->file, "projects"))
        note_key_variable(json_string(entry, "key_env"), request);
    return request->arena.failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status fill_history(const cJSON *settings, struct request *request,
                                      struct subtx_error *err)
{
    const cJSON *history = json_member(settings, "history");
    if (!cJSON_IsObject(history))
        return SUBTX_OK;
    TRY(json_check_fields(history, (const char *const[]){"days", "bytes", NULL}, err));
    int64_t days = 0;
    int64_t bytes = 0;
    TRY(json_get_integer(history, "days", JSON_OPTIONAL, 1, INT32_MAX, &days, err));
    TRY(json_get_integer(history, "bytes", JSON_OPTIONAL, 1, (int64_t)1 << 52, &bytes, err));
    request->history_days = (uint64_t)days;
    request->history_bytes = (uint64_t)bytes;
    return SUBTX_OK;
}

static enum subtx_status fill_settings(const cJSON *settings, struct request *request,
                                       struct subtx_error *err)
{
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        for (const struct flag *flag = (*group)->flags; flag->name; flag++)
            if (flag->configurable && !flag_is_set(flag, request))
                TRY(flag_read_json(flag, settings, &request->arena, request, err));
    return fill_history(settings, request, err);
}

static enum subtx_status fill_from_entry(const cJSON *entry, struct request *request,
                                         struct subtx_error *err)
{
    /* Tried apart from the top level's, so that a wrong value is named with its project. */
    AUTO(request_release) struct request trial = {0};
    TRY(fill_settings(entry, &trial, err));
    return projects_fill_request(entry, request, err);
}

static enum subtx_status fill_from_file(const struct config *config, struct request *request,
                                        struct subtx_error *err)
{
    const struct request given = *request;
    if (config->entry)
        TRY(blame_entry(config->entry, fill_from_entry(config->entry, request, err), err));
    TRY(fill_settings(config->json, request, err));
    drop_misplaced(config, &given, request);
    if (!given.live)
        request_prefer_draft(request);
    return note_key_variables(config, request, err);
}

enum subtx_status config_fill_request(const struct config *config, struct request *request,
                                      struct subtx_error *err)
{
    request->has_host_flag = request->allow_hosts.count > 0;
    if (request->net && request->has_host_flag)
        return error_set(err, SUBTX_INVALID, "usage",
                         "--net gives the whole network, so --allow-host would limit nothing; give "
                         "only one of them");
    if (!request->model)
        request->model = os_variable("SUBTX_MODEL");
    return config_blame(config, fill_from_file(config, request, err), err);
}
