#include "engine/text/codec.h"

#include "journal/base/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64,
};

struct unicode_form {
    const char *name;
    const char *key;    /* the name in lower case, without punctuation */
    const char *family; /* the key that leaves the byte order to a mark */
    struct bytes mark;
    size_t unit;
};

/* UTF-32LE comes before UTF-16LE, whose mark is the start of its own. */
static const struct unicode_form forms[] = {
    {"UTF-8", "utf8", "utf8sig", {"\xef\xbb\xbf", 3}, 1},
    {"UTF-32LE", "utf32le", "utf32", {"\xff\xfe\0\0", 4}, 4},
    {"UTF-32BE", "utf32be", "utf32", {"\0\0\xfe\xff", 4}, 4},
    {"UTF-16LE", "utf16le", "utf16", {"\xff\xfe", 2}, 2},
    {"UTF-16BE", "utf16be", "utf16", {"\xfe\xff", 2}, 2},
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

static const struct unicode_form *marked_form(struct bytes head)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (bytes_start_with(head, forms[i].mark))
            return &forms[i];
    return NULL;
}

static enum subtx_status take_form(struct codec *codec, const struct unicode_form *form,
                                   struct bytes head, struct subtx_error *err)
{
    snprintf(codec->name, sizeof codec->name, "%s", form->name);
    codec->unit = form->unit;
    if (bytes_start_with(head, form->mark))
        codec->mark = form->mark;
    return form->unit > 1 ? charset_open(form->name, form->unit, &codec->charset, err) : SUBTX_OK;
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

    const struct unicode_form *form = marked_form(head);
    if (form && !form_has_key(form, key))
        return error_set(err, SUBTX_INVALID, "encoding_mismatch",
                         "the file is %s, not %s; leave `encoding` out", form->name, encoding);
    if (form)
        return take_form(codec, form, head, err);
    for (form = forms; form < forms + COUNT_OF(forms); form++) {
        if (!form_has_key(form, key))
            continue;
        bool needs_mark = strcmp(form->family, key) == 0;
        if (needs_mark && head.size > 0)
            return error_set(err, SUBTX_INVALID, "encoding_mismatch",
                             "the file lacks the byte-order mark of %s; leave `encoding` out, or "
                             "name the exact form, such as %s",
                             encoding, form->name);
        return take_form(codec, form, needs_mark ? form->mark : head, err);
    }

    snprintf(codec->name, sizeof codec->name, "%s", encoding);
    /* iconv knows "latin1" but not "latin-1". */
    if (charset_open(key, 1, &codec->charset, err) != SUBTX_OK)
        return charset_open(encoding, 1, &codec->charset, err);
    return SUBTX_OK;
}

enum subtx_status codec_open(struct codec *codec, struct bytes head, const char *encoding,
                             struct subtx_error *err)
{
    *codec = (struct codec){.stated = encoding != NULL, .unit = 1};
    const struct unicode_form *marked = marked_form(head);
    TRY(encoding ? take_stated(codec, head, encoding, err)
                 : take_form(codec, marked ? marked : &forms[0], head, err));
    size_t size = head.size < CODEC_SNIFF_BYTES ? head.size : CODEC_SNIFF_BYTES;
    bool has_zero = size > 0 && memchr(head.data, '\0', size);
    for (size_t at = 0; has_zero && at + codec->unit <= size && !codec->binary; at += codec->unit)
        codec->binary = memcmp(head.data + at, "\0\0\0", codec->unit) == 0;
    return SUBTX_OK;
}

void codec_close(struct codec *codec)
{
    charset_close(codec->charset);
    codec->charset = NULL;
}

/* Decoding */

static struct character decode_utf8(struct bytes input)
{
    int32_t point = 0;
    unsigned char size = (unsigned char)utf8_decode(input, &point);
    struct character character = {.size = size, .width = size};
    memcpy(character.text, input.data, size);
    return character;
}

static struct character decode_one(const struct codec *codec, struct bytes input)
{
    struct character character =
        codec->charset ? charset_decode(codec->charset, input) : decode_utf8(input);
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

static bool is_plain(char byte)
{
    return ((unsigned char)byte < 0x80) & (byte != '\r');
}

/* Where the ASCII from `at` ends, which in UTF-8 is its own view up to a CR. */
static size_t skip_ascii(const char *data, size_t at, size_t stop, struct tally *tally)
{
    size_t lines = 0;
    /* Whole blocks first, with no branch in them, so that the compiler takes each at once. */
    for (; stop - at >= BLOCK_BYTES && is_plain(data[at]); at += BLOCK_BYTES) {
        unsigned char plain = 0;
        unsigned char ends = 0;
        for (size_t i = 0; i < BLOCK_BYTES; i++) {
            plain += is_plain(data[at + i]);
            ends = (unsigned char)(ends + (data[at + i] == '\n'));
        }
        if (plain < BLOCK_BYTES)
            break;
        lines += ends;
    }
    for (; at < stop && is_plain(data[at]); at++)
        lines += data[at] == '\n';
    tally->newlines[NEWLINE_LF] += lines;
    return at;
}

size_t codec_decode(const struct codec *codec, struct bytes input, size_t stop, struct buffer *view,
                    struct tally *tally)
{
    size_t at = 0;
    while (at < stop) {
        size_t end = codec->charset ? at : skip_ascii(input.data, at, stop, tally);
        if (end > at) {
            buffer_append(view, input.data + at, end - at);
            at = end;
            continue;
        }
        struct character character = codec_next(codec, bytes_after(input, at));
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
    AUTO(codec_close) struct codec codec = {0};
    struct subtx_error err;
    if (codec_open(&codec, input, NULL, &err) != SUBTX_OK) {
        view->failed = true;
        return 0;
    }
    struct bytes body = {input.data + codec.mark.size, input.size - codec.mark.size};
    struct tally tally = {0};
    codec_decode(&codec, body, body.size, view, &tally);
    return tally.undecodable;
}

/* Encoding */

static enum subtx_status encode_literally(const struct codec *codec, struct bytes text,
                                          struct buffer *output, struct subtx_error *err)
{
    if (!codec->charset) {
        buffer_append(output, text.data, text.size);
        return SUBTX_OK;
    }
    for (size_t at = 0; at < text.size;) {
        int32_t point = 0;
        size_t size = utf8_decode(bytes_after(text, at), &point);
        if (size == 0)
            return error_set(err, SUBTX_INVALID, "unencodable", "the text is not valid UTF-8");
        struct bytes character = {text.data + at, size};
        if (!charset_encode(codec->charset, character, output))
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
