#include "engine/hooks/intent.h"

#include "engine/json/json.h"
#include "journal/base/hash.h"
#include "journal/base/map.h"
#include "journal/base/utf8.h"

#include <string.h>

/* Each replacement copies the file. Past this, the result counts as unforeseeable. */
#define COPIED_MAX_BYTES ((size_t)256 << 20)

/* Never 0, and exact in JSON. */
static int64_t digest(struct bytes text)
{
    return (int64_t)(hash_short(text, 0) >> 12) + 1;
}

static void append_plain(struct buffer *out, struct bytes text)
{
    bytes_take_prefix(&text, UTF8_MARK);
    while (text.size > 0) {
        struct bytes piece = bytes_take_until(&text, '\r');
        buffer_append(out, piece.data, piece.size);
    }
}

static void append_given(struct buffer *out, const char *pieces)
{
    AUTO(buffer_release) struct buffer joined = {0};
    json_join_pieces(&joined, bytes_of(pieces));
    append_plain(out, buffer_bytes(&joined));
    out->failed |= joined.failed;
}

static int64_t digest_file(struct bytes plain)
{
    while (plain.size > 0 && plain.data[plain.size - 1] == '\n')
        plain.size--;
    return digest(plain);
}

static int64_t digest_next_line(struct bytes *rest)
{
    return digest(bytes_trim(bytes_take_until(rest, '\n'), " \t\r"));
}

int64_t intent_sum(struct bytes content)
{
    int64_t sum = 0;
    bytes_take_prefix(&content, UTF8_MARK);
    while (content.size > 0 && byte_is_one_of(content.data[content.size - 1], "\r\n"))
        content.size--;
    while (content.size > 0)
        sum = (sum + digest(bytes_trim(bytes_take_until(&content, '\n'), "\r"))) % INTENT_SUMS;
    return sum;
}

/* Looks from `*from` on, and moves that to the last byte put in. False if there is no match. */
static bool replace(struct buffer *text, const struct replacement *replacement, size_t *from)
{
    AUTO(buffer_release) struct buffer old = {0};
    AUTO(buffer_release) struct buffer new = {0};
    AUTO(buffer_release) struct buffer result = {0};
    append_given(&old, replacement->old_text);
    append_given(&new, replacement->new_text);
    if (old.size == 0 && text->size > 0)
        return false;
    struct bytes rest = {buffer_text(text), text->size};
    size_t skipped = *from;
    bool found = false;
    do {
        const char *at =
            memmem(rest.data + skipped, rest.size - skipped, buffer_text(&old), old.size);
        if (!at)
            break;
        buffer_append(&result, rest.data, (size_t)(at - rest.data));
        buffer_append(&result, new.data, new.size);
        rest = bytes_after(rest, (size_t)(at - rest.data) + old.size);
        skipped = 0;
        found = true;
    } while (replacement->everywhere && rest.size > 0 && result.size < COPIED_MAX_BYTES);
    *from = result.size > 0 ? result.size - 1 : 0;
    buffer_append(&result, rest.data, rest.size);
    struct buffer former = *text;
    *text = result;
    result = former;
    return found && !old.failed && !new.failed && !text->failed && text->size < COPIED_MAX_BYTES;
}

/* An edit by lines leaves a line break in front. False if the tool would have to guess. */
static bool foresee(const struct hook_target *target, struct bytes source, struct buffer *text)
{
    bool by_lines = target->effect == TARGET_EDITS_LINES;
    buffer_append_text(text, by_lines ? "\n" : "");
    if (target->effect != TARGET_WRITES)
        append_plain(text, source);
    if (by_lines && text->size > 0 && text->data[text->size - 1] != '\n')
        buffer_append_byte(text, '\n');
    size_t from = 0;
    size_t copied = 0;
    for (size_t i = 0; i < target->replacements.count; i++) {
        const struct replacement *replacement = target->replacements.items[i];
        /* A hunk without old lines adds to the end. */
        bool appends = by_lines && strcmp(replacement->old_text, "\n") == 0;
        size_t at = appends ? text->size - 1 : by_lines ? from : 0;
        copied += text->size;
        if (text->failed || copied > COPIED_MAX_BYTES || !replace(text, replacement, &at))
            return false;
        from = appends ? from : at;
    }
    return !text->failed;
}

static void find_added_lines(struct bytes source, const struct buffer *result,
                             struct tool_intent *intent)
{
    AUTO(arena_release) struct arena arena = {0};
    struct map seen = {0};
    for (int64_t line = digest(bytes_of(""));; line = digest_next_line(&source)) {
        map_put(&seen, &arena, BYTES_OF_VALUE(line), "");
        if (source.size == 0)
            break;
    }
    size_t count = 0;
    for (struct bytes rest = buffer_bytes(result); rest.size > 0 && count < INTENT_LINES;) {
        int64_t line = digest_next_line(&rest);
        if (map_get(&seen, BYTES_OF_VALUE(line)))
            continue;
        map_put(&seen, &arena, BYTES_OF_VALUE(line), "");
        intent->lines[count++] = line;
    }
}

struct tool_intent intent_of(const struct hook_target *target, struct bytes source)
{
    struct tool_intent intent = {.removes = target->effect == TARGET_REMOVES_FILE};
    AUTO(buffer_release) struct buffer result = {0};
    bool by_lines = target->effect == TARGET_EDITS_LINES;
    if (intent.removes || target->effect == TARGET_UNKNOWN)
        return intent;
    intent.edits = target->effect != TARGET_WRITES;
    if (foresee(target, source, &result)) {
        struct bytes whole = bytes_after(buffer_bytes(&result), by_lines);
        intent.result = digest_file(whole);
        intent.sum_before = intent_sum(source);
        intent.sum_added = (intent_sum(whole) + INTENT_SUMS - intent.sum_before) % INTENT_SUMS;
    } else {
        /* Wherever the hunks may go, these are their lines. */
        buffer_release(&result);
        for (size_t i = 0; by_lines && i < target->replacements.count; i++)
            append_given(&result,
                         ((const struct replacement *)target->replacements.items[i])->new_text);
    }
    find_added_lines(source, &result, &intent);
    return intent;
}

enum likeness intent_compare(const struct tool_intent *intent, struct bytes content)
{
    if (intent->removes || !content.data)
        return intent->removes && !content.data ? LIKENESS_SAME : LIKENESS_NONE;
    AUTO(buffer_release) struct buffer plain = {0};
    append_plain(&plain, content);
    if (!plain.failed && digest_file(buffer_bytes(&plain)) == intent->result)
        return LIKENESS_SAME;
    /* A tool that writes in place leaves the file empty if it dies, or the disk is full. */
    if (plain.failed || !intent->lines[0] || content.size == 0)
        return LIKENESS_SOME;
    for (struct bytes rest = buffer_bytes(&plain); rest.size > 0;) {
        int64_t line = digest_next_line(&rest);
        for (size_t i = 0; i < INTENT_LINES; i++)
            if (intent->lines[i] == line)
                return LIKENESS_SOME;
    }
    return LIKENESS_NONE;
}
