#include "engine/text/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

enum {
    WIDEST_CHARACTER_BYTES = 4,
};

struct charset {
    iconv_t decoder;
    iconv_t encoder;
    size_t unit;
    /* What recent code units mean by themselves, which spares most calls of iconv. */
    struct single {
        uint32_t code;
        struct character character; /* its `width` is 0 until the slot is used */
    } singles[256];
};

struct converted {
    char data[32];
    size_t size; /* 0 on failure */
};

static bool is_open(iconv_t converter)
{
    return (intptr_t)converter != -1;
}

static struct converted convert(iconv_t converter, struct bytes input)
{
    struct converted result = {0};
    char *from = (char *)input.data;
    char *to = result.data;
    size_t room = sizeof result.data;
    iconv(converter, NULL, NULL, NULL, NULL);
    /* Some converters hold a letter back, in case an accent follows; the second call frees it. */
    if (iconv(converter, &from, &input.size, &to, &room) == 0 &&
        iconv(converter, NULL, NULL, &to, &room) == 0)
        result.size = sizeof result.data - room;
    return result;
}

static struct character decode_exactly(const struct charset *charset, struct bytes input)
{
    struct character character = {.width = (unsigned char)input.size};
    struct converted text = convert(charset->decoder, input);
    if (text.size <= sizeof character.text) {
        memcpy(character.text, text.data, text.size);
        character.size = (unsigned char)text.size;
    }
    return character;
}

/* With shift states or a mark, a character twice is not twice that character's bytes. */
static bool has_state(const struct charset *charset)
{
    static const char *const pairs[] = {"aa", "\u00e9\u00e9", "\u3042\u3042", "\u4e2d\u4e2d",
                                        "\ud55c\ud55c"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct bytes pair = bytes_of(pairs[i]);
        size_t once = convert(charset->encoder, (struct bytes){pair.data, pair.size / 2}).size;
        if (convert(charset->encoder, pair).size != 2 * once)
            return true;
    }
    return false;
}

static struct character decode_single(struct charset *charset, struct bytes unit)
{
    uint32_t code = 0;
    memcpy(&code, unit.data, unit.size);
    struct single *single = &charset->singles[code % (COUNT_OF(charset->singles) - 1)];
    if (single->character.width > 0 && single->code == code)
        return single->character;
    *single = (struct single){code, decode_exactly(charset, unit)};
    /* By the standard, 0x5C in Shift JIS is a yen sign; to programs it is a backslash. */
    struct converted encoded = convert(charset->encoder, unit);
    if (unit.size == 1 && bytes_equal(unit, (struct bytes){encoded.data, encoded.size}))
        single->character = (struct character){.text = {unit.data[0]}, .size = 1, .width = 1};
    return single->character;
}

enum subtx_status charset_open(const char *encoding, size_t unit, struct charset **charset,
                               struct subtx_error *err)
{
    AUTO(charset_close_pointer) struct charset *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_memory(err);
    opened->decoder = iconv_open("UTF-8", encoding);
    opened->encoder = iconv_open(encoding, "UTF-8");
    if (!is_open(opened->decoder) || !is_open(opened->encoder)) {
        if (errno == ENOMEM)
            return error_memory(err);
        return error_set(err, SUBTX_INVALID, "bad_encoding",
                         "unknown encoding \"%s\"; use a name that `iconv -l` lists, such as "
                         "windows-1252, shift_jis or utf-16le",
                         encoding);
    }
    if (has_state(opened))
        return error_set(err, SUBTX_INVALID, "bad_encoding",
                         "%s has shift states, so a part of a file cannot be changed by itself; "
                         "write the whole file with `content_base64`",
                         encoding);
    opened->unit = unit;
    *charset = take_pointer(&opened);
    return SUBTX_OK;
}

void charset_close(struct charset *charset)
{
    if (!charset)
        return;
    if (is_open(charset->decoder))
        iconv_close(charset->decoder);
    if (is_open(charset->encoder))
        iconv_close(charset->encoder);
    free(charset);
}

struct character charset_decode(struct charset *charset, struct bytes input)
{
    struct character character = {0};
    for (size_t width = charset->unit;
         character.size == 0 && width <= WIDEST_CHARACTER_BYTES && width <= input.size;
         width += charset->unit) {
        struct bytes start = {input.data, width};
        character =
            width == charset->unit ? decode_single(charset, start) : decode_exactly(charset, start);
    }
    return character;
}

bool charset_encode(struct charset *charset, struct bytes character, struct buffer *output)
{
    struct converted encoded = convert(charset->encoder, character);
    if (encoded.size == 0)
        return false;
    struct character back = charset_decode(charset, (struct bytes){encoded.data, encoded.size});
    /* A letter may come out as a base and an accent, which are read one at a time. */
    if (back.width == encoded.size && !bytes_equal((struct bytes){back.text, back.size}, character))
        return false;
    buffer_append(output, encoded.data, encoded.size);
    return true;
}
