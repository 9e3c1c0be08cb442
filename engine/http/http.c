#include "engine/http/http.h"

#include "journal/os/clock.h"
#include "journal/os/library.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    CONNECT_TIMEOUT_MS = 20000,
    /* How long to wait for the end of a body that is no longer wanted, to keep the connection. */
    DRAIN_MS = 20,
    KEPT_BODY_BYTES = 64 << 10,
    LONGEST_DELAY_MS = 24 * 3600 * 1000,
};

#define FUNCTIONS(X)            \
    X(curl_global_init)         \
    X(curl_easy_init)           \
    X(curl_easy_setopt)         \
    X(curl_easy_getinfo)        \
    X(curl_easy_strerror)       \
    X(curl_easy_cleanup)        \
    X(curl_multi_init)          \
    X(curl_multi_add_handle)    \
    X(curl_multi_perform)       \
    X(curl_multi_poll)          \
    X(curl_multi_info_read)     \
    X(curl_multi_remove_handle) \
    X(curl_multi_cleanup)       \
    X(curl_slist_append)        \
    X(curl_slist_free_all)      \
    X(curl_url)                 \
    X(curl_url_set)             \
    X(curl_url_get)             \
    X(curl_url_cleanup)         \
    X(curl_getdate)             \
    X(curl_free)

/* The header's type-checking macros would rewrite calls through our pointers. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

struct curl_api {
    FUNCTIONS(LIBRARY_FIELD)
};

struct http_client {
    struct curl_api api;
    CURLM *multi;
};

struct transfer {
    struct http_client *client;
    const struct http_request *request;
    struct http_response *response;
    struct http_server server;
    CURL *easy;
    struct curl_slist *headers;
    int64_t active_ms; /* when bytes last moved */
    curl_off_t sent;
    int64_t satisfied_ms; /* when `receive` had enough, or 0 */
    bool has_exact_delay;
    char detail[CURL_ERROR_SIZE];
};

enum subtx_status http_client_open(struct http_client **client, struct subtx_error *err)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    AUTO(http_client_close_pointer) struct http_client *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_memory(err);
    TRY(library_load(SUBTX_CURL_SONAME, names, &opened->api, err));
    /* Never undone: an abandoned name look-up may still be running. */
    if (opened->api.curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        opened->multi = opened->api.curl_multi_init();
    if (!opened->multi)
        return error_set(err, SUBTX_IO, "io", "cannot start libcurl: out of memory or descriptors");
    *client = take_pointer(&opened);
    return SUBTX_OK;
}

void http_client_close(struct http_client *client)
{
    if (client && client->multi)
        client->api.curl_multi_cleanup(client->multi);
    free(client);
}

void http_response_release(struct http_response *response)
{
    buffer_release(&response->body);
}

bool http_is_header_text(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return address.s_addr == 0 || ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    const char *dot = strrchr(host, '.');
    return strcasecmp(dot ? dot + 1 : host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* Leaves `text` empty if the part is absent or too long. */
static void copy_url_part(const struct curl_api *api, CURLU *url, CURLUPart part, char *text,
                          size_t size)
{
    char *value = NULL;
    api->curl_url_get(url, part, &value, 0);
    snprintf(text, size, "%s", value && strlen(value) < size ? value : "");
    api->curl_free(value);
}

enum subtx_status http_parse_url(const struct http_client *client, const char *url,
                                 struct http_server *server, struct subtx_error *err)
{
    const struct curl_api *api = &client->api;
    CURLU *parsed = api->curl_url();
    if (!parsed)
        return error_memory(err);
    struct http_server found = {0};
    char scheme[8] = "";
    char port[8] = "";
    if (api->curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK) {
        copy_url_part(api, parsed, CURLUPART_SCHEME, scheme, sizeof scheme);
        copy_url_part(api, parsed, CURLUPART_HOST, found.host, sizeof found.host);
        copy_url_part(api, parsed, CURLUPART_PORT, port, sizeof port);
    }
    api->curl_url_cleanup(parsed);
    if (!*found.host || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return error_set(err, SUBTX_INVALID, "invalid_url",
                         "the address must be an http:// or https:// URL");
    snprintf(found.origin, sizeof found.origin, "%s://%s%s%s", scheme, found.host, *port ? ":" : "",
             port);
    found.is_loopback = is_loopback(found.host);
    *server = found;
    return SUBTX_OK;
}

int64_t http_take_thousandths(const char **text)
{
    char *end = NULL;
    long long whole = strtoll(*text, &end, 10);
    int64_t value = (whole < LONGEST_DELAY_MS ? whole : LONGEST_DELAY_MS) * 1000;
    if (*end == '.') {
        int64_t place = 100;
        for (end++; *end >= '0' && *end <= '9'; end++, place /= 10)
            value += (*end - '0') * place;
    }
    *text = end;
    return value;
}

/* A decimal number of `unit_ms`; negative if `text` is not one. */
static int64_t parse_delay_ms(const char *text, int64_t unit_ms)
{
    if (*text < '0' || *text > '9')
        return -1;
    int64_t delay_ms = http_take_thousandths(&text) * unit_ms / 1000;
    if (*text)
        return -1;
    return delay_ms < LONGEST_DELAY_MS ? delay_ms : LONGEST_DELAY_MS;
}

static int64_t parse_retry_after_ms(const struct curl_api *api, const char *value)
{
    int64_t delay_ms = parse_delay_ms(value, 1000);
    time_t date = delay_ms < 0 ? api->curl_getdate(value, NULL) : -1;
    if (date < 0)
        return delay_ms;
    delay_ms = (int64_t)date * 1000 - clock_wall_ms();
    return delay_ms > 0 ? delay_ms : 0;
}

static void note_header(struct transfer *transfer, const char *name, const char *value)
{
    struct http_response *response = transfer->response;
    if (strcasecmp(name, "retry-after-ms") == 0 && parse_delay_ms(value, 1) >= 0) {
        response->retry_after_ms = parse_delay_ms(value, 1);
        transfer->has_exact_delay = true;
    } else if (strcasecmp(name, "retry-after") == 0 && !transfer->has_exact_delay) {
        response->retry_after_ms = parse_retry_after_ms(&transfer->client->api, value);
    } else if (strcasecmp(name, "x-should-retry") == 0) {
        if (strcasecmp(value, "true") == 0)
            response->should_retry = HTTP_RETRY_YES;
        if (strcasecmp(value, "false") == 0)
            response->should_retry = HTTP_RETRY_NO;
    }
}

static size_t on_header(const char *data, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    long status = 0;
    transfer->client->api.curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    transfer->response->status = (int)status;
    transfer->active_ms = clock_monotonic_ms();

    size_t size = unit * count;
    while (size > 0 && (unsigned char)data[size - 1] <= ' ')
        size--;
    char line[128]; /* the headers that matter here are short */
    if (size < sizeof line) {
        memcpy(line, data, size);
        line[size] = '\0';
        char *value = line;
        const char *name = strsep(&value, ":");
        if (value)
            note_header(transfer, name, value + strspn(value, " \t"));
    }
    return unit * count;
}

static size_t on_body(const char *data, size_t unit, size_t count, void *context)
{
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    struct http_response *response = transfer->response;
    struct bytes piece = {data, unit * count};
    if (transfer->satisfied_ms)
        return piece.size;
    transfer->active_ms = clock_monotonic_ms();
    response->received += piece.size;
    if (response->received > request->max_bytes)
        return 0;

    bool wants_more = false;
    if (request->receive && response->status / 100 == 2) {
        wants_more = request->receive(request->context, piece);
    } else {
        size_t room = KEPT_BODY_BYTES - response->body.size;
        wants_more = piece.size < room;
        buffer_append(&response->body, data, wants_more ? piece.size : room);
    }
    if (!wants_more)
        transfer->satisfied_ms = clock_monotonic_ms();
    return piece.size;
}

/* Otherwise a command that we start would inherit the connection. */
static int on_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static enum subtx_status add_header(struct transfer *transfer, const char *header,
                                    struct subtx_error *err)
{
    if (!http_is_header_text(header))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the header %.*s may hold only printable ASCII", (int)strcspn(header, ":"),
                         header);
    struct curl_slist *longer = transfer->client->api.curl_slist_append(transfer->headers, header);
    if (!longer)
        return error_memory(err);
    transfer->headers = longer;
    return SUBTX_OK;
}

static bool set_options(struct transfer *transfer)
{
    const struct http_request *request = transfer->request;
    const char *certificate_file = getenv("SSL_CERT_FILE");
    const char *certificate_folder = getenv("SSL_CERT_DIR");
#define SET(option, value) \
    (transfer->client->api.curl_easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Without QUICK_EXIT, cancelling would wait for a pending name look-up. */
    bool restricted = SET(PROTOCOLS_STR, "http,https") && SET(QUICK_EXIT, 1L);
#elif LIBCURL_VERSION_NUM >= 0x075500
    bool restricted = SET(PROTOCOLS_STR, "http,https");
#else
    bool restricted = SET(PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    return restricted && SET(URL, request->url) && SET(HTTPHEADER, transfer->headers) &&
           SET(USERAGENT, "subtx/" SUBTX_VERSION) && SET(POSTFIELDS, request->json.data) &&
           SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->json.size) && SET(NOSIGNAL, 1L) &&
           SET(CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS) && SET(TCP_KEEPALIVE, 1L) &&
           SET(ACCEPT_ENCODING, "identity") && SET(ERRORBUFFER, transfer->detail) &&
           SET(SOCKOPTFUNCTION, on_socket) && SET(HEADERFUNCTION, on_header) &&
           SET(HEADERDATA, transfer) && SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, transfer) &&
           (!transfer->server.is_loopback || SET(PROXY, "")) &&
           (!certificate_file || !*certificate_file || SET(CAINFO, certificate_file)) &&
           (!certificate_folder || !*certificate_folder || SET(CAPATH, certificate_folder));
#undef SET
}

static enum subtx_status transfer_start(struct transfer *transfer, struct subtx_error *err)
{
    const struct curl_api *api = &transfer->client->api;
    TRY(http_parse_url(transfer->client, transfer->request->url, &transfer->server, err));
    TRY(add_header(transfer, "Content-Type: application/json", err));
    /* Otherwise a large body waits a second for "100 Continue". */
    TRY(add_header(transfer, "Expect:", err));
    for (size_t i = 0; i < transfer->request->header_count; i++)
        TRY(add_header(transfer, transfer->request->headers[i], err));

    transfer->easy = api->curl_easy_init();
    if (!transfer->easy || !set_options(transfer) ||
        api->curl_multi_add_handle(transfer->client->multi, transfer->easy) != CURLM_OK)
        return error_set(err, SUBTX_IO, "io", "libcurl could not set up a request to %s",
                         transfer->server.origin);
    transfer->active_ms = clock_monotonic_ms();
    return SUBTX_OK;
}

static void transfer_release(struct transfer *transfer)
{
    const struct curl_api *api = &transfer->client->api;
    if (transfer->easy) {
        api->curl_multi_remove_handle(transfer->client->multi, transfer->easy);
        api->curl_easy_cleanup(transfer->easy);
    }
    api->curl_slist_free_all(transfer->headers);
}

static enum subtx_status explain_failure(struct transfer *transfer, CURLcode code,
                                         struct subtx_error *err)
{
    const char *origin = transfer->server.origin;
    const char *cause = transfer->client->api.curl_easy_strerror(code);
    if (transfer->response->received > transfer->request->max_bytes)
        return error_set(err, SUBTX_PROVIDER, "reply_too_large",
                         "the reply from %s passed the limit of %zu bytes", origin,
                         transfer->request->max_bytes);
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        return error_memory(err);
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        transfer->response->transient = code == CURLE_SSL_CONNECT_ERROR;
        return error_set(err, SUBTX_PROVIDER, "tls",
                         "no secure connection to %s: %s; check that it speaks https, and name a "
                         "private authority's certificate in SSL_CERT_FILE",
                         origin, *transfer->detail ? transfer->detail : cause);
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
        transfer->response->transient = true;
        return error_set(err, SUBTX_PROVIDER, "unreachable", "cannot connect to %s: %s; check %s",
                         origin, cause,
                         transfer->server.is_loopback ? "the port, and that the server is running"
                                                      : "the address, the network and any proxy");
    default:
        transfer->response->transient = true;
        return error_set(err, SUBTX_PROVIDER, "connection_lost",
                         "the connection to %s was cut off before the reply ended: %s", origin,
                         cause);
    }
}

/* When to stop waiting if nothing more happens. A slow upload counts as something. */
static int64_t give_up_ms(struct transfer *transfer)
{
    if (transfer->satisfied_ms)
        return transfer->satisfied_ms + DRAIN_MS;
    curl_off_t sent = 0;
    transfer->client->api.curl_easy_getinfo(transfer->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    if (sent != transfer->sent)
        transfer->active_ms = clock_monotonic_ms();
    transfer->sent = sent;
    return transfer->active_ms + transfer->request->idle_timeout_ms;
}

static enum subtx_status transfer_finish(struct transfer *transfer, struct subtx_error *err)
{
    const struct curl_api *api = &transfer->client->api;
    CURLM *multi = transfer->client->multi;
    struct patience patience = transfer->request->patience;
    struct curl_waitfd cancelled = {.fd = subtx_cancel_fd(patience.cancel),
                                    .events = CURL_WAIT_POLLIN};
    for (;;) {
        TRY(patience_check(patience, err));
        int count = 0;
        if (api->curl_multi_perform(multi, &count) != CURLM_OK)
            return error_memory(err);
        const CURLMsg *ended = api->curl_multi_info_read(multi, &count);
        if (ended && (ended->data.result == CURLE_OK || transfer->satisfied_ms))
            return SUBTX_OK;
        if (ended)
            return explain_failure(transfer, ended->data.result, err);

        int64_t until_ms = give_up_ms(transfer);
        if (clock_monotonic_ms() >= until_ms)
            break;
        if (api->curl_multi_poll(multi, &cancelled, cancelled.fd >= 0 ? 1 : 0,
                                 patience_poll_ms(patience, until_ms), NULL) != CURLM_OK)
            return error_memory(err);
    }
    if (transfer->satisfied_ms)
        return SUBTX_OK;
    transfer->response->transient = true;
    return error_set(err, SUBTX_PROVIDER, "server_silent", "%s sent nothing for %g s",
                     transfer->server.origin, (double)transfer->request->idle_timeout_ms / 1000);
}

enum subtx_status http_post(struct http_client *client, const struct http_request *request,
                            struct http_response *response, struct subtx_error *err)
{
    AUTO(transfer_release)
    struct transfer transfer = {.client = client, .request = request, .response = response};
    response->retry_after_ms = -1;
    TRY(transfer_start(&transfer, err));
    TRY(transfer_finish(&transfer, err));
    if (response->body.failed)
        return error_memory(err);
    return SUBTX_OK;
}
