#include "engine/proxy/stream.h"

#include "engine/proxy/head.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

bool stream_send(int fd, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, bytes.data, bytes.size, MSG_NOSIGNAL));
        if (sent < 0)
            return false;
        bytes = bytes_after(bytes, (size_t)sent);
    }
    return true;
}

bool stream_is_full(const struct stream *stream)
{
    return stream->end - stream->start == STREAM_BYTES;
}

/* As recv(). */
static ssize_t receive(struct stream *stream)
{
    if (stream_is_full(stream))
        return -1;
    memmove(stream->data, stream->data + stream->start, stream->end - stream->start);
    stream->end -= stream->start;
    stream->start = 0;
    ssize_t size = TEMP_FAILURE_RETRY(
        recv(stream->fd, stream->data + stream->end, STREAM_BYTES - stream->end, 0));
    stream->end += size > 0 ? (size_t)size : 0;
    return size;
}

static struct bytes take(struct stream *stream, uint64_t at_most)
{
    size_t size = stream->end - stream->start;
    struct bytes taken = {stream->data + stream->start, at_most < size ? (size_t)at_most : size};
    stream->start += taken.size;
    return taken;
}

/* Moves `*size`, a count of the bytes that wait, past the end of the next line. */
static bool await_line(struct stream *stream, size_t *size)
{
    do {
        if (stream->start + *size == stream->end && receive(stream) <= 0)
            return false;
    } while (stream->data[stream->start + (*size)++] != '\n');
    return true;
}

static bool is_empty_line(struct bytes line)
{
    return bytes_equal(line, bytes_of("\r\n")) || bytes_equal(line, bytes_of("\n"));
}

bool stream_take_head(struct stream *stream, struct bytes *head)
{
    for (size_t line = 0, size = 0; await_line(stream, &size); line = size) {
        if (is_empty_line((struct bytes){stream->data + stream->start + line, size - line})) {
            *head = take(stream, size);
            return true;
        }
    }
    return false;
}

static bool take_line(struct stream *stream, struct bytes *line)
{
    size_t size = 0;
    bool is_whole = await_line(stream, &size);
    *line = take(stream, size);
    return is_whole;
}

bool stream_copy(struct stream *stream, uint64_t size, int to_fd)
{
    while (size > 0) {
        if (stream->start == stream->end && receive(stream) <= 0)
            return false;
        struct bytes part = take(stream, size);
        if (!stream_send(to_fd, part))
            return false;
        size -= part.size;
    }
    return true;
}

bool stream_copy_chunks(struct stream *stream, int to_fd)
{
    struct bytes line;
    for (uint64_t size = 0; take_line(stream, &line) && head_parse_chunk(line, &size);) {
        if (size == 0)
            return stream_take_head(stream, &line) && stream_send(to_fd, bytes_of("0\r\n\r\n"));
        char start[24];
        snprintf(start, sizeof start, "%" PRIx64 "\r\n", size);
        if (!stream_send(to_fd, bytes_of(start)) || !stream_copy(stream, size, to_fd) ||
            !take_line(stream, &line) || !is_empty_line(line) ||
            !stream_send(to_fd, bytes_of("\r\n")))
            return false;
    }
    return false;
}

bool stream_copy_rest(struct stream *stream, int to_fd)
{
    ssize_t size = 0;
    do {
        struct bytes part = take(stream, STREAM_BYTES);
        if (to_fd >= 0 && !stream_send(to_fd, part))
            return false;
    } while ((size = receive(stream)) > 0);
    return size == 0;
}
