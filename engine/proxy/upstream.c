#include "engine/proxy/upstream.h"

#include <sodium.h>
#include <string.h>
#include <strings.h>

enum {
    HTTP_PORT = 80,
    DEFAULT_PORT = 1080, /* as in curl */
    MAPPED_BITS = 96,
};

static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return *names;
    }
    return NULL;
}

/* An entry is `*`, a domain with its subdomains, an address or a range, and may have a port. */
static bool exempts(struct bytes entry, const struct host *host)
{
    if (bytes_equal(entry, bytes_of("*")))
        return true;
    struct host named;
    if (!host_parse(bytes_skip(bytes_take_until(&entry, '/'), "*."), &named) ||
        (named.port != 0 && named.port != host->port))
        return false;
    if (named.is_address && entry.size > 0) {
        unsigned bits = (unsigned)strtoul(entry.data, NULL, 10);
        return host_shares_prefix(host, &named, bits + (named.name[0] == '[' ? 0 : MAPPED_BITS));
    }
    for (const char *tail = host->name; tail; tail = strchr(tail, '.')) {
        tail += *tail == '.';
        if (strcasecmp(tail, named.name) == 0)
            return true;
    }
    return false;
}

static bool is_exempt(const struct host *host)
{
    const char *variable = first_set((const char *const[]){"no_proxy", "NO_PROXY", NULL});
    for (const char *rest = variable ? getenv(variable) : NULL; rest && *rest;) {
        size_t size = strcspn(rest, ", \t\r\n");
        if (exempts((struct bytes){rest, size}, host))
            return true;
        rest += size + (rest[size] != '\0');
    }
    return false;
}

static void append_login(struct bytes text, struct buffer *out)
{
    AUTO(buffer_release) struct buffer plain = {0};
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        unsigned char decoded = 0;
        bool is_escape = byte == '%' && i + 2 < text.size &&
                         sodium_hex2bin(&decoded, 1, text.data + i + 1, 2, NULL, NULL, NULL) == 0;
        buffer_append_byte(&plain, is_escape ? decoded : byte);
        i += is_escape ? 2 : 0;
    }
    buffer_append_text(&plain, memchr(text.data, ':', text.size) ? "" : ":");
    size_t size = sodium_base64_encoded_len(plain.size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *encoded = plain.failed ? NULL : malloc(size);
    out->failed |= !encoded;
    if (encoded)
        buffer_printf(out, "Proxy-Authorization: Basic %s\r\n",
                      sodium_bin2base64(encoded, size, (const unsigned char *)plain.data,
                                        plain.size, sodium_base64_VARIANT_ORIGINAL));
}

static bool parse(struct bytes url, struct upstream *upstream)
{
    if (url.size > 7 && strncasecmp(url.data, "http://", 7) == 0)
        url = bytes_after(url, 7);
    else if (memmem(url.data, url.size, "://", 3))
        return false;
    const char *at = memrchr(url.data, '@', url.size);
    if (at) {
        append_login(bytes_take(&url, (size_t)(at - url.data)), &upstream->login);
        url = bytes_after(url, 1);
    }
    if (!host_parse(bytes_take_until(&url, '/'), &upstream->host))
        return false;
    if (upstream->host.port == 0)
        upstream->host.port = DEFAULT_PORT;
    return !upstream->login.failed;
}

void upstream_choose(const struct request_head *request, struct upstream *upstream)
{
    static const char *const plain[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL};
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    const char *variable =
        first_set(request->is_tunnel && request->host.port != HTTP_PORT ? secure : plain);
    /* To a proxy on another machine, `localhost` would be that machine. */
    if (!variable || host_is_localhost(&request->host) || is_exempt(&request->host))
        return;
    upstream->variable = variable;
    upstream->is_usable = parse(bytes_trim(bytes_of(getenv(variable)), " \t\r\n"), upstream);
}

void upstream_release(struct upstream *upstream)
{
    buffer_release(&upstream->login);
}
