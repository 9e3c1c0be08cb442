#include "engine/json/print.h"

#include "journal/base/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool needs_escape(int32_t character)
{
    return character_is_control(character) || character == '"' || character == '\\' ||
           character == 0x2028 || character == 0x2029;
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

static void append_quoted(struct buffer *out, const char *string)
{
    struct bytes text = bytes_of(string);
    buffer_append_byte(out, '"');
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        int32_t character = (unsigned char)text.data[at];
        size_t size = character < 0x80 ? 1 : utf8_decode(bytes_after(text, at), &character);
        if (size == 0 && strncmp(text.data + at, JSON_NUL, strlen(JSON_NUL)) == 0) {
            character = 0;
            size = strlen(JSON_NUL);
        }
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

static void append_value(struct buffer *out, const cJSON *value)
{
    double number = value->valuedouble;
    if (cJSON_IsObject(value) || cJSON_IsArray(value)) {
        bool is_object = cJSON_IsObject(value);
        buffer_append_byte(out, is_object ? '{' : '[');
        for (const cJSON *item = value->child; item; item = item->next) {
            if (is_object) {
                append_quoted(out, item->string);
                buffer_append_byte(out, ':');
            }
            append_value(out, item);
            buffer_append_text(out, item->next ? "," : "");
        }
        buffer_append_byte(out, is_object ? '}' : ']');
    } else if (cJSON_IsString(value)) {
        append_quoted(out, value->valuestring);
    } else if (cJSON_IsNumber(value) && fabs(number) < 0x1p63 &&
               (double)(int64_t)number == number) {
        buffer_printf(out, "%" PRId64, (int64_t)number);
    } else {
        AUTO_FREE char *text = cJSON_PrintUnformatted(value);
        buffer_append_text(out, text ? text : "");
        out->failed |= !text;
    }
}

void json_print(struct buffer *out, const cJSON *value)
{
    if (json_is_whole(value))
        append_value(out, value);
    else
        out->failed = true;
}

const char *json_print_in(struct arena *arena, const cJSON *value)
{
    AUTO(buffer_release) struct buffer text = {0};
    json_print(&text, value);
    return arena_buffer(arena, &text);
}
