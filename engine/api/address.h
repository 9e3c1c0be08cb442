/* address.h: where the server listens. */
#ifndef ENGINE_API_ADDRESS_H
#define ENGINE_API_ADDRESS_H

#include "journal/base/buffer.h"
#include "journal/base/error.h"

#include <netinet/in.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } socket;
    socklen_t size;
};

/* HOST:PORT, or PORT alone for 127.0.0.1. HOST is a numeric address or `localhost`. */
MUST_CHECK enum subtx_status address_parse(const char *text, struct address *address,
                                           struct subtx_error *err);
bool address_is_loopback(const struct address *address);
/* The same of a `Host` header, whose port is optional. */
bool address_names_loopback(const char *host);
/* Appends HOST:PORT. */
void address_describe(const struct address *address, struct buffer *text);
/* Gives a listening socket, and fills in the port if it was 0. */
MUST_CHECK enum subtx_status address_listen(struct address *address, int *fd,
                                            struct subtx_error *err);

#endif
