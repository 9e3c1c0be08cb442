/*
 * edit.h: changing a file's text through its view (codec.h), and keeping every other byte.
 *
 * These functions are pure. Text arguments are UTF-8 and literal, except that their line breaks
 * become the file's own: a line that stays keeps its ending, and a new one takes its neighbour's.
 * `encoding` may be NULL. The new contents replace those of `output`, which means nothing after a
 * failure.
 *
 * Where a file has bytes that cannot be decoded, new text that holds U+FFFD is refused
 * ("undecodable"), and so is any that is not ASCII unless the encoding is known ("needs_encoding").
 */
#ifndef ENGINE_TEXT_EDIT_H
#define ENGINE_TEXT_EDIT_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

enum {
    TEXT_LIMIT_BYTES = 64 << 20, /* of a file that is edited, before and after */
};

struct text_edit {
    struct bytes old; /* not empty */
    struct bytes new;
    bool all;
    const char *encoding;
};

struct text_edited {
    size_t count;      /* of replacements */
    size_t first_line; /* from 1 */
};

/*
 * SUBTX_INVALID, with code "no_match", "ambiguous_match" or "binary_file" and a message that tells
 * how to succeed; SUBTX_LIMIT ("text_too_large") past the limit.
 */
MUST_CHECK enum subtx_status text_edit(struct bytes file, const struct text_edit *edit,
                                       struct buffer *output, struct text_edited *edited,
                                       struct subtx_error *err);

/*
 * Gives `text` in the form of `file`. That form is dropped, and the text is encoded afresh, if the
 * file is empty, binary, past the limit, or has the mark of another `encoding` than is asked for.
 */
MUST_CHECK enum subtx_status text_rewrite(struct bytes file, struct bytes text,
                                          const char *encoding, struct buffer *output,
                                          struct subtx_error *err);

/* The refusal of a text past the limit. */
MUST_CHECK enum subtx_status text_too_large(struct subtx_error *err);

#endif
