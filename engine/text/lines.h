/* lines.h: text as lines, and which lines of a new version are lines of the old. */
#ifndef ENGINE_TEXT_LINES_H
#define ENGINE_TEXT_LINES_H

#include "journal/base/arena.h"

#include <stdint.h>

#define LINE_UNPAIRED UINT32_MAX

/* A line includes its LF; the last may have none. */
struct lines {
    const char *text;
    uint32_t *starts; /* `count` of them, and then the text's size */
    uint32_t count;
};

/* `text` is borrowed, and under 4 GiB. False without memory. */
MUST_CHECK bool lines_split(struct arena *arena, struct bytes text, struct lines *lines);
struct bytes lines_at(const struct lines *lines, uint32_t index);

/*
 * For each line of `after`, the index of the equal line of `before` that it continues, or
 * LINE_UNPAIRED. No line is used twice. It takes O(n log n) time. NULL without memory.
 */
uint32_t *lines_pair(struct arena *arena, const struct lines *before, const struct lines *after);

size_t lines_count_breaks(struct bytes text);

#endif
