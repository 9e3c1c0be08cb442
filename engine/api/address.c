#include "engine/api/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum {
    BACKLOG = 128,
};

static bool parse_host(struct bytes host, uint16_t port, struct address *address)
{
    char text[INET6_ADDRSTRLEN] = "";
    bool bracketed = host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    if (bracketed)
        host = (struct bytes){host.data + 1, host.size - 2};
    if (host.size >= sizeof text)
        return false;
    memcpy(text, host.data, host.size);
    if (bracketed) {
        *address =
            (struct address){.socket.six = {.sin6_family = AF_INET6, .sin6_port = htons(port)},
                             .size = sizeof address->socket.six};
        return inet_pton(AF_INET6, text, &address->socket.six.sin6_addr) == 1;
    }
    *address = (struct address){.socket.four = {.sin_family = AF_INET, .sin_port = htons(port)},
                                .size = sizeof address->socket.four};
    bool is_local = !*text || strcasecmp(text, "localhost") == 0;
    return inet_pton(AF_INET, is_local ? "127.0.0.1" : text, &address->socket.four.sin_addr) == 1;
}

enum subtx_status address_parse(const char *text, struct address *address, struct subtx_error *err)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    unsigned long port = strtoul(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, DIGITS)] || port > UINT16_MAX ||
        !parse_host((struct bytes){text, colon ? (size_t)(colon - text) : 0}, (uint16_t)port,
                    address))
        return error_set(err, SUBTX_INVALID, "usage",
                         "--listen takes a numeric address and a port, such as 127.0.0.1:7878 or "
                         "[::1]:7878, not %s",
                         text);
    return SUBTX_OK;
}

bool address_is_loopback(const struct address *address)
{
    if (address->socket.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->socket.six.sin6_addr);
    return ntohl(address->socket.four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool address_names_loopback(const char *host)
{
    size_t size = host[0] == '[' && strchr(host, ']') ? strcspn(host, "]") + 1 : strcspn(host, ":");
    const char *port = host + size + (host[size] == ':');
    struct address address;
    return size > 0 && !port[strspn(port, DIGITS)] &&
           parse_host((struct bytes){host, size}, 0, &address) && address_is_loopback(&address);
}

void address_describe(const struct address *address, struct buffer *text)
{
    char host[INET6_ADDRSTRLEN] = "";
    if (address->socket.any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->socket.six.sin6_addr, host, sizeof host);
        buffer_printf(text, "[%s]:%d", host, ntohs(address->socket.six.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->socket.four.sin_addr, host, sizeof host);
        buffer_printf(text, "%s:%d", host, ntohs(address->socket.four.sin_port));
    }
}

enum subtx_status address_listen(struct address *address, int *fd, struct subtx_error *err)
{
    struct sockaddr *any = &address->socket.any;
    AUTO_CLOSE int made = socket(any->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made >= 0 && setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(made, any, address->size) == 0 && listen(made, BACKLOG) == 0 &&
        getsockname(made, any, &address->size) == 0) {
        *fd = take_fd(&made);
        return SUBTX_OK;
    }
    int cause = errno;
    AUTO(buffer_release) struct buffer text = {0};
    address_describe(address, &text);
    return error_set(err, SUBTX_IO, "cannot_listen",
                     "cannot listen on %s: %s; choose another address with --listen",
                     buffer_text(&text), strerror(cause));
}
