/* lookalike.h: characters that a reader takes for plain ASCII ones, or does not see at all. */
#ifndef ENGINE_TEXT_LOOKALIKE_H
#define ENGINE_TEXT_LOOKALIKE_H

#include "journal/base/buffer.h"

struct lookalike {
    const char *text; /* UTF-8 */
    char family;      /* the same for all that look alike; a space for the blank and invisible */
    const char *name;
};

/* The one with which `text` starts, or NULL. The plain members of each family are among them. */
const struct lookalike *lookalike_at(struct bytes text);
/* Appends its name, with its code point unless it is ASCII. */
void lookalike_describe(const struct lookalike *lookalike, size_t count, struct buffer *out);

#endif
