#include "engine/provider/protocol.h"

const struct vendor vendor_openai = {
    .default_url = "https://api.openai.com/v1",
    .domain = "api.openai.com",
    .url_variable = "OPENAI_BASE_URL",
    .key = {"OPENAI_API_KEY", "Authorization: Bearer "},
    .extras = {{"OPENAI_ORG_ID", "OpenAI-Organization: "},
               {"OPENAI_PROJECT_ID", "OpenAI-Project: "}},
};

void protocol_print_request(const struct protocol *protocol,
                            const struct request_settings *settings,
                            const struct subtx_prompt *prompt, struct buffer *out)
{
    int64_t limit = settings->max_output_tokens ? settings->max_output_tokens
                                                : protocol->default_max_output_tokens;
    const char *field =
        settings->max_output_field ? settings->max_output_field : protocol->max_output_field;
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "model", settings->model);
    json_add_bool(request, "stream", true);
    if (limit > 0)
        json_add_integer(request, field, limit);
    protocol->fill_request(request, settings, prompt);
    json_print(out, request);
}

cJSON *add_message(cJSON *array, const char *role)
{
    cJSON *message = json_add_object(array, NULL);
    json_add_string(message, "role", role);
    return message;
}

cJSON *add_typed(cJSON *array, const char *type)
{
    cJSON *item = json_add_object(array, NULL);
    json_add_string(item, "type", type);
    return item;
}

void add_tool_members(cJSON *object, const struct subtx_tool *tool, const char *schema_key)
{
    json_add_string(object, "name", tool->name);
    json_add_string(object, "description", tool->description ? tool->description : "");
    json_add_printed(
        object, schema_key,
        bytes_of(tool->schema ? tool->schema : "{\"type\":\"object\",\"properties\":{}}"));
}
