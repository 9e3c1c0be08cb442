/*
 * raw.h: picking pieces out of JSON text without parsing it.
 *
 * An id must go back as it came, whatever a double would make of its digits, and also when the
 * message around it is malformed or too large to keep. Nothing here validates: check what it finds.
 */
#ifndef ENGINE_RPC_RAW_H
#define ENGINE_RPC_RAW_H

#include "journal/base/buffer.h"

enum {
    RAW_VALUE_LIMIT_BYTES = 4096,
};

struct raw_position {
    size_t depth;
    bool in_string;
    bool escaped;
};

/* Set `path` and zero the rest. */
struct raw_search {
    const char *const *path; /* keys from the outermost object inwards, then NULL */
    struct raw_position position;
    size_t matched; /* keys of the path that lead to where the text now is */
    char key[24];   /* the last string, cut short */
    size_t key_size;
    enum {
        RAW_SEEKING,
        RAW_TAKING,
        RAW_FOUND,
        RAW_ABSENT
    } state;
    char value[RAW_VALUE_LIMIT_BYTES];
    size_t value_size;
};

/* Takes the text in pieces of any size. Only keys that are written without escapes can match. */
void raw_search_feed(struct raw_search *search, struct bytes text);
/* The text of the member's value. Empty if it is absent, too long, an object or an array. */
struct bytes raw_search_value(const struct raw_search *search);

/* Takes the next item off the text of an array, which starts at its `[`. Empty at the end. */
struct bytes raw_next_item(struct bytes *array);

#endif
