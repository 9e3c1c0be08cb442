#include "engine/agent/answer.h"

#include <string.h>

enum {
    NOTICE_BYTES = 120,
};

void answer_release(struct subtx_answer *answer)
{
    buffer_release(&answer->text);
}

void subtx_answer_add(struct subtx_answer *answer, const char *text, size_t size)
{
    /* One byte more than fits, so that rendering sees the excess. */
    size_t room = ANSWER_LIMIT_BYTES + 1 - answer->text.size;
    buffer_append(&answer->text, text, size < room ? size : room);
    answer->given_bytes += size;
}

void answer_add_text(struct subtx_answer *answer, const char *text)
{
    subtx_answer_add(answer, text, strlen(text));
}

void answer_render(const struct subtx_answer *answer, const char *footer, struct buffer *out)
{
    size_t start = out->size;
    size_t limit = ANSWER_LIMIT_BYTES - strlen(footer);
    struct bytes text = buffer_bytes(&answer->text);
    if (utf8_append_bounded(out, text, limit)) {
        buffer_resize(out, start);
        utf8_append_bounded(out, text, limit - NOTICE_BYTES);
        buffer_printf(out, "\n[Cut here: the result has %zu bytes and the limit is 64 KiB.]",
                      answer->given_bytes);
    }
    buffer_append_text(out, footer);
    out->failed |= answer->text.failed;
}
