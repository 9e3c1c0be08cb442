/*
 * value.h: building JSON values, which are cJSON trees. print.h turns them into text.
 *
 *     AUTO_JSON cJSON *result = cJSON_CreateObject();
 *     json_add_string(result, "id", id);
 *     cJSON *changes = json_add_array(result, "changes");
 *     json_add_path(json_add_object(changes, NULL), "path", path);
 *     TRY(json_check(result, err));
 *
 * `key` names the member of an object, and is copied; it is NULL for an item of an array.
 *
 * No call needs checking. A failed allocation marks `parent`, and a NULL `parent` is passed over,
 * so json_check or json_print notices it once, at the end.
 */
#ifndef ENGINE_JSON_VALUE_H
#define ENGINE_JSON_VALUE_H

#include "engine/json/json.h"

/* Both return the new, empty container, which `parent` owns. */
cJSON *json_add_object(cJSON *parent, const char *key);
cJSON *json_add_array(cJSON *parent, const char *key);

void json_add_null(cJSON *parent, const char *key);
void json_add_bool(cJSON *parent, const char *key, bool value);
/* Prints exactly. From 2^53 on, json_integer cannot read it back. */
void json_add_integer(cJSON *parent, const char *key, int64_t value);
/* Each invalid byte becomes U+FFFD. NULL gives null. */
void json_add_string(cJSON *parent, const char *key, const char *text);
/* The same for text that may hold NUL, which the tree keeps as JSON_NUL. */
void json_add_bytes(cJSON *parent, const char *key, struct bytes text);
/* The same, but a buffer that has failed counts as a failed allocation. */
void json_add_buffer(cJSON *parent, const char *key, const struct buffer *text);
void json_add_strings(cJSON *parent, const char *key, const struct list *strings);
/* A file name in the form of engine/text/name.h, so that no byte is lost. NULL gives null. */
void json_add_path(cJSON *parent, const char *key, const char *path);
void json_add_paths(cJSON *parent, const char *key, struct subtx_list paths);
/* "2026-01-31T12:00:00Z", or null for 0. */
void json_add_time(cJSON *parent, const char *key, int64_t wall_ms);

/* Takes `value` over, whatever happens. NULL counts as a failed allocation. */
void json_add(cJSON *parent, const char *key, cJSON *value);
/* A copy of `value`. NULL gives null. */
void json_add_copy(cJSON *parent, const char *key, const cJSON *value);
/* Copies of all the members of `object`, which may be NULL. */
void json_add_members(cJSON *parent, const cJSON *object);
/* Adds JSON that a record holds as text, as a tree that readers of the value can look into. */
void json_add_stored(cJSON *parent, const char *key, const char *json);
/* A constant or stored value that is one line of JSON already. It is printed unchecked. */
void json_add_printed(cJSON *parent, const char *key, struct bytes json);

/* Marks a container as incomplete, when memory ran out for something that was meant for it. */
void json_fail(cJSON *parent);
/* False if `value` is NULL, or memory ran out for any part of it. */
bool json_is_whole(const cJSON *value);
MUST_CHECK enum subtx_status json_check(const cJSON *value, struct subtx_error *err);

/* A list of strings as the public headers pass them. */
static inline struct subtx_list list_view(const struct list *strings)
{
    return (struct subtx_list){(const char *const *)strings->items, strings->count};
}

#endif
