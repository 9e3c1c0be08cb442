/* buffer.h: bytes that travel with their length, and a growing buffer of them. */
#ifndef JOURNAL_BASE_BUFFER_H
#define JOURNAL_BASE_BUFFER_H

#include "journal/base/cleanup.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* Borrowed. `data` may be NULL when `size` is 0. */
struct bytes {
    const char *data;
    size_t size;
};

struct bytes bytes_of(const char *text);
/* Those of a variable, as a key. */
#define BYTES_OF_VALUE(value) ((struct bytes){(const char *)&(value), sizeof(value)})
bool bytes_equal(struct bytes a, struct bytes b);
bool bytes_start_with(struct bytes bytes, struct bytes prefix);
bool bytes_are_ascii(struct bytes bytes);
/* False if `text` is NULL. */
bool text_starts_with(const char *text, const char *prefix);
/* NUL is in no set. */
bool byte_is_one_of(char byte, const char *set);

/* All but the first `size`, which must be there. */
struct bytes bytes_after(struct bytes bytes, size_t size);
/* Without any of `set` at its start, or at either end. */
struct bytes bytes_skip(struct bytes bytes, const char *set);
struct bytes bytes_trim(struct bytes bytes, const char *set);

/* These take something off the start of `rest`. */
struct bytes bytes_take(struct bytes *rest, size_t size);
/* All up to the first `separator`, or to the end. The separator is dropped. */
struct bytes bytes_take_until(struct bytes *rest, char separator);
/* One line, without its LF or CRLF. */
struct bytes bytes_take_line(struct bytes *rest);
/* False, and nothing is taken, if it does not start so. */
bool bytes_take_prefix(struct bytes *rest, const char *prefix);

/*
 * Zero is empty. A failed allocation sets `failed` and makes later appends do nothing, so check
 * once, after the last. The contents are always followed by a NUL.
 */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_release(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_byte(struct buffer *buffer, int byte);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
/* Makes room for `size` more bytes and returns where they go, or NULL. Then call buffer_resize. */
char *buffer_reserve(struct buffer *buffer, size_t size);
/* Cuts the contents, or takes in bytes that were written to reserved room. */
void buffer_resize(struct buffer *buffer, size_t size);
/* The contents, never NULL; valid until the next change. */
const char *buffer_text(const struct buffer *buffer);
struct bytes buffer_bytes(const struct buffer *buffer);
/* Hands the contents to the caller to free, and empties the buffer. NULL if it had failed. */
char *buffer_take(struct buffer *buffer);

/* A formatted string for the caller to free, or NULL. */
PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);

/* Takes bytes as they are read; returns 0 or a negative errno value. */
struct sink {
    int (*take)(void *context, struct bytes chunk);
    void *context;
};

/* A sink that appends to a buffer. */
struct sink sink_to_buffer(struct buffer *buffer);

#endif
