#include "engine/provider/protocol.h"

#include "engine/json/writer.h"

const struct vendor vendor_openai = {
    .default_url = "https://api.openai.com/v1",
    .domain = "api.openai.com",
    .url_variable = "OPENAI_BASE_URL",
    .key = {"OPENAI_API_KEY", "Authorization: Bearer "},
    .extras = {{"OPENAI_ORG_ID", "OpenAI-Organization: "},
               {"OPENAI_PROJECT_ID", "OpenAI-Project: "}},
};

const struct protocol *protocol_find(struct bytes name)
{
    static const struct protocol *const all[] = {&protocol_chat, &protocol_responses,
                                                 &protocol_anthropic, NULL};
    const struct protocol *const *found = all;
    while (*found && !bytes_equal(name, bytes_of((*found)->name)))
        found++;
    return *found;
}

void protocol_put_request(const struct protocol *protocol, const struct request_settings *settings,
                          const struct subtx_prompt *prompt, struct buffer *out)
{
    int64_t limit = settings->max_output_tokens ? settings->max_output_tokens
                                                : protocol->default_max_output_tokens;
    const char *field =
        settings->max_output_field ? settings->max_output_field : protocol->max_output_field;
    json_open_object(out, NULL);
    json_put_string(out, "model", settings->model);
    json_put_bool(out, "stream", true);
    if (limit > 0)
        json_put_integer(out, field, limit);
    protocol->put_request(out, settings, prompt);
    json_close_object(out);
}

void put_plain_message(struct buffer *out, const char *role, const char *text)
{
    json_open_object(out, NULL);
    json_put_string(out, "role", role);
    json_put_string(out, "content", text);
    json_close_object(out);
}

void put_tool_members(struct buffer *out, const struct subtx_tool *tool, const char *schema_key)
{
    json_put_string(out, "name", tool->name);
    json_put_string(out, "description", tool->description ? tool->description : "");
    json_put_raw(out, schema_key,
                 bytes_of(tool->schema ? tool->schema : "{\"type\":\"object\",\"properties\":{}}"));
}

void put_wrapped(struct buffer *out, const char *key, const char *member, const char *text)
{
    json_open_object(out, key);
    json_put_string(out, member, text);
    json_close_object(out);
}
