/*
 * json.h: reading JSON. All input comes in through here, never through cJSON's own parser, which
 * would cut a string at \u0000, pass invalid UTF-8 and let the first of two equal keys win. So a
 * validator that is written by hand goes first; test_json.c shows what cJSON alone gets wrong.
 *
 *     AUTO_JSON cJSON *call = NULL;
 *     TRY(json_parse(text, &call, err));
 *     TRY(json_check_fields(call, (const char *const[]){"path", "limit", NULL}, err));
 *     const char *path = NULL;
 *     int64_t limit = 2000;
 *     TRY(json_get_string(call, "path", JSON_REQUIRED, &path, err));
 *     TRY(json_get_integer(call, "limit", JSON_OPTIONAL, 1, INT32_MAX, &limit, err));
 *
 * Walk arrays with cJSON_ArrayForEach: indexing is linear. For output see value.h.
 */
#ifndef ENGINE_JSON_JSON_H
#define ENGINE_JSON_JSON_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum {
    JSON_MAX_BYTES = 64 << 20,
    JSON_MAX_DEPTH = 64,
    /* A parsed value costs up to 150 bytes, however short its text. */
    JSON_MAX_VALUES = 1000000,
};

/* Below this, a double holds every integer. */
#define JSON_EXACT_LIMIT (INT64_C(1) << 53)
/* cJSON's strings end at a NUL, so a tree holds that character in its overlong form. */
#define JSON_NUL "\xc0\x80"

DEFINE_CLEANUP(cJSON, cJSON_Delete)
#define AUTO_JSON AUTO(cJSON_Delete_pointer)

/*
 * Accepts exactly one RFC 8259 value within the limits above, whose strings are valid Unicode
 * without NUL and whose objects repeat no key. Otherwise SUBTX_INVALID, code "invalid_json", with
 * the line, the column and the cause. `text` need not end in a NUL.
 */
MUST_CHECK enum subtx_status json_validate(struct bytes text, struct subtx_error *err);
MUST_CHECK enum subtx_status json_parse(struct bytes text, cJSON **value, struct subtx_error *err);
/* For what a person saved: UTF-8, or UTF-16 or UTF-32 with a byte-order mark. */
MUST_CHECK enum subtx_status json_parse_saved(struct bytes text, cJSON **value,
                                              struct subtx_error *err);
/* json_parse_saved on all that `fd` gives, or on a file. Errors start with `name` or `path`. */
MUST_CHECK enum subtx_status json_read(int fd, const char *name, cJSON **value,
                                       struct subtx_error *err);
MUST_CHECK enum subtx_status json_read_file(const char *path, cJSON **value,
                                            struct subtx_error *err);

/*
 * For one event of a stream, whose strings are pieces of a longer text and so may stop anywhere.
 * A string keeps invalid bytes, and holds NUL and half a surrogate pair in a form of our own;
 * repeated keys pass. Concatenate the pieces and give them to json_join_pieces, which appends the
 * real text. That may contain NUL, and is invalid UTF-8 if a half never met its other half.
 */
MUST_CHECK enum subtx_status json_parse_pieces(struct bytes text, cJSON **value,
                                               struct subtx_error *err);
void json_join_pieces(struct buffer *out, struct bytes pieces);

/* Lenient look-ups: NULL, or `fallback`, unless `object` is an object with such a member. */
const cJSON *json_member(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
int64_t json_integer(const cJSON *object, const char *key, int64_t fallback);
bool json_string_is(const cJSON *object, const char *key, const char *expected);
/* "a string", "an array" and so on, for messages. */
const char *json_type_name(const cJSON *value);

/*
 * Strict look-ups. Null counts as absent, and an absent optional member leaves the output as it
 * was, so set the default first. Results are borrowed from `object`. A failure is SUBTX_INVALID,
 * code "invalid_argument", and names the key.
 */
enum json_need {
    JSON_OPTIONAL,
    JSON_REQUIRED,
};

MUST_CHECK enum subtx_status json_get_string(const cJSON *object, const char *key,
                                             enum json_need need, const char **value,
                                             struct subtx_error *err);
/* Numbers beyond 2^53 are refused whatever `maximum` is, since their digits were lost. */
MUST_CHECK enum subtx_status json_get_integer(const cJSON *object, const char *key,
                                              enum json_need need, int64_t minimum, int64_t maximum,
                                              int64_t *value, struct subtx_error *err);
MUST_CHECK enum subtx_status json_get_bool(const cJSON *object, const char *key,
                                           enum json_need need, bool *value,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status json_get_array(const cJSON *object, const char *key,
                                            enum json_need need, const cJSON **value,
                                            struct subtx_error *err);
MUST_CHECK enum subtx_status json_get_object(const cJSON *object, const char *key,
                                             enum json_need need, const cJSON **value,
                                             struct subtx_error *err);
/* Appends copies, in `arena`, of an array of strings. */
MUST_CHECK enum subtx_status json_get_strings(const cJSON *object, const char *key,
                                              enum json_need need, struct arena *arena,
                                              struct list *strings, struct subtx_error *err);
/* Refuses what is not an object, or has a member that the NULL-terminated `known` lacks. */
MUST_CHECK enum subtx_status json_check_fields(const cJSON *object, const char *const *known,
                                               struct subtx_error *err);

#endif
