#include "engine/proxy/exchange.h"

#include "engine/proxy/stream.h"
#include "engine/proxy/upstream.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define BAD_REQUEST "400 Bad Request"
#define FORBIDDEN "403 Forbidden"
#define BAD_GATEWAY "502 Bad Gateway"

enum {
    CONNECT_TIMEOUT_S = 10, /* for each address */
    NOTE_BYTES = 1024,
    PROXY_LOGIN_REQUIRED = 407,
};

struct exchange {
    const struct exchange_terms *terms;
    struct request_head request; /* its text is gone once `client` is read again */
    char target[HOST_NAME_BYTES + sizeof ":65535"];
    struct upstream upstream;
    struct stream client;
    struct stream server;
};

/* Answers in the server's place. Always false. */
PRINTF_LIKE(3, 4)
static bool refuse(const struct exchange *exchange, const char *status, const char *format, ...)
{
    char why[NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    exchange->terms->note(exchange->terms->context, why);
    AUTO_FREE char *response =
        text_format("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                    "Connection: close\r\n\r\nsubtx: %s\n",
                    status, strlen(why) + strlen("subtx: \n"), why);
    if (response)
        stream_send(exchange->client.fd, bytes_of(response));
    return false;
}

/* Connecting */

static void release_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* As getaddrinfo(). */
static int look_up(const struct host *host, struct addrinfo **addresses)
{
    char name[sizeof host->name];
    char port[8];
    struct bytes bare = bytes_trim(bytes_of(host->name), "[]");
    snprintf(name, sizeof name, "%.*s", (int)bare.size, bare.data);
    snprintf(port, sizeof port, "%d", host->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    return getaddrinfo(host_is_localhost(host) ? "localhost" : name, port, &hints, addresses);
}

/*
 * Gives each local address that no rule names the family AF_UNSPEC. If that leaves none, the
 * request is refused.
 */
static bool strike_local(const struct exchange *exchange, struct addrinfo *addresses)
{
    struct ifaddrs *interfaces = NULL;
    if (!exchange->request.host.is_address && getifaddrs(&interfaces) != 0)
        return refuse(exchange, BAD_GATEWAY, "%s was refused: cannot list this machine's addresses",
                      exchange->target);
    struct host struck = {0};
    bool has_any = false;
    for (struct addrinfo *each = addresses; each; each = each->ai_next) {
        struct host host;
        if (host_from_socket(each->ai_addr, &host) &&
            (!host_is_local(&host, interfaces) ||
             host_is_own_address(&exchange->request.host, &host) ||
             host_is_allowed(&host, &exchange->terms->rules))) {
            has_any = true;
            continue;
        }
        each->ai_family = AF_UNSPEC;
        if (!struck.is_address || struck.name[0] == '[') /* more servers listen on IPv4 */
            struck = host;
    }
    freeifaddrs(interfaces);
    return has_any ||
           refuse(exchange, FORBIDDEN,
                  "%s was refused, because it leads to a local address; --allow-host %s:%d lets it "
                  "through",
                  exchange->target, struck.name, struck.port);
}

static void send_at_once(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void limit_sending(int fd, time_t seconds)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

/* A socket, or a negative errno value. */
static int connect_to_any(const struct addrinfo *addresses)
{
    int cause = EHOSTUNREACH;
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        if (each->ai_family == AF_UNSPEC)
            continue;
        AUTO_CLOSE int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0)
            limit_sending(fd, CONNECT_TIMEOUT_S);
        if (fd >= 0 && TEMP_FAILURE_RETRY(connect(fd, each->ai_addr, each->ai_addrlen)) == 0) {
            limit_sending(fd, 0);
            send_at_once(fd);
            return take_fd(&fd);
        }
        cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
    }
    return -cause;
}

/* The name is looked up once, so the addresses that are checked are those that are used. */
static bool connect_to_server(struct exchange *exchange)
{
    const struct upstream *upstream = &exchange->upstream;
    if (upstream->variable && !upstream->is_usable)
        return refuse(exchange, BAD_GATEWAY,
                      "%s could not be reached: --allow-host needs $%s to be "
                      "http://[USER:PASSWORD@]HOST:PORT; change it, or list the host in $no_proxy",
                      exchange->target, upstream->variable);
    AUTO(release_addresses) struct addrinfo *addresses = NULL;
    AUTO(release_addresses) struct addrinfo *of_upstream = NULL;
    int failure = look_up(&exchange->request.host, &addresses);
    if (failure == 0 && !strike_local(exchange, addresses))
        return false;
    /* Behind a proxy, it may be that only the proxy knows the internet's names. */
    if (upstream->variable)
        failure = look_up(&upstream->host, &of_upstream);
    int fd = failure ? -1 : connect_to_any(upstream->variable ? of_upstream : addresses);
    exchange->server.fd = fd;
    return fd >= 0 ||
           refuse(exchange, BAD_GATEWAY, "%s is allowed, but %s%s could not be reached: %s",
                  exchange->target, upstream->variable ? "your proxy in $" : "it",
                  upstream->variable ? upstream->variable : "",
                  failure ? gai_strerror(failure) : strerror(-fd));
}

/* Passing on */

/* What the user's proxy said is not repeated, since it may quote the login. */
static bool refuse_answer(const struct exchange *exchange, int status)
{
    if (status == 0)
        return refuse(exchange, BAD_GATEWAY, "%s is allowed, but no HTTP response came",
                      exchange->target);
    return refuse(exchange, BAD_GATEWAY, "%s is allowed, but your proxy in $%s answered %d%s",
                  exchange->target, exchange->upstream.variable, status,
                  status == PROXY_LOGIN_REQUIRED ? "; check the login there" : "");
}

static bool send_request(struct exchange *exchange)
{
    const struct upstream *upstream = &exchange->upstream;
    AUTO(buffer_release) struct buffer text = {0};
    if (upstream->variable || !exchange->request.is_tunnel)
        head_forward_request(&exchange->request,
                             upstream->variable ? buffer_text(&upstream->login) : NULL, &text);
    if (text.failed || !stream_send(exchange->server.fd, buffer_bytes(&text)))
        return refuse_answer(exchange, 0);
    if (!exchange->request.is_tunnel)
        return true;
    if (upstream->variable) {
        struct bytes head;
        int status = stream_take_head(&exchange->server, &head) ? head_status(head) : 0;
        if (status / 100 != 2)
            return refuse_answer(exchange, status);
    }
    return stream_send(exchange->client.fd,
                       bytes_of("HTTP/1.1 200 Connection established\r\n\r\n"));
}

static void *pass_up(void *context)
{
    struct exchange *exchange = context;
    const struct request_head *request = &exchange->request;
    int to_fd = exchange->server.fd;
    bool is_whole = request->is_tunnel ? stream_copy_rest(&exchange->client, to_fd)
                    : request->is_chunked
                        ? stream_copy_chunks(&exchange->client, to_fd)
                        : stream_copy(&exchange->client, request->body_bytes, to_fd);
    if (!is_whole)
        shutdown(to_fd, SHUT_WR);
    stream_copy_rest(&exchange->client, -1);
    shutdown(to_fd, SHUT_WR);
    return NULL;
}

static bool pass_response(struct exchange *exchange)
{
    struct bytes head;
    int status = 0;
    do
        status = stream_take_head(&exchange->server, &head) ? head_status(head) : 0;
    while (status / 100 == 1 && stream_send(exchange->client.fd, head));
    if (status == 0 || (status == PROXY_LOGIN_REQUIRED && exchange->upstream.variable))
        return !refuse_answer(exchange, status);
    /* A proxy's error page may quote the request, with the login that we added. */
    enum response_body body =
        status >= 400 && exchange->upstream.login.size > 0 ? BODY_DROPPED : BODY_FOLLOWS;
    AUTO(buffer_release) struct buffer text = {0};
    head_forward_response(head, body, &text);
    return !text.failed && stream_send(exchange->client.fd, buffer_bytes(&text)) &&
           (body == BODY_DROPPED || stream_copy_rest(&exchange->server, exchange->client.fd));
}

static void pass_both_ways(struct exchange *exchange)
{
    pthread_t up;
    if (pthread_create(&up, NULL, pass_up, exchange) != 0)
        return;
    bool is_tunnel = exchange->request.is_tunnel;
    bool is_whole = is_tunnel ? stream_copy_rest(&exchange->server, exchange->client.fd)
                              : pass_response(exchange);
    if (is_whole) {
        shutdown(exchange->client.fd, SHUT_WR);
    } else {
        /* Closing then resets it, so that a body that was cut short cannot pass for a whole one. */
        setsockopt(exchange->client.fd, SOL_SOCKET, SO_LINGER, &(struct linger){!is_tunnel, 0},
                   sizeof(struct linger));
        shutdown(exchange->client.fd, SHUT_RD);
    }
    if (!is_whole || !is_tunnel)
        shutdown(exchange->server.fd, SHUT_RDWR);
    pthread_join(up, NULL);
}

static bool admit(struct exchange *exchange)
{
    struct bytes head;
    bool has_head = stream_take_head(&exchange->client, &head);
    if (!has_head && !stream_is_full(&exchange->client))
        return false;
    const char *fault =
        has_head ? head_parse_request(head, &exchange->request) : "its headers pass 64 KiB";
    if (fault)
        return refuse(exchange, BAD_REQUEST, "the proxy of --allow-host refused a request: %s",
                      fault);
    const struct host *host = &exchange->request.host;
    snprintf(exchange->target, sizeof exchange->target, "%s:%d", host->name, host->port);
    return host_is_allowed(host, &exchange->terms->rules) ||
           refuse(exchange, FORBIDDEN, "%s was refused; --allow-host %s lets it through",
                  exchange->target, exchange->target);
}

void exchange_serve(const struct exchange_terms *terms, int fd)
{
    AUTO_CLOSE int client_fd = fd;
    AUTO_FREE struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange)
        return;
    exchange->terms = terms;
    exchange->client.fd = client_fd;
    exchange->server.fd = -1;
    send_at_once(client_fd);
    bool is_admitted = admit(exchange);
    if (is_admitted)
        upstream_choose(&exchange->request, &exchange->upstream);
    if (is_admitted && connect_to_server(exchange) && send_request(exchange)) {
        pass_both_ways(exchange);
    } else {
        /* To close with something unread would reset the connection, and lose the answer. */
        shutdown(client_fd, SHUT_WR);
        stream_copy_rest(&exchange->client, -1);
    }
    cleanup_close(&exchange->server.fd);
    upstream_release(&exchange->upstream);
}
