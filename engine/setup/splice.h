/* splice.h: what the editors of JSON and TOML share: line endings, and replacing a part. */
#ifndef ENGINE_SETUP_SPLICE_H
#define ENGINE_SETUP_SPLICE_H

#include "journal/base/buffer.h"

/* That of the first line, or else "\n". */
const char *splice_line_ending(const struct buffer *text);
/* Where the text starts, after any byte-order mark. */
size_t splice_start(const struct buffer *text);
/* The size of the line ending that starts at `at`, or that ends there; 0 if there is none. */
size_t splice_break_at(const struct buffer *text, size_t at);
size_t splice_break_before(const struct buffer *text, size_t at);
/* A failure shows in `text`. */
void splice_text(struct buffer *text, size_t start, size_t end, const char *replacement);

#endif
