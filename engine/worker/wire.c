#include "engine/worker/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

struct frame_header {
    int kind;
    int number;
    size_t size;
};

static int send_all(int fd, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t sent = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return -errno;
        if (sent > 0)
            bytes = (struct bytes){bytes.data + sent, bytes.size - (size_t)sent};
    }
    return 0;
}

int wire_send(int fd, struct frame frame)
{
    struct frame_header header = {frame.kind, frame.number, frame.body.size};
    int rc = send_all(fd, (struct bytes){(const char *)&header, sizeof header});
    return rc < 0 ? rc : send_all(fd, frame.body);
}

static enum wire_state fill(struct buffer *held, int fd, size_t size)
{
    while (held->size < size) {
        char *room = buffer_reserve(held, size - held->size);
        ssize_t got = room ? recv(fd, room, size - held->size, MSG_DONTWAIT) : 0;
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return WIRE_QUIET;
        if (got <= 0)
            return WIRE_CLOSED;
        buffer_resize(held, held->size + (size_t)got);
    }
    return WIRE_FRAME;
}

enum wire_state wire_receive(struct wire_reader *reader, int fd, struct frame *frame)
{
    if (reader->delivered)
        wire_reader_release(reader);
    struct frame_header header;
    enum wire_state state = fill(&reader->held, fd, sizeof header);
    if (state != WIRE_FRAME)
        return state;
    memcpy(&header, buffer_text(&reader->held), sizeof header);
    state = fill(&reader->held, fd, sizeof header + header.size);
    reader->delivered = state == WIRE_FRAME;
    if (reader->delivered)
        *frame = (struct frame){
            header.kind, header.number, {reader->held.data + sizeof header, header.size}};
    return state;
}

void wire_reader_release(struct wire_reader *reader)
{
    buffer_release(&reader->held);
    *reader = (struct wire_reader){0};
}

int wire_arm(int fd)
{
    if (fcntl(fd, F_SETOWN, getpid()) != 0 || fcntl(fd, F_SETSIG, SIGTERM) != 0 ||
        fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK) != 0)
        return -errno;
    /* What happened before now raised nothing. */
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0)
        (void)raise(SIGTERM);
    return 0;
}

void wire_disarm(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
}
