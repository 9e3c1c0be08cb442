#include "engine/proxy/head.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    HTTP_PORT = 80,
    NUMBER_DIGITS = 15,
};

static const char *const connection_fields[] = {
    "Connection", "Keep-Alive",          "Proxy-Connection",   "Upgrade",
    "Host",       "Proxy-Authorization", "Proxy-Authenticate", NULL,
};
static const char *const body_fields[] = {"Content-Length", "Transfer-Encoding", "Content-Encoding",
                                          NULL};

static bool is_word(struct bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static bool is_among(struct bytes text, const char *const *words)
{
    while (*words && !is_word(text, *words))
        words++;
    return *words != NULL;
}

static bool is_token(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum((unsigned char)text.data[i]) &&
            !byte_is_one_of(text.data[i], "!#$%&'*+-.^_`|~"))
            return false;
    return text.size > 0;
}

static bool has_control(struct bytes text, const char *but)
{
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' && !byte_is_one_of(text.data[i], but))
            return true;
    return false;
}

static bool parse_number(struct bytes text, int base, uint64_t *number)
{
    char digits[NUMBER_DIGITS + 1] = "";
    if (text.size == 0 || text.size > NUMBER_DIGITS)
        return false;
    memcpy(digits, text.data, text.size);
    *number = strtoull(digits, NULL, base);
    return strspn(digits, base == 10 ? "0123456789" : "0123456789abcdefABCDEF") == text.size;
}

static const char *parse_target(struct bytes target, struct request_head *request)
{
    if (!request->is_tunnel) {
        if (!is_word(bytes_take_until(&target, ':'), "http") || !bytes_take_prefix(&target, "//"))
            return "it is neither CONNECT nor for an http:// URL";
        size_t size = 0;
        while (size < target.size && !byte_is_one_of(target.data[size], "/?"))
            size++;
        request->path = bytes_after(target, size);
        target.size = size;
    }
    if (!host_parse(target, &request->host))
        return "its host is not a plain name or an address in the usual spelling";
    if (request->host.port == 0 && request->is_tunnel)
        return "it names no port";
    if (request->host.port == 0)
        request->host.port = HTTP_PORT;
    return NULL;
}

static const char *parse_fields(struct request_head *request)
{
    size_t framings = 0;
    for (struct bytes rest = request->fields, line; (line = bytes_take_line(&rest)).size > 0;) {
        struct bytes value = line;
        struct bytes name = bytes_take_until(&value, ':');
        if (name.size == line.size || !is_token(name) || has_control(value, "\t"))
            return "a header is malformed";
        value = bytes_trim(value, " \t");
        bool is_clear = true;
        if (is_word(name, "Content-Length"))
            is_clear = framings++ == 0 && parse_number(value, 10, &request->body_bytes);
        else if (is_word(name, "Transfer-Encoding"))
            is_clear = request->is_chunked = framings++ == 0 && is_word(value, "chunked") &&
                                             is_word(request->version, "HTTP/1.1");
        if (!is_clear)
            return "the length of its body is unclear";
    }
    return NULL;
}

const char *head_parse_request(struct bytes text, struct request_head *request)
{
    struct bytes line = bytes_take_line(&text);
    *request = (struct request_head){.fields = text};
    request->method = bytes_take_until(&line, ' ');
    struct bytes target = bytes_take_until(&line, ' ');
    request->version = line;
    if (!is_token(request->method) || has_control(target, "") ||
        !(bytes_equal(line, bytes_of("HTTP/1.1")) || bytes_equal(line, bytes_of("HTTP/1.0"))))
        return "it is not HTTP/1";
    /* The user's proxy would echo its login. */
    if (is_word(request->method, "TRACE"))
        return "TRACE is not passed on";
    request->is_tunnel = is_word(request->method, "CONNECT");
    const char *fault = parse_target(target, request);
    return fault ? fault : parse_fields(request);
}

static void append_fields(struct bytes rest, enum response_body body, struct buffer *out)
{
    for (struct bytes line; (line = bytes_take_line(&rest)).size > 0;) {
        struct bytes name = bytes_take_until(&(struct bytes){line.data, line.size}, ':');
        if (is_among(name, connection_fields) ||
            (body == BODY_DROPPED && is_among(name, body_fields)))
            continue;
        buffer_append(out, line.data, line.size);
        buffer_append_text(out, "\r\n");
    }
    buffer_append_text(out, body == BODY_DROPPED ? "Content-Length: 0\r\n" : "");
    buffer_append_text(out, "Connection: close\r\n\r\n");
}

static void append_host(const struct host *host, struct buffer *out)
{
    buffer_append_text(out, host->name);
    if (host->port != HTTP_PORT)
        buffer_printf(out, ":%d", host->port);
}

void head_forward_request(const struct request_head *request, const char *login, struct buffer *out)
{
    const struct host *host = &request->host;
    if (request->is_tunnel) {
        buffer_printf(out, "CONNECT %s:%d HTTP/1.1\r\nHost: %s:%d\r\n%s\r\n", host->name,
                      host->port, host->name, host->port, login ? login : "");
        return;
    }
    buffer_append(out, request->method.data, request->method.size);
    buffer_append_text(out, login ? " http://" : " ");
    if (login)
        append_host(host, out);
    buffer_append_text(out, bytes_start_with(request->path, bytes_of("/")) ? "" : "/");
    buffer_append(out, request->path.data, request->path.size);
    /* The command's own Host header could choose another site at that address. */
    buffer_printf(out, " %.*s\r\nHost: ", (int)request->version.size, request->version.data);
    append_host(host, out);
    buffer_printf(out, "\r\n%s", login ? login : "");
    append_fields(request->fields, BODY_FOLLOWS, out);
}

int head_status(struct bytes text)
{
    struct bytes line = bytes_take_line(&text);
    uint64_t status = 0;
    bool is_response = bytes_start_with(bytes_take_until(&line, ' '), bytes_of("HTTP/1.")) &&
                       parse_number(bytes_take_until(&line, ' '), 10, &status);
    return is_response && status >= 100 && status <= 999 ? (int)status : 0;
}

void head_forward_response(struct bytes text, enum response_body body, struct buffer *out)
{
    struct bytes line = bytes_take_line(&text);
    buffer_append(out, line.data, line.size);
    buffer_append_text(out, "\r\n");
    append_fields(text, body, out);
}

bool head_parse_chunk(struct bytes line, uint64_t *size)
{
    line = bytes_take_line(&line);
    return parse_number(bytes_trim(bytes_take_until(&line, ';'), " \t"), 16, size);
}
