/* transcript.h: the head and the tail of a command's output, in constant memory. */
#ifndef ENGINE_CONFINE_PROCESS_TRANSCRIPT_H
#define ENGINE_CONFINE_PROCESS_TRANSCRIPT_H

#include "journal/base/buffer.h"

#include <stdint.h>

/* Zero is empty. */
struct transcript {
    struct buffer head;
    struct buffer tail;
    uint64_t size;
};

void transcript_release(struct transcript *transcript);
void transcript_add(struct transcript *transcript, struct bytes output);
/* Appends at most 48 KiB of UTF-8 without NUL, and a notice in place of what is left out. */
void transcript_render(const struct transcript *transcript, struct buffer *text);

#endif
