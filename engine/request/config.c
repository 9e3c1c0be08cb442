#include "engine/request/config.h"

#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

void config_release(struct config *config)
{
    free(config->path);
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

/* Appends the keys that take a plain value, and returns whether `key` is one of them. */
static bool list_settings(const char *key, struct buffer *names)
{
    bool found = false;
    for (const struct flag_group *const *group = request_flag_groups; *group; group++) {
        for (const struct flag *flag = (*group)->flags; flag->name; flag++) {
            if (!flag->configurable)
                continue;
            found |= strcmp(flag_key(flag).text, key) == 0;
            buffer_printf(names, "%s, ", flag_key(flag).text);
        }
    }
    return found;
}

static enum subtx_status check_key(const cJSON *json, const char *key, struct subtx_error *err)
{
    const cJSON *section = NULL;
    if (strcmp(key, "history") == 0 || strcmp(key, "channels") == 0)
        return json_get_object(json, key, JSON_OPTIONAL, &section, err);
    AUTO(buffer_release) struct buffer names = {0};
    if (list_settings(key, &names))
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "bad_config",
                     "`%.80s` is not a setting; the settings are %shistory and channels", key,
                     buffer_text(&names));
}

static enum subtx_status check_keys(const cJSON *json, struct subtx_error *err)
{
    if (!cJSON_IsObject(json))
        return error_set(err, SUBTX_INVALID, "bad_config", "it must hold a JSON object, not %s",
                         json_type_name(json));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, json)
        TRY(check_key(json, member->string, err));
    return SUBTX_OK;
}

enum subtx_status config_load(struct config *config, struct subtx_error *err)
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
    TRY(json_read_file(config->path, &config->json, err));
    return config_blame(config, check_keys(config->json, err), err);
}

const cJSON *config_section(const struct config *config, const char *name)
{
    const cJSON *section = json_member(config->json, name);
    return cJSON_IsObject(section) ? section : NULL;
}

static bool is_anthropic(const char *model)
{
    return model && text_starts_with(model, "anthropic/");
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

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

static enum subtx_status note_key_variables(const struct config *config, struct request *request,
                                            struct subtx_error *err)
{
    const char *names[] = {request->key_env, json_string(config->json, "key_env")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && !list_add(&request->key_variables, &request->arena,
                                  arena_text(&request->arena, names[i])))
            return error_memory(err);
    return SUBTX_OK;
}

static enum subtx_status fill_history(const struct config *config, struct request *request,
                                      struct subtx_error *err)
{
    const cJSON *history = config_section(config, "history");
    if (!history)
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

static enum subtx_status fill_from_file(const struct config *config, struct request *request,
                                        struct subtx_error *err)
{
    const struct request given = *request;
    for (const struct flag_group *const *group = request_flag_groups; *group; group++)
        for (const struct flag *flag = (*group)->flags; flag->name; flag++)
            if (flag->configurable && !flag_is_set(flag, request))
                TRY(flag_read_json(flag, config->json, &request->arena, request, err));
    drop_misplaced(config, &given, request);
    if (!given.live)
        request_prefer_draft(request);
    TRY(note_key_variables(config, request, err));
    return fill_history(config, request, err);
}

enum subtx_status config_fill_request(const struct config *config, struct request *request,
                                      struct subtx_error *err)
{
    if (!request->model)
        request->model = os_variable("SUBTX_MODEL");
    return config_blame(config, fill_from_file(config, request, err), err);
}
