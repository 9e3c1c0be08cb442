#include "engine/tools/arguments.h"

#include "engine/json/value.h"
#include "engine/text/codec.h"
#include "engine/text/name.h"
#include "journal/base/glob.h"

#include <string.h>

static enum subtx_status parse_text(const struct parameter *parameter, const cJSON *object,
                                    struct arena *arena, const char **value,
                                    struct subtx_error *err)
{
    const char *text = NULL;
    TRY(json_get_string(object, parameter->name, parameter->need, &text, err));
    if (!text)
        return SUBTX_OK;
    /* Some models fill every optional argument with "". */
    if (parameter->kind != PARAMETER_TEXT && !*text)
        return parameter->need == JSON_OPTIONAL
                   ? SUBTX_OK
                   : error_set(err, SUBTX_INVALID, "invalid_argument", "`%s` must not be empty",
                               parameter->name);
    *value = parameter->kind == PARAMETER_PATH ? name_parse(arena, text) : text;
    return *value ? SUBTX_OK : error_memory(err);
}

static enum subtx_status parse_hash(const struct parameter *parameter, const cJSON *object,
                                    struct hash *hash, struct subtx_error *err)
{
    const char *text = NULL;
    TRY(json_get_string(object, parameter->name, parameter->need, &text, err));
    if (!text)
        return SUBTX_OK;
    if (!hash_parse(text, hash))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "`%s` must be 64 hex digits, as `read` or `b2sum -l 256` gives, or absent",
                         parameter->name);
    /* Zero would mean that none was given. No file has this hash either. */
    if (!hash_is_set(hash))
        hash->bytes[0] = 1;
    return SUBTX_OK;
}

static enum subtx_status parse_boolean(const struct parameter *parameter, const cJSON *object,
                                       enum boolean *boolean, struct subtx_error *err)
{
    bool value = false;
    TRY(json_get_bool(object, parameter->name, parameter->need, &value, err));
    if (cJSON_IsBool(json_member(object, parameter->name)))
        *boolean = value ? BOOLEAN_TRUE : BOOLEAN_FALSE;
    return SUBTX_OK;
}

static enum subtx_status parse_one(const struct parameter *parameter, const cJSON *object,
                                   struct arena *arena, struct arguments *arguments,
                                   struct subtx_error *err)
{
    void *field = (char *)arguments + parameter->field;
    switch (parameter->kind) {
    case PARAMETER_HASH:
        return parse_hash(parameter, object, field, err);
    case PARAMETER_COUNT:
    case PARAMETER_AMOUNT:
        return json_get_integer(object, parameter->name, parameter->need,
                                parameter->kind == PARAMETER_COUNT, INT64_C(1) << 53, field, err);
    case PARAMETER_BOOLEAN:
        return parse_boolean(parameter, object, field, err);
    default:
        return parse_text(parameter, object, arena, field, err);
    }
}

static enum subtx_status parse_all(const char *tool, const struct parameter *parameters,
                                   const cJSON *object, struct arena *arena,
                                   struct arguments *arguments, struct subtx_error *err)
{
    if (!cJSON_IsObject(object))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the arguments must be an object, not %s", json_type_name(object));
    for (const cJSON *member = object->child; member; member = member->next) {
        const struct parameter *known = parameters;
        while (known->name && strcmp(known->name, member->string) != 0)
            known++;
        bool names_tool =
            strcmp(member->string, "tool") == 0 && json_string_is(object, "tool", tool);
        if (!known->name && !names_tool)
            return error_set(err, SUBTX_INVALID, "invalid_argument", "unknown argument `%.80s`",
                             member->string);
    }
    for (const struct parameter *parameter = parameters; parameter->name; parameter++)
        TRY(parse_one(parameter, object, arena, arguments, err));
    return SUBTX_OK;
}

/* Tries the arguments that are in a language of their own. */
static enum subtx_status check_meanings(const struct arguments *arguments, struct arena *arena,
                                        struct subtx_error *err)
{
    AUTO(codec_close) struct codec codec = {0};
    if (arguments->encoding)
        TRY(codec_open(&codec, (struct bytes){0}, arguments->encoding, err));
    struct glob glob = {0};
    return arguments->glob ? glob_compile(arena, arguments->glob, &glob, err) : SUBTX_OK;
}

enum subtx_status arguments_parse(const char *tool, const struct parameter *parameters,
                                  const cJSON *object, struct arena *arena,
                                  struct arguments *arguments, struct subtx_error *err)
{
    static const cJSON none = {.type = cJSON_Object};
    *arguments = (struct arguments){0};
    enum subtx_status status =
        parse_all(tool, parameters, object ? object : &none, arena, arguments, err);
    if (status == SUBTX_OK)
        return check_meanings(arguments, arena, err);
    if (status != SUBTX_INVALID)
        return status;

    AUTO(buffer_release) struct buffer names = {0};
    for (const struct parameter *parameter = parameters; parameter->name; parameter++)
        buffer_printf(&names, "%s%s%s", names.size ? ", " : "", parameter->name,
                      parameter->need == JSON_OPTIONAL ? " (optional)" : "");
    return error_set(err, SUBTX_INVALID, "invalid_argument", "%s; %s takes %s", err->message, tool,
                     buffer_text(&names));
}

static const char *schema_type(enum parameter_kind kind)
{
    if (kind == PARAMETER_COUNT || kind == PARAMETER_AMOUNT)
        return "integer";
    return kind == PARAMETER_BOOLEAN ? "boolean" : "string";
}

cJSON *arguments_schema(const struct parameter *parameters)
{
    cJSON *schema = cJSON_CreateObject();
    json_add_string(schema, "type", "object");
    cJSON *properties = json_add_object(schema, "properties");
    cJSON *required = json_add_array(schema, "required");
    json_add_bool(schema, "additionalProperties", false);
    for (const struct parameter *parameter = parameters; parameter->name; parameter++) {
        cJSON *property = json_add_object(properties, parameter->name);
        json_add_string(property, "type", schema_type(parameter->kind));
        if (parameter->kind == PARAMETER_COUNT)
            json_add_integer(property, "minimum", 1);
        json_add_string(property, "description", parameter->description);
        if (parameter->need == JSON_REQUIRED)
            json_add_string(required, NULL, parameter->name);
    }
    return schema;
}
