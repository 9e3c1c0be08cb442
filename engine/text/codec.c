#include "engine/text/codec.h"

#include "engine/text/charset.h"
#include "engine/text/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_COUNT = 0x400,
    FIRST_PAIRED_POINT = 0x10000,
    LAST_POINT = 0x10ffff,
};

struct unicode_form {
    const char *name;
    const char *key;    /* the name in lower case, without punctuation */
    const char *family; /* the key that leaves the byte order to a mark */
    struct bytes mark;
    size_t unit;
    bool big_endian;
};

/* UTF-32LE comes before UTF-16LE, whose mark is the start of its own. */
static const struct unicode_form forms[] = {
    {"UTF-8", "utf8", "utf8sig", {"\xef\xbb\xbf", 3}, 1, false},
    {"UTF-32LE", "utf32le", "utf32", {"\xff\xfe\0\0", 4}, 4, false},
    {"UTF-32BE", "utf32be", "utf32", {"\0\0\xfe\xff", 4}, 4, true},
    {"UTF-16LE", "utf16le", "utf16", {"\xff\xfe", 2}, 2, false},
    {"UTF-16BE", "utf16be", "utf16", {"\xfe\xff", 2}, 2, true},
};

enum newline tally_usual_newline(const struct tally *tally)
{
    enum newline usual = NEWLINE_NONE;
    for (enum newline newline = NEWLINE_LF; newline < NEWLINE_KINDS; newline++)
        if (tally->newlines[newline] > tally->newlines[usual])
            usual = newline;
    return usual;
}

bool tally_is_mixed(const struct tally *tally)
{
    size_t all =
        tally->newlines[NEWLINE_LF] + tally->newlines[NEWLINE_CRLF] + tally->newlines[NEWLINE_CR];
    return tally->newlines[tally_usual_newline(tally)] != all;
}

/* Choosing the encoding */

static uint32_t unit_at(const char *data, size_t unit, bool big_endian)
{
    uint32_t value = 0;
    for (size_t i = 0; i < unit; i++)
        value = value << 8 | (unsigned char)data[big_endian ? i : unit - 1 - i];
    return value;
}

/* Wide text with no mark is known by being mostly ASCII, with no stray control character. */
static bool looks_like(const struct unicode_form *form, struct bytes head)
{
    size_t units = head.size / form->unit;
    size_t ascii = 0;
    bool has_line = false;
    for (size_t i = 0; i < units; i++) {
        uint32_t value = unit_at(head.data + i * form->unit, form->unit, form->big_endian);
        if (value > LAST_POINT || (value < ' ' && !isspace((int)value)))
            return false;
        ascii += value < 0x80;
        has_line |= value == '\n';
    }
    return head.size % form->unit == 0 && ascii * 2 > units && (has_line || units >= 8);
}

static const struct unicode_form *evident_form(struct bytes head)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (bytes_start_with(head, forms[i].mark))
            return &forms[i];
    if (head.size == 0 || !memchr(head.data, 0, head.size))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].unit > 1 && looks_like(&forms[i], head))
            return &forms[i];
    return NULL;
}

static void take_form(struct codec *codec, const struct unicode_form *form, struct bytes head)
{
    snprintf(codec->name, sizeof codec->name, "%s", form->name);
    codec->unit = form->unit;
    codec->big_endian = form->big_endian;
    if (bytes_start_with(head, form->mark))
        codec->mark = form->mark;
}

/* False if the name has anything but the usual characters, such as iconv's "//IGNORE". */
static bool make_key(const char *encoding, char *key, size_t size)
{
    if (strlen(encoding) >= size || !isalnum((unsigned char)encoding[0]))
        return false;
    for (const char *at = encoding; *at; at++) {
        if (isalnum((unsigned char)*at))
            *key++ = (char)tolower((unsigned char)*at);
        else if (!strchr("-_.: ", *at))
            return false;
    }
    *key = '\0';
    return true;
}

static bool form_has_key(const struct unicode_form *form, const char *key)
{
    return strcmp(form->key, key) == 0 || strcmp(form->family, key) == 0;
}

static enum subtx_status take_stated(struct codec *codec, struct bytes head, const char *encoding,
                                     struct subtx_error *err)
{
    char key[sizeof codec->name];
    if (!make_key(encoding, key, sizeof key))
        return error_set(err, SUBTX_INVALID, "bad_encoding",
                         "`encoding` must be a plain name, such as windows-1252 or utf-16le");

    const struct unicode_form *form = evident_form(head);
    if (form && !form_has_key(form, key))
        return error_set(err, SUBTX_INVALID, "encoding_mismatch",
                         "the file is %s, not %s; leave `encoding` out", form->name, encoding);
    if (form) {
        take_form(codec, form, head);
        return SUBTX_OK;
    }
    for (form = forms; form < forms + COUNT_OF(forms); form++) {
        if (!form_has_key(form, key))
            continue;
        bool needs_mark = strcmp(form->family, key) == 0;
        if (needs_mark && head.size > 0)
            return error_set(err, SUBTX_INVALID, "encoding_mismatch",
                             "the file lacks the byte-order mark of %s; leave `encoding` out, or "
                             "name the exact form, such as %s",
                             encoding, form->name);
        take_form(codec, form, needs_mark ? form->mark : head);
        return SUBTX_OK;
    }

    snprintf(codec->name, sizeof codec->name, "%s", encoding);
    /* iconv knows "latin1" but not "latin-1". */
    if (charset_open(key, &codec->charset, err) != SUBTX_OK)
        return charset_open(encoding, &codec->charset, err);
    return SUBTX_OK;
}

static void take_evident(struct codec *codec, struct bytes head)
{
    const struct unicode_form *form = evident_form(head);
    take_form(codec, form ? form : &forms[0], head);
}

static struct bytes head_of(struct bytes file)
{
    return (struct bytes){file.data, file.size < CODEC_SNIFF_BYTES ? file.size : CODEC_SNIFF_BYTES};
}

enum subtx_status codec_open(struct codec *codec, struct bytes head, const char *encoding,
                             struct subtx_error *err)
{
    head = head_of(head);
    *codec = (struct codec){.stated = encoding != NULL, .unit = 1};
    if (encoding)
        TRY(take_stated(codec, head, encoding, err));
    else
        take_evident(codec, head);
    for (size_t at = 0; at + codec->unit <= head.size && !codec->binary; at += codec->unit)
        codec->binary = unit_at(head.data + at, codec->unit, codec->big_endian) == 0;
    return SUBTX_OK;
}

void codec_close(struct codec *codec)
{
    charset_close(codec->charset);
    codec->charset = NULL;
}

/* Decoding */

static struct character decode_unicode(const struct codec *codec, struct bytes input)
{
    int32_t point = -1;
    size_t width = codec->unit;
    if (codec->unit == 1) {
        width = utf8_decode(input, &point);
    } else if (input.size >= width) {
        uint32_t value = unit_at(input.data, width, codec->big_endian);
        point = value <= LAST_POINT ? (int32_t)value : -1;
    }
    if (codec->unit == 2 && input.size >= 4 && utf16_is_high(point)) {
        int32_t low = (int32_t)unit_at(input.data + 2, 2, codec->big_endian);
        if (utf16_is_low(low)) {
            point = utf16_join(point, low);
            width = 4;
        }
    }
    struct character character = {.width = (unsigned char)width};
    if (width > 0 && point >= 0 && utf8proc_codepoint_valid(point))
        character.size = (unsigned char)utf8proc_encode_char(point, (uint8_t *)character.text);
    return character;
}

static struct character decode_one(const struct codec *codec, struct bytes input)
{
    struct character character =
        codec->charset ? charset_decode(codec->charset, input) : decode_unicode(codec, input);
    if (character.size > 0)
        return character;
    return (struct character){
        .text = REPLACEMENT_CHARACTER,
        .size = sizeof REPLACEMENT_CHARACTER - 1,
        .width = (unsigned char)(input.size < codec->unit ? input.size : codec->unit),
        .undecodable = true,
    };
}

struct character codec_next(const struct codec *codec, struct bytes input)
{
    struct character character = decode_one(codec, input);
    if (character.text[0] == '\n')
        character.newline = NEWLINE_LF;
    if (character.text[0] != '\r')
        return character;

    character.text[0] = '\n';
    character.newline = NEWLINE_CR;
    struct bytes rest = {input.data + character.width, input.size - character.width};
    if (rest.size > 0) {
        struct character following = decode_one(codec, rest);
        if (following.text[0] == '\n') {
            character.newline = NEWLINE_CRLF;
            character.width = (unsigned char)(character.width + following.width);
        }
    }
    return character;
}

static bool is_utf8(const struct codec *codec)
{
    return codec->unit == 1 && !codec->charset;
}

/* Where the run of ASCII from `at` ends, which in UTF-8 is its own view up to a CR. */
static size_t skip_ascii(const char *data, size_t at, size_t stop, struct tally *tally)
{
    size_t lines = 0;
    for (; at < stop && (unsigned char)data[at] < 0x80 && data[at] != '\r'; at++)
        lines += data[at] == '\n';
    tally->newlines[NEWLINE_LF] += lines;
    return at;
}

size_t codec_decode(const struct codec *codec, struct bytes input, size_t stop, struct buffer *view,
                    struct tally *tally)
{
    size_t at = 0;
    while (at < stop) {
        size_t end = is_utf8(codec) ? skip_ascii(input.data, at, stop, tally) : at;
        if (end > at) {
            buffer_append(view, input.data + at, end - at);
            at = end;
            continue;
        }
        struct character character =
            codec_next(codec, (struct bytes){input.data + at, input.size - at});
        buffer_append(view, character.text, character.size);
        if (character.newline != NEWLINE_NONE)
            tally->newlines[character.newline]++;
        tally->undecodable += character.undecodable;
        at += character.width;
    }
    return at;
}

size_t codec_decode_whole(struct bytes input, struct buffer *view)
{
    if (input.size == 0)
        return 0;
    struct codec codec = {0};
    take_evident(&codec, head_of(input));
    struct bytes body = {input.data + codec.mark.size, input.size - codec.mark.size};
    struct tally tally = {0};
    codec_decode(&codec, body, body.size, view, &tally);
    return tally.undecodable;
}

/* Encoding */

static void append_unit(const struct codec *codec, uint32_t value, struct buffer *output)
{
    unsigned char data[4];
    for (size_t i = 0; i < codec->unit; i++, value >>= 8)
        data[codec->big_endian ? codec->unit - 1 - i : i] = (unsigned char)value;
    buffer_append(output, data, codec->unit);
}

static void append_wide(const struct codec *codec, uint32_t point, struct buffer *output)
{
    if (codec->unit == 2 && point >= FIRST_PAIRED_POINT) {
        append_unit(codec, HIGH_SURROGATE + (point - FIRST_PAIRED_POINT) / SURROGATE_COUNT, output);
        point = LOW_SURROGATE + point % SURROGATE_COUNT;
    }
    append_unit(codec, point, output);
}

static enum subtx_status encode_literally(const struct codec *codec, struct bytes text,
                                          struct buffer *output, struct subtx_error *err)
{
    if (is_utf8(codec)) {
        buffer_append(output, text.data, text.size);
        return SUBTX_OK;
    }
    for (size_t at = 0; at < text.size;) {
        int32_t point = 0;
        size_t size = utf8_decode((struct bytes){text.data + at, text.size - at}, &point);
        if (size == 0)
            return error_set(err, SUBTX_INVALID, "unencodable", "the text is not valid UTF-8");
        struct bytes character = {text.data + at, size};
        if (!codec->charset)
            append_wide(codec, (uint32_t)point, output);
        else if (!charset_encode(codec->charset, character, output))
            return error_set(err, SUBTX_INVALID, "unencodable",
                             "%s has no \"%.*s\" (U+%04X); use another character or an escape",
                             codec->name, (int)size, character.data, (unsigned)point);
        at += character.size;
    }
    return SUBTX_OK;
}

enum subtx_status codec_encode(const struct codec *codec, struct bytes text, enum newline newline,
                               struct buffer *output, struct subtx_error *err)
{
    static const char *const spellings[NEWLINE_KINDS] = {"", "\n", "\r\n", "\r"};
    while (newline != NEWLINE_NONE && text.size > 0) {
        const char *end = memchr(text.data, '\n', text.size);
        if (!end)
            break;
        size_t size = (size_t)(end - text.data);
        struct bytes line = {text.data, size > 0 && end[-1] == '\r' ? size - 1 : size};
        TRY(encode_literally(codec, line, output, err));
        TRY(encode_literally(codec, bytes_of(spellings[newline]), output, err));
        text = (struct bytes){end + 1, text.size - size - 1};
    }
    TRY(encode_literally(codec, text, output, err));
    return output->failed ? error_memory(err) : SUBTX_OK;
}
