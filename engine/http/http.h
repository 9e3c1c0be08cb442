/*
 * http.h: a streaming POST. This is the only module that uses libcurl, which it loads when the
 * first client is opened.
 *
 * Only http and https are spoken, redirects are not followed, and loopback addresses bypass any
 * proxy. $SSL_CERT_FILE and $SSL_CERT_DIR choose the trusted certificates. Errors name a server by
 * its scheme, host and port alone, because the rest of a URL can hold secrets. The program must
 * ignore SIGPIPE.
 */
#ifndef ENGINE_HTTP_HTTP_H
#define ENGINE_HTTP_HTTP_H

#include "engine/http/patience.h"
#include "journal/base/buffer.h"

/* Keeps connections open between requests. It belongs to one thread at a time. */
struct http_client;

MUST_CHECK enum subtx_status http_client_open(struct http_client **client, struct subtx_error *err);
void http_client_close(struct http_client *client);
/* Reads the decimal number of a delay, whatever the locale. `*text` starts with a digit. */
int64_t http_take_thousandths(const char **text);

DEFINE_CLEANUP(struct http_client, http_client_close)

struct http_server {
    char host[256];
    char origin[280]; /* such as "http://localhost:8080": safe to show */
    bool is_loopback;
};

/* SUBTX_INVALID, code "invalid_url", unless `url` is a well-formed http or https URL. */
MUST_CHECK enum subtx_status http_parse_url(const struct http_client *client, const char *url,
                                            struct http_server *server, struct subtx_error *err);
/* Whether `text` can stand in a header: printable ASCII only. */
bool http_is_header_text(const char *text);

struct http_request {
    const char *url;
    const char *const *headers; /* "Name: value" */
    size_t header_count;
    struct bytes json; /* the body */
    struct patience patience;
    int64_t idle_timeout_ms; /* required */
    size_t max_bytes;        /* of the response's body; required */
    /* Optional: takes a 2xx body as it arrives, and returns false when it wants no more. */
    bool (*receive)(void *context, struct bytes piece);
    void *context;
};

struct http_response {
    int status;             /* 0 if none arrived */
    size_t received;        /* bytes of the body */
    struct buffer body;     /* its first 64 KiB, unless `receive` took it */
    int64_t retry_after_ms; /* from retry-after-ms or Retry-After; negative if neither came */
    enum {
        HTTP_RETRY_UNSAID,
        HTTP_RETRY_YES,
        HTTP_RETRY_NO,
    } should_retry; /* from x-should-retry */
    bool transient; /* after a failure: the same request might succeed later */
};

void http_response_release(struct http_response *response);

/*
 * SUBTX_OK means that a whole response arrived, whatever its status, or that `receive` had enough.
 * `response` must be zero. It tells how far the exchange got after a failure too, and must be
 * released either way.
 *
 * SUBTX_CANCELLED, SUBTX_TIMEOUT  The request's patience ran out.
 * SUBTX_PROVIDER                  With code "unreachable", "tls", "server_silent",
 *                                 "connection_lost" or "reply_too_large".
 */
MUST_CHECK enum subtx_status http_post(struct http_client *client,
                                       const struct http_request *request,
                                       struct http_response *response, struct subtx_error *err);

#endif
