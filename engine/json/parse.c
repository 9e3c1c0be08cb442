/* parse.c: the validator in front of cJSON, and the ways in. */
#include "engine/json/json.h"
#include "engine/text/codec.h"
#include "journal/base/map.h"
#include "journal/base/utf8.h"
#include "journal/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    /* cJSON copies a number into 64 bytes. */
    LONGEST_NUMBER = 63,
    ESCAPE_BYTES = 6,
    SURROGATE_BYTES = 3,
};

/* Pieces hold NUL in its overlong form, and a surrogate encoded as if it were a character. */
static const struct bytes piece_nul = {JSON_NUL, sizeof JSON_NUL - 1};

struct scanner {
    struct bytes text;
    const char *at;
    const char *end;
    size_t values;
    /* Pieces only: the text up to `copied`, with the escapes that cJSON mishandles replaced. */
    struct buffer *rewritten;
    const char *copied;
    struct subtx_error *err;
};

static struct bytes rest(const struct scanner *scanner)
{
    return (struct bytes){scanner->at, (size_t)(scanner->end - scanner->at)};
}

/* What people and models write that is no JSON, where the grammar had wanted something else. */
static const char *habit_at(const struct scanner *scanner)
{
    static const char *const habits[][2] = {
        {"//", "JSON has no comments"},
        {"/*", "JSON has no comments"},
        {"#", "JSON has no comments"},
        {"```", "take away the Markdown fence"},
        {"'", "strings take straight double quotes"},
        {"“", "strings take straight double quotes"},
        {"\xc2\xa0", "this is a no-break space"},
    };
    for (size_t i = 0; i < COUNT_OF(habits); i++)
        if (bytes_start_with(rest(scanner), bytes_of(habits[i][0])))
            return habits[i][1];
    return NULL;
}

static enum subtx_status refuse(const struct scanner *scanner, const char *cause)
{
    size_t line = 1;
    size_t column = 1;
    for (const char *at = scanner->text.data; at < scanner->at; at++) {
        if (*at == '\n') {
            line++;
            column = 1;
        } else if (((unsigned char)*at & 0xc0) != 0x80) {
            column++;
        }
    }
    const char *habit = habit_at(scanner);
    return error_set(scanner->err, SUBTX_INVALID, "invalid_json",
                     "invalid JSON at line %zu, column %zu: %s%s%s%s", line, column,
                     scanner->at == scanner->end ? "the text ends too early: " : "", cause,
                     habit ? "; " : "", habit ? habit : "");
}

static enum subtx_status refuse_size(struct subtx_error *err)
{
    return error_set(err, SUBTX_INVALID, "invalid_json",
                     "the JSON is larger than the limit of %d MiB", JSON_MAX_BYTES >> 20);
}

/* Passes the next byte if it is one of `choices`. */
static bool accept_byte(struct scanner *scanner, const char *choices)
{
    if (scanner->at == scanner->end || !byte_is_one_of(*scanner->at, choices))
        return false;
    scanner->at++;
    return true;
}

static bool accept_span(struct scanner *scanner, const char *choices)
{
    const char *start = scanner->at;
    while (accept_byte(scanner, choices)) {
    }
    return scanner->at > start;
}

static bool accept_word(struct scanner *scanner, const char *word)
{
    if (!bytes_start_with(rest(scanner), bytes_of(word)))
        return false;
    scanner->at += strlen(word);
    return true;
}

static void skip_space(struct scanner *scanner)
{
    accept_span(scanner, " \n\r\t");
}

/* The value of the \uXXXX at `at`, or -1. */
static int32_t unicode_escape(const char *at, const char *end)
{
    if (end - at < ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return -1;
    return (int32_t)strtol(digits, NULL, 16);
}

static void rewrite_escape(struct scanner *scanner, int32_t unit)
{
    struct buffer *out = scanner->rewritten;
    buffer_append(out, scanner->copied, (size_t)(scanner->at - scanner->copied));
    scanner->copied = scanner->at + ESCAPE_BYTES;
    if (unit == 0) {
        buffer_append(out, piece_nul.data, piece_nul.size);
        return;
    }
    buffer_append_byte(out, 0xed);
    buffer_append_byte(out, 0x80 | ((unit >> 6) & 0x3f));
    buffer_append_byte(out, 0x80 | (unit & 0x3f));
}

static enum subtx_status scan_escape(struct scanner *scanner, int32_t *character)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter =
        rest(scanner).size > 1 ? memchr(letters, scanner->at[1], sizeof letters - 1) : NULL;
    if (letter) {
        *character = (unsigned char)meanings[letter - letters];
        scanner->at += 2;
        return SUBTX_OK;
    }

    int32_t unit = unicode_escape(scanner->at, scanner->end);
    if (unit < 0)
        return refuse(scanner, "a bad escape; write a backslash as \\\\");
    int32_t next = unicode_escape(scanner->at + ESCAPE_BYTES, scanner->end);
    if (utf16_is_high(unit) && utf16_is_low(next)) {
        unit = utf16_join(unit, next);
        scanner->at += ESCAPE_BYTES;
    } else if (unit == 0 || utf16_is_high(unit) || utf16_is_low(unit)) {
        if (!scanner->rewritten)
            return refuse(scanner, unit == 0 ? "a string cannot hold \\u0000; to write a file "
                                               "with NUL bytes, use content_base64"
                                             : "half of a surrogate pair");
        rewrite_escape(scanner, unit);
    }
    *character = unit;
    scanner->at += ESCAPE_BYTES;
    return SUBTX_OK;
}

/* Starts after the opening quote. `decoded` may be NULL. */
static enum subtx_status scan_string(struct scanner *scanner, struct buffer *decoded)
{
    for (;;) {
        const char *start = scanner->at;
        const char *stop = start;
        while (stop < scanner->end && *stop != '"' && *stop != '\\' && (unsigned char)*stop >= ' ')
            stop++;
        struct bytes plain = {start, (size_t)(stop - start)};
        scanner->at += scanner->rewritten ? plain.size : utf8_valid_size(plain);
        if (stop == scanner->end)
            scanner->at = stop;
        if (scanner->at == scanner->end)
            return refuse(scanner, "a string is not closed");
        if (scanner->at < stop)
            return refuse(scanner, "invalid UTF-8");
        if (decoded)
            buffer_append(decoded, plain.data, plain.size);
        if (accept_byte(scanner, "\""))
            return SUBTX_OK;
        if (*stop != '\\')
            return refuse(scanner, "a control character in a string; write a line break as \\n "
                                   "and a tab as \\t");
        int32_t character = 0;
        TRY(scan_escape(scanner, &character));
        if (decoded)
            utf8_append_character(decoded, character);
    }
}

static enum subtx_status scan_number(struct scanner *scanner)
{
    static const char digits[] = "0123456789";
    const char *start = scanner->at;
    bool negative = accept_byte(scanner, "-");
    if (accept_byte(scanner, "0")) {
        if (accept_byte(scanner, digits)) {
            scanner->at = start;
            return refuse(scanner, "a number cannot have a leading zero");
        }
    } else if (!accept_span(scanner, digits)) {
        return refuse(scanner, negative ? "expected a digit" : "expected a value");
    }
    if (accept_byte(scanner, ".") && !accept_span(scanner, digits))
        return refuse(scanner, "expected a digit");
    if (accept_byte(scanner, "eE")) {
        accept_byte(scanner, "+-");
        if (!accept_span(scanner, digits))
            return refuse(scanner, "expected a digit");
    }
    if (scanner->at - start > LONGEST_NUMBER) {
        scanner->at = start;
        return refuse(scanner, "a number has too many digits");
    }
    return SUBTX_OK;
}

/* `keys`, in `arena`, has those of the same object so far. */
static enum subtx_status scan_key(struct scanner *scanner, struct map *keys, struct arena *arena)
{
    const char *start = scanner->at;
    if (!accept_byte(scanner, "\""))
        return refuse(scanner, "expected a key in double quotes");
    AUTO(buffer_release) struct buffer key = {0};
    TRY(scan_string(scanner, scanner->rewritten ? NULL : &key));
    if (key.failed)
        return error_memory(scanner->err);
    struct bytes name = {buffer_text(&key), key.size};
    if (map_get(keys, name)) {
        char cause[128];
        (void)snprintf(cause, sizeof cause, "the key \"%.*s\" appears twice",
                       (int)utf8_cut(name, 80).size, name.data);
        scanner->at = start;
        return refuse(scanner, cause);
    }
    if (!scanner->rewritten)
        map_put(keys, arena, name, scanner);
    if (arena->failed)
        return error_memory(scanner->err);
    skip_space(scanner);
    return accept_byte(scanner, ":") ? SUBTX_OK : refuse(scanner, "expected ':'");
}

static enum subtx_status scan_value(struct scanner *scanner, int depth);

static enum subtx_status scan_container(struct scanner *scanner, int depth)
{
    if (depth > JSON_MAX_DEPTH)
        return refuse(scanner, "nested deeper than the limit of 64 levels");
    bool is_object = *scanner->at++ == '{';
    const char *closer = is_object ? "}" : "]";
    AUTO(arena_release) struct arena arena = {0};
    struct map keys = {0};
    skip_space(scanner);
    if (accept_byte(scanner, closer))
        return SUBTX_OK;
    do {
        skip_space(scanner);
        if (bytes_start_with(rest(scanner), bytes_of(closer)))
            return refuse(scanner, "no comma may follow the last item");
        if (is_object)
            TRY(scan_key(scanner, &keys, &arena));
        TRY(scan_value(scanner, depth));
        skip_space(scanner);
    } while (accept_byte(scanner, ","));
    if (!accept_byte(scanner, closer))
        return refuse(scanner, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return SUBTX_OK;
}

static enum subtx_status scan_value(struct scanner *scanner, int depth)
{
    skip_space(scanner);
    if (++scanner->values > JSON_MAX_VALUES)
        return refuse(scanner, "more values than the limit of 1,000,000");
    if (scanner->at < scanner->end && (*scanner->at == '{' || *scanner->at == '['))
        return scan_container(scanner, depth + 1);
    if (accept_byte(scanner, "\""))
        return scan_string(scanner, NULL);
    if (accept_word(scanner, "true") || accept_word(scanner, "false") ||
        accept_word(scanner, "null"))
        return SUBTX_OK;
    return scan_number(scanner);
}

static enum subtx_status scan_document(struct scanner *scanner, struct bytes text)
{
    if (text.size > JSON_MAX_BYTES)
        return refuse_size(scanner->err);
    if (text.size == 0)
        return error_set(scanner->err, SUBTX_INVALID, "invalid_json",
                         "invalid JSON: the text is empty");
    scanner->text = text;
    scanner->at = scanner->copied = text.data;
    scanner->end = text.data + text.size;
    TRY(scan_value(scanner, 0));
    skip_space(scanner);
    return scanner->at == scanner->end ? SUBTX_OK : refuse(scanner, "more text after the value");
}

/* Only a failed allocation can stop cJSON on text that was scanned. */
static enum subtx_status build_tree(struct bytes text, cJSON **value, struct subtx_error *err)
{
    cJSON *tree = cJSON_ParseWithLength(text.data, text.size);
    if (!tree)
        return error_memory(err);
    *value = tree;
    return SUBTX_OK;
}

enum subtx_status json_validate(struct bytes text, struct subtx_error *err)
{
    return scan_document(&(struct scanner){.err = err}, text);
}

enum subtx_status json_parse(struct bytes text, cJSON **value, struct subtx_error *err)
{
    TRY(json_validate(text, err));
    return build_tree(text, value, err);
}

enum subtx_status json_parse_pieces(struct bytes text, cJSON **value, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer rewritten = {0};
    struct scanner scanner = {.rewritten = &rewritten, .err = err};
    TRY(scan_document(&scanner, text));
    if (scanner.copied == text.data)
        return build_tree(text, value, err);
    buffer_append(&rewritten, scanner.copied, (size_t)(scanner.end - scanner.copied));
    if (rewritten.failed)
        return error_memory(err);
    return build_tree(buffer_bytes(&rewritten), value, err);
}

/* The surrogate that is encoded at `at`, or -1. */
static int32_t piece_surrogate(struct bytes pieces, size_t at)
{
    if (at + SURROGATE_BYTES > pieces.size)
        return -1;
    const unsigned char *bytes = (const unsigned char *)pieces.data + at;
    if (bytes[0] != 0xed || (bytes[1] & 0xe0) != 0xa0 || (bytes[2] & 0xc0) != 0x80)
        return -1;
    return 0xd000 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f);
}

void json_join_pieces(struct buffer *out, struct bytes pieces)
{
    while (pieces.size > 0) {
        int32_t high = piece_surrogate(pieces, 0);
        int32_t low = piece_surrogate(pieces, SURROGATE_BYTES);
        size_t used = 0;
        if (bytes_start_with(pieces, piece_nul)) {
            buffer_append_byte(out, '\0');
            used = piece_nul.size;
        } else if (utf16_is_high(high) && utf16_is_low(low)) {
            utf8_append_character(out, utf16_join(high, low));
            used = (size_t)SURROGATE_BYTES * 2;
        } else {
            used = utf8_valid_size(pieces);
            used = used ? used : 1;
            buffer_append(out, pieces.data, used);
        }
        pieces = bytes_after(pieces, used);
    }
}

enum subtx_status json_parse_saved(struct bytes text, cJSON **value, struct subtx_error *err)
{
    if (text.size > JSON_MAX_BYTES)
        return refuse_size(err);
    if (bytes_take_prefix(&text, UTF8_MARK))
        return json_parse(text, value, err);
    /* JSON starts with ASCII, so UTF-16 and UTF-32 have a zero among their first four bytes. */
    if (text.size < 4 || !memchr(text.data, '\0', 4))
        return json_parse(text, value, err);

    AUTO(buffer_release) struct buffer view = {0};
    size_t undecodable = codec_decode_whole(text, &view);
    if (view.failed)
        return error_memory(err);
    if (undecodable > 0 || strlen(buffer_text(&view)) < view.size)
        return error_set(
            err, SUBTX_INVALID, "invalid_json",
            "this is binary data, or UTF-16 that is damaged or has no byte-order mark; "
            "save the JSON as UTF-8");
    return json_parse(buffer_bytes(&view), value, err);
}

enum subtx_status json_read(int fd, const char *name, cJSON **value, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = os_read_all(fd, JSON_MAX_BYTES, &text);
    if (rc < 0 && rc != -EFBIG)
        return error_io(err, rc, "read", name);
    enum subtx_status status =
        rc == -EFBIG ? refuse_size(err) : json_parse_saved(buffer_bytes(&text), value, err);
    if (status == SUBTX_INVALID)
        return error_set(err, SUBTX_INVALID, "invalid_json", "%s: %s", name, err->message);
    return status;
}

enum subtx_status json_read_file(const char *path, cJSON **value, struct subtx_error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_io(err, -errno, "open", path);
    return json_read(fd, path, value, err);
}
