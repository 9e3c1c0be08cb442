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
    struct character singles[256]; /* what each byte means by itself */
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

static void learn_singles(struct charset *charset)
{
    for (size_t i = 0; i < COUNT_OF(charset->singles); i++) {
        char byte = (char)i;
        struct bytes input = {&byte, 1};
        /* By the standard, 0x5C in Shift JIS is a yen sign; to programs it is a backslash. */
        struct converted encoded = convert(charset->encoder, input);
        if (i < 0x80 && encoded.size == 1 && encoded.data[0] == byte)
            charset->singles[i] = (struct character){.text = {byte}, .size = 1, .width = 1};
        else
            charset->singles[i] = decode_exactly(charset, input);
    }
}

enum subtx_status charset_open(const char *encoding, struct charset **charset, struct subtx_error *err)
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
    learn_singles(opened);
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

struct character charset_decode(const struct charset *charset, struct bytes input)
{
    struct character character = charset->singles[(unsigned char)input.data[0]];
    for (size_t width = 2;
         character.size == 0 && width <= WIDEST_CHARACTER_BYTES && width <= input.size; width++)
        character = decode_exactly(charset, (struct bytes){input.data, width});
    return character;
}

bool charset_encode(const struct charset *charset, struct bytes character, struct buffer *output)
{
    const struct character *same = &charset->singles[(unsigned char)character.data[0]];
    if (character.size == 1 && same->size == 1 && same->text[0] == character.data[0]) {
        buffer_append(output, character.data, 1);
        return true;
    }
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
