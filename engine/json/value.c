#include "engine/json/value.h"

#include "engine/text/name.h"
#include "journal/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* cJSON uses the low ten bits of `type`, and copies the others along. */
enum {
    INCOMPLETE = 1 << 16,
};

void json_fail(cJSON *parent)
{
    if (parent)
        parent->type |= INCOMPLETE;
}

bool json_is_whole(const cJSON *value)
{
    if (!value || (value->type & INCOMPLETE))
        return false;
    for (const cJSON *item = value->child; item; item = item->next)
        if (!json_is_whole(item))
            return false;
    return true;
}

enum subtx_status json_check(const cJSON *value, struct subtx_error *err)
{
    return json_is_whole(value) ? SUBTX_OK : error_memory(err);
}

static cJSON *attach(cJSON *parent, const char *key, cJSON *value)
{
    if (key ? cJSON_AddItemToObject(parent, key, value) : cJSON_AddItemToArray(parent, value))
        return value;
    cJSON_Delete(value);
    json_fail(parent);
    return NULL;
}

void json_add(cJSON *parent, const char *key, cJSON *value)
{
    attach(parent, key, value);
}

cJSON *json_add_object(cJSON *parent, const char *key)
{
    return attach(parent, key, cJSON_CreateObject());
}

cJSON *json_add_array(cJSON *parent, const char *key)
{
    return attach(parent, key, cJSON_CreateArray());
}

void json_add_null(cJSON *parent, const char *key)
{
    attach(parent, key, cJSON_CreateNull());
}

void json_add_bool(cJSON *parent, const char *key, bool value)
{
    attach(parent, key, cJSON_CreateBool(value));
}

void json_add_integer(cJSON *parent, const char *key, int64_t value)
{
    if (value > -JSON_EXACT_LIMIT && value < JSON_EXACT_LIMIT) {
        attach(parent, key, cJSON_CreateNumber((double)value));
        return;
    }
    char digits[sizeof "-9223372036854775808"];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    attach(parent, key, cJSON_CreateRaw(digits));
}

void json_add_bytes(cJSON *parent, const char *key, struct bytes text)
{
    AUTO(buffer_release) struct buffer clean = {0};
    for (const char *nul; text.size > 0 && (nul = memchr(text.data, '\0', text.size));) {
        size_t size = (size_t)(nul - text.data);
        utf8_append_clean(&clean, (struct bytes){text.data, size});
        buffer_append_text(&clean, JSON_NUL);
        text = (struct bytes){nul + 1, text.size - size - 1};
    }
    utf8_append_clean(&clean, text);
    attach(parent, key, clean.failed ? NULL : cJSON_CreateString(buffer_text(&clean)));
}

void json_add_buffer(cJSON *parent, const char *key, const struct buffer *text)
{
    if (text->failed)
        json_fail(parent);
    json_add_bytes(parent, key, buffer_bytes(text));
}

void json_add_string(cJSON *parent, const char *key, const char *text)
{
    if (text)
        json_add_bytes(parent, key, bytes_of(text));
    else
        json_add_null(parent, key);
}

void json_add_strings(cJSON *parent, const char *key, const struct list *strings)
{
    cJSON *array = json_add_array(parent, key);
    for (size_t i = 0; i < strings->count; i++)
        json_add_string(array, NULL, strings->items[i]);
}

void json_add_path(cJSON *parent, const char *key, const char *path)
{
    AUTO(arena_release) struct arena arena = {0};
    const char *shown = path ? name_show(&arena, path, NAME_IN_JSON) : NULL;
    if (path && !shown)
        json_fail(parent);
    json_add_string(parent, key, shown);
}

void json_add_paths(cJSON *parent, const char *key, struct subtx_list paths)
{
    cJSON *array = json_add_array(parent, key);
    for (size_t i = 0; i < paths.count; i++)
        json_add_path(array, NULL, paths.items[i]);
}

void json_add_time(cJSON *parent, const char *key, int64_t wall_ms)
{
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts;
    char text[64];
    bool known = wall_ms > 0 && gmtime_r(&seconds, &parts) &&
                 strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts) > 0;
    json_add_string(parent, key, known ? text : NULL);
}

void json_add_copy(cJSON *parent, const char *key, const cJSON *value)
{
    attach(parent, key, value ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
}

void json_add_members(cJSON *parent, const cJSON *object)
{
    if (!cJSON_IsObject(object))
        return;
    if (object->type & INCOMPLETE)
        json_fail(parent);
    for (const cJSON *member = object->child; member; member = member->next)
        json_add_copy(parent, member->string, member);
}

void json_add_printed(cJSON *parent, const char *key, struct bytes json)
{
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, json.data, json.size);
    attach(parent, key, text.failed ? NULL : cJSON_CreateRaw(buffer_text(&text)));
}

void json_add_stored(cJSON *parent, const char *key, const char *json)
{
    cJSON *value = NULL;
    struct subtx_error err;
    json_add(parent, key, json_parse(bytes_of(json), &value, &err) == SUBTX_OK ? value : NULL);
}
