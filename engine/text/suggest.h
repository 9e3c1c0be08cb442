/* suggest.h: finding the name that a mistyped one was meant to be. */
#ifndef ENGINE_TEXT_SUGGEST_H
#define ENGINE_TEXT_SUGGEST_H

#include "journal/base/buffer.h"

/* Set `typed`, offer every known name, then read `best`. */
struct suggestion {
    struct bytes typed;
    const char *best; /* NULL if none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
