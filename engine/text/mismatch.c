#include "engine/text/mismatch.h"

#include "engine/text/codec.h"
#include "engine/text/lines.h"
#include "engine/text/lookalike.h"
#include "journal/base/utf8.h"

#include <ctype.h>
#include <string.h>

enum {
    LISTED_MATCHES_MAX = 120,
    SPACING_RUNS_MAX = 6,
    EXCERPT_BYTES = 900,
    EXCERPT_LINES_MAX = 12,
    EXCERPT_LEAD_BYTES = 200, /* of a long line, before the place that matters */
    SHORTEST_NEAR_MATCH_BYTES = 4,
    LONGEST_NEAR_MATCH_BYTES = 4096, /* more would prove nothing further, and costs passes */
};

static struct bytes slice(struct bytes text, size_t from, size_t to)
{
    return (struct bytes){text.data + from, to - from};
}

static const char *find(struct bytes text, struct bytes part)
{
    return part.size > 0 && text.size > 0 ? memmem(text.data, text.size, part.data, part.size)
                                          : NULL;
}

static size_t line_number(struct bytes view, size_t at)
{
    return 1 + lines_count_breaks(slice(view, 0, at));
}

enum subtx_status mismatch_many(struct bytes view, struct bytes old, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer lines = {0};
    size_t count = 0;
    size_t line = 1;
    size_t counted = 0;
    const char *match = find(view, old);
    for (; match && count < LISTED_MATCHES_MAX; count++) {
        size_t at = (size_t)(match - view.data);
        line += lines_count_breaks(slice(view, counted, at));
        counted = at;
        buffer_printf(&lines, "%s%zu", count ? ", " : "", line);
        match = find(slice(view, at + 1, view.size), old);
    }
    if (lines.failed)
        return error_memory(err);
    return error_set(err, SUBTX_INVALID, "ambiguous_match",
                     "`old` occurs %s%zu times, at lines %s%s; add neighbouring text to make it "
                     "unique, or set `all` to replace every one",
                     match ? "more than " : "", count, buffer_text(&lines),
                     match ? " and later" : "");
}

/* Whitespace, and characters that look alike */

/* The size of the white character at `at`, or 0. An invisible one counts. */
static size_t white_size(struct bytes text, size_t at)
{
    if (at < text.size && isspace((unsigned char)text.data[at]))
        return 1;
    const struct lookalike *odd = lookalike_at(slice(text, at, text.size));
    return odd && odd->family == ' ' ? strlen(odd->text) : 0;
}

/* The bytes at `at` that are one byte once squeezed. */
static struct bytes unit_at(struct bytes text, size_t at)
{
    const struct lookalike *odd = lookalike_at(slice(text, at, text.size));
    return slice(text, at, at + (odd ? strlen(odd->text) : 1));
}

static size_t skip_white(struct bytes text, size_t at)
{
    for (size_t size = white_size(text, at); size > 0; size = white_size(text, at))
        at += size;
    return at;
}

/* The text without whitespace, in lower case, and with one byte for all that look alike. */
static void squeeze(struct bytes text, struct buffer *squeezed)
{
    char *room = buffer_reserve(squeezed, text.size + 1);
    if (!room)
        return;
    size_t size = 0;
    for (size_t at = skip_white(text, 0); at < text.size;) {
        const struct lookalike *odd = lookalike_at(slice(text, at, text.size));
        room[size++] = (char)(odd ? odd->family : tolower((unsigned char)text.data[at]));
        at = skip_white(text, at + (odd ? strlen(odd->text) : 1));
    }
    buffer_resize(squeezed, size);
}

/* Where the whitespace before the squeezed text's byte `index` starts in the real text. */
static size_t unsqueeze(struct bytes text, size_t index)
{
    size_t at = 0;
    for (; index > 0; index--) {
        at = skip_white(text, at);
        at += unit_at(text, at).size;
    }
    return at;
}

static void describe_spacing(struct bytes space, struct buffer *message)
{
    size_t start = message->size;
    for (size_t at = 0, runs = 0; at < space.size && runs < SPACING_RUNS_MAX;) {
        const struct lookalike *kind = lookalike_at(slice(space, at, space.size));
        size_t count = 0;
        for (; kind && lookalike_at(slice(space, at, space.size)) == kind; count++)
            at += strlen(kind->text);
        if (!kind) {
            at++;
            continue;
        }
        buffer_printf(message, "%s%zu ", runs++ > 0 ? " and " : "", count);
        lookalike_describe(kind, count, message);
    }
    if (message->size == start)
        buffer_append_text(message, "none");
}

static void describe_spacings(const char *what, struct bytes real, struct bytes given,
                              struct buffer *message)
{
    buffer_printf(message, "%s differs: the file has ", what);
    describe_spacing(real, message);
    buffer_append_text(message, " where `old` has ");
    describe_spacing(given, message);
}

static struct bytes first_line(struct bytes text)
{
    const char *end = memchr(text.data, '\n', text.size);
    return end ? slice(text, 0, (size_t)(end - text.data)) : text;
}

static struct bytes last_line(struct bytes text)
{
    const char *end = memrchr(text.data, '\n', text.size);
    return end ? slice(text, (size_t)(end - text.data) + 1, text.size) : text;
}

/* Names the difference between two stretches of whitespace, and returns where in `real` it is. */
static const char *describe_gap(struct bytes real, struct bytes given, bool leading,
                                struct buffer *message)
{
    size_t real_breaks = lines_count_breaks(real);
    size_t given_breaks = lines_count_breaks(given);
    if (leading && given_breaks == 0) {
        describe_spacings("the indentation", last_line(real), given, message);
        return real.data + real.size;
    }
    if (real_breaks != given_breaks) {
        buffer_printf(message, "the file has %zu line break%s there where `old` has %zu",
                      real_breaks, real_breaks == 1 ? "" : "s", given_breaks);
    } else if (!bytes_equal(first_line(real), first_line(given))) {
        describe_spacings(real_breaks ? "trailing whitespace" : "the spacing", first_line(real),
                          first_line(given), message);
    } else if (!bytes_equal(last_line(real), last_line(given))) {
        describe_spacings("the indentation", last_line(real), last_line(given), message);
        return real.data + real.size;
    } else {
        buffer_append_text(message, "the whitespace on a blank line differs");
    }
    return real.data;
}

static void describe_units(struct bytes real, struct bytes given, struct buffer *message)
{
    const struct lookalike *in_file = lookalike_at(real);
    const struct lookalike *in_old = lookalike_at(given);
    if (!in_file || !in_old) {
        buffer_append_text(message, "the letter case differs");
        return;
    }
    buffer_printf(message, "some characters only look alike: the file has %s, the ", in_file->text);
    lookalike_describe(in_file, 1, message);
    buffer_printf(message, ", where `old` has %s, the ", in_old->text);
    lookalike_describe(in_old, 1, message);
}

/* Walks both texts from where they are known to agree once squeezed, to their first difference. */
static size_t describe_difference(struct bytes view, size_t at, struct bytes old,
                                  struct buffer *message)
{
    for (size_t old_at = 0; old_at < old.size;) {
        struct bytes real = slice(view, at, skip_white(view, at));
        struct bytes given = slice(old, old_at, skip_white(old, old_at));
        bool leading = old_at == 0;
        at += real.size;
        old_at += given.size;
        /* At its two ends, `old` need only hold the nearer part of the file's whitespace. */
        struct bytes needed = real;
        if (real.size > given.size && leading)
            needed = slice(real, real.size - given.size, real.size);
        else if (real.size > given.size && old_at == old.size)
            needed = slice(real, 0, given.size);
        if (!bytes_equal(needed, given))
            return (size_t)(describe_gap(real, given, leading, message) - view.data);
        if (old_at == old.size || at == view.size)
            break;
        struct bytes unit = unit_at(view, at);
        if (!bytes_equal(unit, unit_at(old, old_at))) {
            describe_units(unit, unit_at(old, old_at), message);
            return at;
        }
        at += unit.size;
        old_at += unit.size;
    }
    buffer_append_text(message, "the whitespace differs");
    return at;
}

/* Near matches */

static void append_excerpt(struct bytes view, size_t at, size_t lines, struct buffer *message)
{
    size_t start = at - last_line(slice(view, 0, at)).size;
    if (at - start > EXCERPT_LEAD_BYTES)
        start = utf8_cut(view, at - EXCERPT_LEAD_BYTES).size;
    size_t number = line_number(view, start);
    struct bytes rest = utf8_cut(slice(view, start, view.size), EXCERPT_BYTES);
    buffer_append_text(message, ". Copy `old` exactly from the file, which has:");
    for (size_t i = 0; i < lines && i < EXCERPT_LINES_MAX && rest.size > 0; i++) {
        struct bytes line = first_line(rest);
        buffer_printf(message, "\n%zu\t%.*s", number + i, (int)line.size, line.data);
        rest = slice(rest, line.size < rest.size ? line.size + 1 : line.size, rest.size);
    }
}

enum end {
    END_FIRST,
    END_LAST,
};

/* The longest piece at one end of `old` that occurs, as found in `text`. */
static struct bytes longest_piece(struct bytes text, struct bytes old, enum end end)
{
    struct bytes best = {text.data, 0};
    size_t high = old.size < LONGEST_NEAR_MATCH_BYTES ? old.size : LONGEST_NEAR_MATCH_BYTES;
    while (best.size < high) {
        size_t size = (best.size + high + 1) / 2;
        const char *found = find(text, end == END_FIRST ? slice(old, 0, size)
                                                        : slice(old, old.size - size, old.size));
        if (found)
            best = (struct bytes){found, size};
        else
            high = size - 1;
    }
    return best;
}

/* False if nothing in the file is near enough to be of use. */
static bool describe_nearest(struct bytes view, struct bytes old, struct buffer *message)
{
    AUTO(buffer_release) struct buffer squeezed_view = {0};
    AUTO(buffer_release) struct buffer squeezed_old = {0};
    AUTO(buffer_release) struct buffer difference = {0};
    squeeze(view, &squeezed_view);
    squeeze(old, &squeezed_old);
    struct bytes text = buffer_bytes(&squeezed_view);
    struct bytes sought = buffer_bytes(&squeezed_old);
    if (text.size == 0 || sought.size == 0)
        return false;

    size_t lines = lines_count_breaks(old) + 1;
    const char *whole = find(text, sought);
    size_t at = 0;
    if (whole) {
        size_t start = unsqueeze(view, (size_t)(whole - text.data));
        at = describe_difference(view, start, old, &difference);
    } else {
        struct bytes first = longest_piece(text, sought, END_FIRST);
        struct bytes last = longest_piece(text, sought, END_LAST);
        if (first.size < SHORTEST_NEAR_MATCH_BYTES && last.size < SHORTEST_NEAR_MATCH_BYTES)
            return false;
        const char *edge = first.size >= last.size ? first.data + first.size - 1 : last.data;
        at = skip_white(view, unsqueeze(view, (size_t)(edge - text.data)));
        buffer_printf(&difference, "it agrees with `old` only %s there",
                      first.size >= last.size ? "up to" : "from");
        lines += 2;
    }
    buffer_printf(message, ". The nearest text is at line %zu, but %s", line_number(view, at),
                  buffer_text(&difference));
    /* The difference may lie just before a piece that was found. */
    size_t before = last_line(slice(view, 0, at)).size;
    if (!whole && before < EXCERPT_LEAD_BYTES && at > before)
        at -= before + 1;
    append_excerpt(view, at, lines, message);
    return true;
}

/* The size of a prefix such as `read` and `search` put before a line, or 0. */
static size_t number_prefix_size(struct bytes line)
{
    static const char *const separators[] = {"\t", ":", "|", "\u2192"};
    size_t start = skip_white(line, 0);
    size_t end = start;
    while (end < line.size && isdigit((unsigned char)line.data[end]))
        end++;
    for (size_t i = 0; i < COUNT_OF(separators) && end > start; i++)
        if (bytes_start_with(slice(line, end, line.size), bytes_of(separators[i])))
            return end + strlen(separators[i]);
    return 0;
}

static bool describe_numbered(struct bytes view, struct bytes old, struct buffer *message)
{
    AUTO(buffer_release) struct buffer bare = {0};
    for (struct bytes rest = old; rest.size > 0;) {
        struct bytes line = first_line(rest);
        size_t end = line.size < rest.size ? line.size + 1 : line.size;
        size_t start = number_prefix_size(line);
        buffer_append(&bare, rest.data + start, end - start);
        rest = slice(rest, end, rest.size);
    }
    const char *found = bare.size < old.size ? find(view, buffer_bytes(&bare)) : NULL;
    if (found)
        buffer_printf(message,
                      ". It matches at line %zu without its line-number prefixes, which are not "
                      "part of the file; leave them out of `old` and `new`",
                      line_number(view, (size_t)(found - view.data)));
    return found != NULL;
}

static bool describe_accents(struct bytes view, struct bytes old, enum utf8_form form,
                             struct buffer *message)
{
    if (bytes_are_ascii(old) || old.size > LONGEST_NEAR_MATCH_BYTES)
        return false;
    AUTO(buffer_release) struct buffer normal = {0};
    utf8_append_normal(&normal, old, form);
    message->failed |= normal.failed;
    const char *found = normal.failed ? NULL : find(view, buffer_bytes(&normal));
    if (!found)
        return false;
    size_t at = (size_t)(found - view.data);
    buffer_printf(message,
                  ". The same text is at line %zu, but the file spells a letter and its accent as "
                  "%s, and `old` does not",
                  line_number(view, at),
                  form == UTF8_COMPOSED ? "one character (NFC)" : "separate characters (NFD)");
    append_excerpt(view, at, lines_count_breaks(old) + 1, message);
    return true;
}

enum subtx_status mismatch_none(struct bytes view, struct bytes old, struct bytes new,
                                struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer message = {0};
    buffer_append_text(&message, "`old` was not found");
    if (!bytes_are_ascii(old) && find(view, bytes_of(REPLACEMENT_CHARACTER)))
        buffer_append_text(&message, ". If the file is in a legacy encoding, give `encoding`");
    const char *done = new.size >= SHORTEST_NEAR_MATCH_BYTES ? find(view, new) : NULL;
    if (done)
        buffer_printf(&message, ". The text of `new` is already at line %zu",
                      line_number(view, (size_t)(done - view.data)));
    if (!describe_numbered(view, old, &message) &&
        !describe_accents(view, old, UTF8_DECOMPOSED, &message) &&
        !describe_accents(view, old, UTF8_COMPOSED, &message) &&
        !describe_nearest(view, old, &message))
        buffer_append_text(&message, ". Nothing like it is there; read the file and copy from it");
    if (message.failed)
        return error_memory(err);
    return error_set(err, SUBTX_INVALID, "no_match", "%s", buffer_text(&message));
}
