#include "journal/base/utf8.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    LONGEST_CHARACTER = 4,
};

bool character_is_control(int32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t character_columns(int32_t character)
{
    return (size_t)utf8proc_charwidth(character);
}

size_t utf8_decode(struct bytes text, int32_t *character)
{
    if (text.size == 0)
        return 0;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data,
                                             (utf8proc_ssize_t)text.size, character);
    return size > 0 ? (size_t)size : 0;
}

size_t utf8_valid_size(struct bytes text)
{
    size_t at = 0;
    while (at < text.size) {
        if ((unsigned char)text.data[at] < 0x80) {
            at++;
            continue;
        }
        int32_t character = 0;
        size_t size = utf8_decode(bytes_after(text, at), &character);
        if (size == 0)
            break;
        at += size;
    }
    return at;
}

bool utf8_is_valid(struct bytes text)
{
    return utf8_valid_size(text) == text.size;
}

struct bytes utf8_cut(struct bytes text, size_t limit)
{
    if (text.size <= limit)
        return text;
    for (size_t back = 0; back < LONGEST_CHARACTER && back <= limit; back++) {
        if (((unsigned char)text.data[limit - back] & 0xc0) != 0x80)
            return (struct bytes){text.data, limit - back};
    }
    return (struct bytes){text.data, limit};
}

void utf8_append_character(struct buffer *out, int32_t character)
{
    utf8proc_uint8_t encoded[LONGEST_CHARACTER];
    buffer_append(out, encoded, (size_t)utf8proc_encode_char(character, encoded));
}

void utf8_append_clean(struct buffer *out, struct bytes text)
{
    while (text.size > 0) {
        size_t used = utf8_valid_size(text);
        buffer_append(out, text.data, used);
        if (used < text.size) {
            utf8_append_character(out, UTF8_REPLACEMENT);
            used++;
        }
        text = bytes_after(text, used);
    }
}

bool utf8_append_bounded(struct buffer *out, struct bytes text, size_t limit)
{
    size_t start = out->size;
    while (text.size > 0 && !out->failed) {
        size_t before = out->size;
        int32_t character = 0;
        size_t size = utf8_decode(text, &character);
        utf8_append_character(out, size == 0 || character == 0 ? UTF8_REPLACEMENT : character);
        if (out->size - start > limit) {
            buffer_resize(out, before);
            return true;
        }
        size = size ? size : 1;
        text = bytes_after(text, size);
    }
    return false;
}

void utf8_append_normal(struct buffer *out, struct bytes text, enum utf8_form form)
{
    utf8proc_uint8_t *normal = NULL;
    utf8proc_ssize_t size =
        utf8proc_map((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.size, &normal,
                     form == UTF8_COMPOSED ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
    out->failed |= size == UTF8PROC_ERROR_NOMEM;
    if (size > 0)
        buffer_append(out, normal, (size_t)size);
    free(normal);
}
