/* stream.h: reading from one blocking socket, and copying to another. False is any failure. */
#ifndef ENGINE_PROXY_STREAM_H
#define ENGINE_PROXY_STREAM_H

#include "journal/base/buffer.h"

#include <stdint.h>

enum {
    STREAM_BYTES = 64 << 10, /* the longest head or line */
};

struct stream {
    int fd;
    size_t start; /* of what was received and not yet taken */
    size_t end;
    char data[STREAM_BYTES];
};

bool stream_send(int fd, struct bytes bytes);

/* Takes all up to and with the first empty line. It is valid until the stream is next used. */
bool stream_take_head(struct stream *stream, struct bytes *head);
/* Whether a failure was for want of room. */
bool stream_is_full(const struct stream *stream);

bool stream_copy(struct stream *stream, uint64_t size, int to_fd);
/* A chunked body, less its extensions and trailers. */
bool stream_copy_chunks(struct stream *stream, int to_fd);
/* Until the peer has no more to send. A `to_fd` of -1 discards it. */
bool stream_copy_rest(struct stream *stream, int to_fd);

#endif
