#include "engine/confine/process/transcript.h"

#include "engine/agent/answer.h"
#include "journal/base/utf8.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEAD_BYTES = 16 << 10,
    TAIL_BYTES = 32 << 10,
};

void transcript_release(struct transcript *transcript)
{
    buffer_release(&transcript->head);
    buffer_release(&transcript->tail);
}

void transcript_add(struct transcript *transcript, struct bytes output)
{
    struct buffer *tail = &transcript->tail;
    size_t space = HEAD_BYTES - transcript->head.size;
    size_t first = output.size < space ? output.size : space;
    transcript->size += output.size;
    buffer_append(&transcript->head, output.data, first);
    buffer_append(tail, output.data + first, output.size - first);
    if (tail->size > 2 * TAIL_BYTES) {
        memmove(tail->data, tail->data + tail->size - TAIL_BYTES, TAIL_BYTES);
        buffer_resize(tail, TAIL_BYTES);
    }
}

void transcript_render(const struct transcript *transcript, struct buffer *text)
{
    /* Cleaned before it is cut, because a byte that is no text becomes three. */
    AUTO(buffer_release) struct buffer kept = {0};
    AUTO(buffer_release) struct buffer clean = {0};
    buffer_append(&kept, transcript->head.data, transcript->head.size);
    buffer_append(&kept, transcript->tail.data, transcript->tail.size);
    utf8_append_bounded(&clean, buffer_bytes(&kept), 3 * kept.size);
    text->failed |=
        transcript->head.failed || transcript->tail.failed || kept.failed || clean.failed;
    if (clean.size <= HEAD_BYTES + TAIL_BYTES && kept.size == transcript->size) {
        buffer_append(text, clean.data, clean.size);
        return;
    }
    if (clean.size < TAIL_BYTES)
        return; /* for lack of memory */
    struct bytes head = utf8_cut(buffer_bytes(&clean), HEAD_BYTES);
    const char *tail = clean.data + clean.size - TAIL_BYTES;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    buffer_append(text, head.data, head.size);
    buffer_printf(text, "\n[the middle of %" PRIu64 " bytes of output is left out]\n%s",
                  transcript->size, tail);
}
