#include "journal/base/buffer.h"

#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && bytes_start_with(a, b);
}

bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return prefix.size == 0 ||
           (bytes.size >= prefix.size && memcmp(bytes.data, prefix.data, prefix.size) == 0);
}

bool bytes_are_ascii(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((unsigned char)bytes.data[i] >= 0x80)
            return false;
    return true;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool byte_is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

struct bytes bytes_after(struct bytes bytes, size_t size)
{
    return (struct bytes){bytes.data + size, bytes.size - size};
}

struct bytes bytes_skip(struct bytes bytes, const char *set)
{
    while (bytes.size > 0 && byte_is_one_of(bytes.data[0], set))
        bytes = bytes_after(bytes, 1);
    return bytes;
}

struct bytes bytes_trim(struct bytes bytes, const char *set)
{
    while (bytes.size > 0 && byte_is_one_of(bytes.data[bytes.size - 1], set))
        bytes.size--;
    return bytes_skip(bytes, set);
}

struct bytes bytes_take(struct bytes *rest, size_t size)
{
    struct bytes taken = {rest->data, size};
    *rest = bytes_after(*rest, size);
    return taken;
}

struct bytes bytes_take_until(struct bytes *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    struct bytes taken = bytes_take(rest, end ? (size_t)(end - rest->data) : rest->size);
    bytes_take(rest, end != NULL);
    return taken;
}

struct bytes bytes_take_line(struct bytes *rest)
{
    struct bytes line = bytes_take_until(rest, '\n');
    line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
    return line;
}

bool bytes_take_prefix(struct bytes *rest, const char *prefix)
{
    bool found = bytes_start_with(*rest, bytes_of(prefix));
    if (found)
        bytes_take(rest, strlen(prefix));
    return found;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        buffer->failed = true;
    if (buffer->failed)
        return NULL;

    size_t needed = buffer->size + size + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t capacity = buffer->capacity + buffer->capacity / 2 + 64;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        data[buffer->size] = '\0';
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
    if (!buffer->data)
        return;
    assert(size < buffer->capacity);
    buffer->size = size;
    buffer->data[size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *room = size > 0 ? buffer_reserve(buffer, size) : NULL;
    if (!room)
        return;
    memcpy(room, data, size);
    buffer_resize(buffer, buffer->size + size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_byte(struct buffer *buffer, int byte)
{
    unsigned char value = (unsigned char)byte;
    buffer_append(buffer, &value, 1);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        buffer->failed = true;
    char *room = buffer_reserve(buffer, (size_t)length);
    if (!room)
        return;
    vsnprintf(room, (size_t)length + 1, format, arguments);
    buffer->size += (size_t)length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer_text(buffer), buffer->size};
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer_reserve(buffer, 0) ? take_pointer(&buffer->data) : NULL;
    buffer_release(buffer);
    return data;
}

char *text_format(const char *format, ...)
{
    struct buffer buffer = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&buffer, format, arguments);
    va_end(arguments);
    return buffer_take(&buffer);
}

static int append_chunk(void *buffer, struct bytes chunk)
{
    buffer_append(buffer, chunk.data, chunk.size);
    return ((const struct buffer *)buffer)->failed ? -ENOMEM : 0;
}

struct sink sink_to_buffer(struct buffer *buffer)
{
    return (struct sink){append_chunk, buffer};
}
