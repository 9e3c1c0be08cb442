/* fields.c: typed access to the members of a parsed object. */
#include "engine/json/json.h"

#include <inttypes.h>
#include <string.h>

#define refuse(err, ...) error_set(err, SUBTX_INVALID, "invalid_argument", __VA_ARGS__)

const cJSON *json_member(const cJSON *object, const char *key)
{
    if (!cJSON_IsObject(object))
        return NULL;
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_member(object, key));
}

bool json_string_is(const cJSON *object, const char *key, const char *expected)
{
    const char *text = json_string(object, key);
    return text && strcmp(text, expected) == 0;
}

static cJSON_bool is_integer(const cJSON *value)
{
    return value && cJSON_IsNumber(value) && value->valuedouble > -(double)JSON_EXACT_LIMIT &&
           value->valuedouble < (double)JSON_EXACT_LIMIT &&
           (double)(int64_t)value->valuedouble == value->valuedouble;
}

int64_t json_integer(const cJSON *object, const char *key, int64_t fallback)
{
    const cJSON *member = json_member(object, key);
    return is_integer(member) ? (int64_t)member->valuedouble : fallback;
}

const char *json_type_name(const cJSON *value)
{
    if (cJSON_IsString(value))
        return "a string";
    if (cJSON_IsNumber(value))
        return "a number";
    if (cJSON_IsBool(value))
        return "a boolean";
    if (cJSON_IsArray(value))
        return "an array";
    return cJSON_IsObject(value) ? "an object" : "null";
}

/* Leaves `*value` alone if the member is absent. */
static enum subtx_status get_typed(const cJSON *object, const char *key, enum json_need need,
                                   cJSON_bool (*has_type)(const cJSON *), const char *type,
                                   const cJSON **value, struct subtx_error *err)
{
    const cJSON *member = json_member(object, key);
    if (!member && need == JSON_REQUIRED)
        return refuse(err, "\"%s\" is missing; it must be %s", key, type);
    if (member && !has_type(member))
        return refuse(err, "\"%s\" must be %s, not %s", key, type, json_type_name(member));
    if (member)
        *value = member;
    return SUBTX_OK;
}

enum subtx_status json_get_string(const cJSON *object, const char *key, enum json_need need,
                                  const char **value, struct subtx_error *err)
{
    const cJSON *member = NULL;
    TRY(get_typed(object, key, need, cJSON_IsString, "a string", &member, err));
    if (member)
        *value = member->valuestring;
    return SUBTX_OK;
}

enum subtx_status json_get_integer(const cJSON *object, const char *key, enum json_need need,
                                   int64_t minimum, int64_t maximum, int64_t *value,
                                   struct subtx_error *err)
{
    const cJSON *member = NULL;
    TRY(get_typed(object, key, need, cJSON_IsNumber, "a whole number", &member, err));
    if (!member)
        return SUBTX_OK;
    if (!is_integer(member) || (int64_t)member->valuedouble < minimum ||
        (int64_t)member->valuedouble > maximum)
        return refuse(err, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key,
                      minimum, maximum);
    *value = (int64_t)member->valuedouble;
    return SUBTX_OK;
}

enum subtx_status json_get_bool(const cJSON *object, const char *key, enum json_need need,
                                bool *value, struct subtx_error *err)
{
    const cJSON *member = NULL;
    TRY(get_typed(object, key, need, cJSON_IsBool, "true or false", &member, err));
    if (member)
        *value = cJSON_IsTrue(member);
    return SUBTX_OK;
}

enum subtx_status json_get_array(const cJSON *object, const char *key, enum json_need need,
                                 const cJSON **value, struct subtx_error *err)
{
    return get_typed(object, key, need, cJSON_IsArray, "an array", value, err);
}

enum subtx_status json_get_object(const cJSON *object, const char *key, enum json_need need,
                                  const cJSON **value, struct subtx_error *err)
{
    return get_typed(object, key, need, cJSON_IsObject, "an object", value, err);
}

enum subtx_status json_get_strings(const cJSON *object, const char *key, enum json_need need,
                                   struct arena *arena, struct list *strings,
                                   struct subtx_error *err)
{
    const cJSON *array = NULL;
    TRY(get_typed(object, key, need, cJSON_IsArray, "an array of strings", &array, err));
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (!cJSON_IsString(item))
            return refuse(err, "\"%s\" must hold only strings, not %s", key, json_type_name(item));
        if (!list_add(strings, arena, arena_text(arena, item->valuestring)))
            return error_memory(err);
    }
    return SUBTX_OK;
}

static enum subtx_status refuse_field(const char *key, const char *const *known,
                                      struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer names = {0};
    for (size_t i = 0; known[i]; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", known[i]);
    return refuse(err, "unknown field \"%.100s\"; known fields: %s", key,
                  known[0] ? buffer_text(&names) : "none");
}

enum subtx_status json_check_fields(const cJSON *object, const char *const *known,
                                    struct subtx_error *err)
{
    if (!cJSON_IsObject(object))
        return refuse(err, "expected an object, not %s", json_type_name(object));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, object) {
        const char *const *name = known;
        while (*name && strcmp(*name, member->string) != 0)
            name++;
        if (!*name && !cJSON_IsNull(member))
            return refuse_field(member->string, known, err);
    }
    return SUBTX_OK;
}
