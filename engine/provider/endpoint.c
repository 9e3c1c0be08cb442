#include "engine/provider/endpoint.h"

#include "engine/text/space.h"
#include "journal/base/utf8.h"

#include <string.h>
#include <strings.h>

enum {
    QUOTED_BYTES = 1000,
    /* Anything shorter is a placeholder, and hiding it would only garble messages. */
    SHORTEST_SECRET = 4,
};

/* A copy without the space around it, such as a key file's last line break; NULL if blank. */
static const char *trimmed(struct arena *arena, const char *text)
{
    struct bytes kept = text_trim(bytes_of(text ? text : ""));
    return kept.size > 0 ? arena_bytes(arena, kept) : NULL;
}

static const char *variable(struct arena *arena, const char *name)
{
    return name ? trimmed(arena, getenv(name)) : NULL;
}

/* Puts `path` before any query, and does not repeat what `base` already has of it ("/v1"). */
static const char *join_url(struct arena *arena, const char *base, const char *path)
{
    size_t query = strcspn(base, "?#");
    size_t end = query;
    while (end > 0 && base[end - 1] == '/')
        end--;
    size_t shared = strlen(path);
    for (; shared > 0; shared--)
        if ((path[shared] == '/' || path[shared] == '\0') && shared < end &&
            base[end - shared - 1] != '/' && memcmp(base + end - shared, path, shared) == 0)
            break;
    return arena_format(arena, "%.*s%s%s", (int)end, base, path + shared, base + query);
}

bool endpoint_is_at(const struct endpoint *endpoint, const char *domain)
{
    const char *host = endpoint->server.host;
    if (strlen(host) < strlen(domain))
        return false;
    const char *tail = host + strlen(host) - strlen(domain);
    return strcasecmp(tail, domain) == 0 && (tail == host || tail[-1] == '.');
}

static enum subtx_status add_header(struct endpoint *endpoint, struct arena *arena,
                                    struct variable_header header, const char *value,
                                    struct subtx_error *err)
{
    if (!value)
        return SUBTX_OK;
    if (!http_is_header_text(value))
        return error_set(err, SUBTX_INVALID, "invalid_key",
                         "%s holds a line break or a character that is not ASCII; copy it again",
                         header.variable);
    list_add(&endpoint->headers, arena, arena_format(arena, "%s%s", header.prefix, value));
    return SUBTX_OK;
}

static enum subtx_status add_key(struct endpoint *endpoint, struct arena *arena,
                                 struct variable_header header, const char *key,
                                 struct subtx_error *err)
{
    if (!key)
        return SUBTX_OK;
    if (!endpoint->key_variable)
        endpoint->key_variable = header.variable;
    if (!header.variable)
        header.variable = "the key";
    list_add(&endpoint->secrets, arena, key);
    return add_header(endpoint, arena, header, key, err);
}

/* Whether the vendor's own variables were meant for this server. */
static bool is_vendors(const struct endpoint *endpoint, struct arena *arena,
                       const struct protocol *protocol)
{
    const char *base = variable(arena, protocol->vendor->url_variable);
    const char *url = base ? join_url(arena, base, protocol->path) : NULL;
    return (url && strcmp(url, endpoint->url) == 0) ||
           (text_starts_with(endpoint->server.origin, "https://") &&
            endpoint_is_at(endpoint, protocol->vendor->domain));
}

static enum subtx_status refuse_key_variable(const char *name, struct subtx_error *err)
{
    /* After `--key-env $KEY` the name is the key itself, and must not be shown. */
    if (!*name || name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")])
        return error_set(err, SUBTX_INVALID, "missing_key",
                         "the variable that --key-env names is not set; give its name, without a "
                         "$, and export it");
    return error_set(err, SUBTX_INVALID, "missing_key",
                     "%.100s, which --key-env names, is not set; export it", name);
}

static enum subtx_status add_keys(struct endpoint *endpoint, struct arena *arena,
                                  const struct protocol *protocol,
                                  const struct subtx_provider_options *options,
                                  struct subtx_error *err)
{
    const struct vendor *vendor = protocol->vendor;
    struct variable_header header = vendor->key;
    if (vendor == &vendor_openai && endpoint_is_at(endpoint, "azure.com"))
        header.prefix = "api-key: ";
    const char *key = trimmed(arena, options->key);
    if (key)
        return add_key(endpoint, arena, (struct variable_header){NULL, header.prefix}, key, err);
    if (options->key_env) {
        if (vendor->token.variable && strcmp(options->key_env, vendor->token.variable) == 0)
            header = vendor->token;
        header.variable = arena_text(arena, options->key_env);
        key = variable(arena, header.variable);
        if (arena->failed)
            return error_memory(err);
        return key ? add_key(endpoint, arena, header, key, err)
                   : refuse_key_variable(options->key_env, err);
    }
    if (!is_vendors(endpoint, arena, protocol))
        return SUBTX_OK;
    TRY(add_key(endpoint, arena, header, variable(arena, header.variable), err));
    return add_key(endpoint, arena, vendor->token, variable(arena, vendor->token.variable), err);
}

static enum subtx_status add_other_headers(struct endpoint *endpoint, struct arena *arena,
                                           const struct vendor *vendor, struct subtx_error *err)
{
    for (size_t i = 0; i < COUNT_OF(vendor->extras); i++)
        TRY(add_header(endpoint, arena, vendor->extras[i],
                       variable(arena, vendor->extras[i].variable), err));
    if (vendor->fixed_header)
        list_add(&endpoint->headers, arena, vendor->fixed_header);
    return SUBTX_OK;
}

enum subtx_status endpoint_resolve(struct endpoint *endpoint, struct arena *arena,
                                   const struct protocol *protocol,
                                   const struct http_client *client,
                                   const struct subtx_provider_options *options,
                                   struct subtx_error *err)
{
    const struct vendor *vendor = protocol->vendor;
    /* A blank option is refused below: falling back would send the work somewhere else. */
    const char *base =
        options->base_url ? options->base_url : variable(arena, vendor->url_variable);
    endpoint->url = join_url(arena, base ? base : vendor->default_url, protocol->path);
    if (arena->failed)
        return error_memory(err);
    enum subtx_status status =
        http_parse_url(client, base ? base : endpoint->url, &endpoint->server, err);
    if (status == SUBTX_INVALID)
        return error_set(err, SUBTX_INVALID, "invalid_url", "%s: %s, such as %s",
                         options->base_url ? "--base-url" : vendor->url_variable, err->message,
                         vendor->default_url);
    TRY(status);

    TRY(add_keys(endpoint, arena, protocol, options, err));
    TRY(add_other_headers(endpoint, arena, vendor, err));
    if (arena->failed)
        return error_memory(err);
    if (endpoint->secrets.count == 0 && !options->base_url)
        return error_set(err, SUBTX_INVALID, "missing_key",
                         "%s is not set; set it, name another variable with --key-env, or name a "
                         "server that needs no key with --base-url",
                         vendor->key.variable);
    return SUBTX_OK;
}

/* The size of the secret that `text` starts with, or 0. */
static size_t secret_size(const struct endpoint *endpoint, const char *text)
{
    for (size_t i = 0; i < endpoint->secrets.count; i++) {
        const char *secret = endpoint->secrets.items[i];
        size_t size = strlen(secret);
        if (size >= SHORTEST_SECRET && strncmp(text, secret, size) == 0)
            return size;
    }
    return 0;
}

void endpoint_quote(const struct endpoint *endpoint, const char *said, struct buffer *out)
{
    AUTO(buffer_release) struct buffer line = {0};
    while (*said && line.size <= QUOTED_BYTES) {
        size_t hidden = secret_size(endpoint, said);
        if (hidden > 0)
            buffer_append_text(&line, "[key]");
        else if ((unsigned char)*said > ' ')
            buffer_append_byte(&line, *said);
        else if (line.size > 0 && (unsigned char)said[1] > ' ')
            buffer_append_byte(&line, ' ');
        said += hidden > 0 ? hidden : 1;
    }
    utf8_append_clean(out, utf8_cut(buffer_bytes(&line), QUOTED_BYTES));
    if (line.size > QUOTED_BYTES)
        buffer_append_text(out, "...");
}
