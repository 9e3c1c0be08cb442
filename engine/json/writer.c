#include "engine/json/writer.h"

#include "engine/text/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool needs_escape(int32_t character)
{
    return character < ' ' || character == '"' || character == '\\' ||
           (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void append_escape(struct buffer *out, int32_t character)
{
    static const char meanings[] = "\"\\\n\r\t";
    static const char *const escapes[] = {"\\\"", "\\\\", "\\n", "\\r", "\\t"};
    const char *found = character < 0x80 ? memchr(meanings, character, COUNT_OF(escapes)) : NULL;
    if (found)
        buffer_append_text(out, escapes[found - meanings]);
    else
        buffer_printf(out, "\\u%04" PRIx32, (uint32_t)character);
}

static void append_quoted(struct buffer *out, struct bytes text)
{
    buffer_append_byte(out, '"');
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        int32_t character = (unsigned char)text.data[at];
        size_t size = character < 0x80
                          ? 1
                          : utf8_decode((struct bytes){text.data + at, text.size - at}, &character);
        if (size > 0 && !needs_escape(character)) {
            at += size;
            continue;
        }
        buffer_append(out, text.data + copied, at - copied);
        if (size > 0)
            append_escape(out, character);
        else
            utf8_append_character(out, UTF8_REPLACEMENT);
        at += size > 0 ? size : 1;
        copied = at;
    }
    if (copied < text.size)
        buffer_append(out, text.data + copied, text.size - copied);
    buffer_append_byte(out, '"');
}

static void start_value(struct buffer *out, const char *key)
{
    if (out->size > 0 && !strchr("{[\n", out->data[out->size - 1]))
        buffer_append_byte(out, ',');
    if (key) {
        append_quoted(out, bytes_of(key));
        buffer_append_byte(out, ':');
    }
}

void json_put_raw(struct buffer *out, const char *key, struct bytes json)
{
    if (json.size == 0)
        return;
    start_value(out, key);
    buffer_append(out, json.data, json.size);
}

void json_open_object(struct buffer *out, const char *key)
{
    json_put_raw(out, key, bytes_of("{"));
}

void json_close_object(struct buffer *out)
{
    buffer_append_byte(out, '}');
}

void json_open_array(struct buffer *out, const char *key)
{
    json_put_raw(out, key, bytes_of("["));
}

void json_close_array(struct buffer *out)
{
    buffer_append_byte(out, ']');
}

void json_put_null(struct buffer *out, const char *key)
{
    json_put_raw(out, key, bytes_of("null"));
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
    json_put_raw(out, key, bytes_of(value ? "true" : "false"));
}

void json_put_integer(struct buffer *out, const char *key, int64_t value)
{
    start_value(out, key);
    buffer_printf(out, "%" PRId64, value);
}

void json_put_bytes(struct buffer *out, const char *key, struct bytes text)
{
    start_value(out, key);
    append_quoted(out, text);
}

void json_put_string(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_put_bytes(out, key, bytes_of(text));
    else
        json_put_null(out, key);
}

void json_put_strings(struct buffer *out, const char *key, const struct list *strings)
{
    json_open_array(out, key);
    for (size_t i = 0; i < strings->count; i++)
        json_put_string(out, NULL, strings->items[i]);
    json_close_array(out);
}

void json_put_value(struct buffer *out, const char *key, const cJSON *value)
{
    start_value(out, key);
    if (value)
        json_print(out, value);
    else
        buffer_append_text(out, "null");
}
