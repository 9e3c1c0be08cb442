/* utf8.h: checking, cutting and mending UTF-8. NUL counts as a character like any other. */
#ifndef JOURNAL_BASE_UTF8_H
#define JOURNAL_BASE_UTF8_H

#include "journal/base/buffer.h"

#include <stdint.h>

enum {
    UTF8_REPLACEMENT = 0xfffd,
};

#define UTF8_MARK "\xef\xbb\xbf"

/* Whether a terminal would act on it: a control, or one that reorders the text around it. */
bool character_is_control(int32_t character);
/* How many of a terminal's columns it takes: 0, 1 or 2. */
size_t character_columns(int32_t character);

/* Reads the first character and returns its size, or 0 if `text` is empty or starts badly. */
size_t utf8_decode(struct bytes text, int32_t *character);
/* The size of the longest prefix that is valid. */
size_t utf8_valid_size(struct bytes text);
bool utf8_is_valid(struct bytes text);
/* The longest prefix of at most `limit` bytes that does not end inside a character. */
struct bytes utf8_cut(struct bytes text, size_t limit);

void utf8_append_character(struct buffer *out, int32_t character);
/* Appends `text` with U+FFFD in place of each invalid byte. */
void utf8_append_clean(struct buffer *out, struct bytes text);
/*
 * Appends `text` as UTF-8 without NUL, with U+FFFD for what is not, cut at a character so that it
 * adds at most `limit` bytes. True if it was cut.
 */
bool utf8_append_bounded(struct buffer *out, struct bytes text, size_t limit);

enum utf8_form {
    UTF8_COMPOSED,   /* NFC */
    UTF8_DECOMPOSED, /* NFD */
};

/* Appends `text` in that form, or nothing if it is not valid. */
void utf8_append_normal(struct buffer *out, struct bytes text, enum utf8_form form);

static inline bool utf16_is_high(int32_t unit)
{
    return unit >= 0xd800 && unit <= 0xdbff;
}

static inline bool utf16_is_low(int32_t unit)
{
    return unit >= 0xdc00 && unit <= 0xdfff;
}

static inline int32_t utf16_join(int32_t high, int32_t low)
{
    return 0x10000 + (high - 0xd800) * 0x400 + (low - 0xdc00);
}

#endif
