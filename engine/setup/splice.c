#include "engine/setup/splice.h"

#include "journal/base/utf8.h"

#include <string.h>

const char *splice_line_ending(const struct buffer *text)
{
    size_t first = strcspn(buffer_text(text), "\n");
    return first < text->size && splice_break_before(text, first + 1) == 2 ? "\r\n" : "\n";
}

size_t splice_start(const struct buffer *text)
{
    return text_starts_with(buffer_text(text), UTF8_MARK) ? strlen(UTF8_MARK) : 0;
}

size_t splice_break_at(const struct buffer *text, size_t at)
{
    const char *rest = buffer_text(text) + at;
    return text_starts_with(rest, "\r\n") ? 2 : *rest == '\n';
}

size_t splice_break_before(const struct buffer *text, size_t at)
{
    if (at == 0 || text->data[at - 1] != '\n')
        return 0;
    return at > 1 && text->data[at - 2] == '\r' ? 2 : 1;
}

void splice_text(struct buffer *text, size_t start, size_t end, const char *replacement)
{
    struct buffer result = {.failed = text->failed};
    buffer_append(&result, buffer_text(text), start);
    buffer_append_text(&result, replacement);
    buffer_append(&result, buffer_text(text) + end, text->size - end);
    if (result.failed) {
        buffer_release(&result);
        text->failed = true;
        return;
    }
    buffer_release(text);
    *text = result;
}
