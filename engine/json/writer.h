/*
 * writer.h: appending compact JSON to a buffer.
 *
 *     AUTO(buffer_release) struct buffer out = {0};
 *     json_open_object(&out, NULL);
 *     json_put_string(&out, "id", id);
 *     json_put_strings(&out, "paths", &paths);
 *     json_close_object(&out);
 *     if (out.failed)
 *         return error_memory(err);
 *
 * `key` names the member inside an object, and is NULL anywhere else. A comma is put first unless
 * the buffer is empty or ends in `{`, `[` or a line break, so one buffer can hold JSON lines, or a
 * run of array items to pass to json_put_raw later.
 *
 * The output is one line of valid UTF-8: each invalid byte becomes U+FFFD. It is also safe to show
 * on a terminal, since every control character is escaped, C1 and bidirectional ones included.
 */
#ifndef ENGINE_JSON_WRITER_H
#define ENGINE_JSON_WRITER_H

#include "engine/json/print.h"

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

void json_put_null(struct buffer *out, const char *key);
void json_put_bool(struct buffer *out, const char *key, bool value);
void json_put_integer(struct buffer *out, const char *key, int64_t value);
/* NULL gives null. */
void json_put_string(struct buffer *out, const char *key, const char *text);
/* A string that may hold NUL. */
void json_put_bytes(struct buffer *out, const char *key, struct bytes text);
/* An array, from a list of strings. */
void json_put_strings(struct buffer *out, const char *key, const struct list *strings);
/* A parsed value. NULL gives null. */
void json_put_value(struct buffer *out, const char *key, const cJSON *value);
/* Text that is JSON already, copied unchecked. If it is empty, nothing at all is written. */
void json_put_raw(struct buffer *out, const char *key, struct bytes json);

#endif
