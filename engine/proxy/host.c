#include "engine/proxy/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum {
    MAPPED_BYTES = 12, /* that precede an IPv4 address */
};

struct range {
    const char *first;
    unsigned bits; /* of the IPv6 form, so 96 more for IPv4 */
};

static const struct range loopback[] = {{"127.0.0.0", 104}, {"::1", 128}};

/* In IPv6 only 2000::/3 is public. */
static const struct range public_six[] = {{"2000::", 3}};
static const struct range local_ranges[] = {
    {"0.0.0.0", 104},     {"10.0.0.0", 104},   {"100.64.0.0", 106}, {"127.0.0.0", 104},
    {"169.254.0.0", 112}, {"172.16.0.0", 108}, {"192.0.0.0", 120},  {"192.168.0.0", 112},
    {"198.18.0.0", 111},  {"224.0.0.0", 99},   {"2001::", 32},
};
static const struct range nat64[] = {{"64:ff9b::", 96}};
static const struct range six_to_four[] = {{"2002::", 16}};

static void set_address(struct host *host, struct in6_addr address)
{
    char text[INET6_ADDRSTRLEN];
    host->is_address = true;
    host->address = address;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, address.s6_addr + MAPPED_BYTES, host->name, sizeof host->name);
    else
        snprintf(host->name, sizeof host->name, "[%s]",
                 inet_ntop(AF_INET6, &address, text, sizeof text));
}

static void set_four(struct host *host, const void *four)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};
    memcpy(address.s6_addr + MAPPED_BYTES, four, sizeof(struct in_addr));
    set_address(host, address);
}

static bool parse_six(struct bytes text, struct host *host)
{
    char copy[INET6_ADDRSTRLEN] = "";
    struct in6_addr address;
    if (text.size >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.size);
    if (inet_pton(AF_INET6, copy, &address) != 1)
        return false;
    set_address(host, address);
    return true;
}

static bool parse_name(struct bytes text, struct host *host)
{
    text.size -= text.size > 0 && text.data[text.size - 1] == '.';
    if (text.size == 0 || text.size > HOST_NAME_BYTES)
        return false;
    size_t label = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte == '.' && i > label)
            label = i + 1;
        else if (byte > 127 || !(isalnum(byte) || byte == '-' || byte == '_'))
            return false;
        host->name[i] = (char)byte;
    }
    struct in_addr four;
    if (inet_pton(AF_INET, host->name, &four) == 1) {
        set_four(host, &four);
        return true;
    }
    const char *last = host->name + label;
    return last[strspn(last, DIGITS)] && !inet_aton(host->name, &four);
}

static bool parse_port(struct bytes text, struct host *host)
{
    if (text.size == 0)
        return true;
    unsigned port = 0;
    for (size_t i = 1; i < text.size; i++) {
        port = port * 10 + (unsigned)(text.data[i] - '0');
        if (!byte_is_one_of(text.data[i], DIGITS) || port > UINT16_MAX)
            return false;
    }
    host->port = (uint16_t)port;
    return text.data[0] == ':' && port > 0;
}

bool host_parse(struct bytes text, struct host *host)
{
    *host = (struct host){0};
    if (text.size == 0 || memchr(text.data, '\0', text.size))
        return false;
    if (parse_six(text, host))
        return true;
    bool is_bracketed = text.data[0] == '[';
    const char *end = memchr(text.data, is_bracketed ? ']' : ':', text.size);
    size_t size = end ? (size_t)(end - text.data) : text.size;
    if (is_bracketed)
        return end && parse_six((struct bytes){text.data + 1, size - 1}, host) &&
               parse_port(bytes_after(text, size + 1), host);
    return parse_name((struct bytes){text.data, size}, host) &&
           parse_port(bytes_after(text, size), host);
}

bool host_from_socket(const struct sockaddr *address, struct host *host)
{
    *host = (struct host){0};
    if (address && address->sa_family == AF_INET) {
        const struct sockaddr_in *four = (const void *)address;
        set_four(host, &four->sin_addr);
        host->port = ntohs(four->sin_port);
    } else if (address && address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *six = (const void *)address;
        set_address(host, six->sin6_addr);
        host->port = ntohs(six->sin6_port);
    }
    return host->is_address;
}

/* Rules */

static bool parse_rule(struct bytes text, struct host *host, bool *is_wild)
{
    text = bytes_trim(text, " \t\r\n");
    *is_wild = bytes_take_prefix(&text, "*.");
    return host_parse(text, host) && !(*is_wild && host->is_address);
}

enum subtx_status host_check_rule(const char *label, const char *rule, struct subtx_error *err)
{
    struct host host;
    bool is_wild = false;
    if (parse_rule(bytes_of(rule), &host, &is_wild))
        return SUBTX_OK;
    /* A URL may hold a login, so only its host is repeated. */
    const char *start = strstr(rule, "://") ? strstr(rule, "://") + 3 : rule;
    start = strchr(start, '@') ? strrchr(start, '@') + 1 : start;
    struct bytes inner = {start, strcspn(start, "/?#")};
    if (parse_rule(inner, &host, &is_wild) && (start != rule || !host.is_address))
        return error_set(err, SUBTX_INVALID, "usage", "%s takes a host, not a URL; write %.*s",
                         label, (int)inner.size, inner.data);
    const char *cure = "such as example.com, '*.example.com', 10.0.0.7:8080 or '[::1]:8080'";
    if (strpbrk(rule, ", "))
        cure = "one at a time; repeat it for each";
    else if (strcmp(rule, "*") == 0)
        cure = "and --net gives the whole network";
    else if (!bytes_are_ascii(bytes_of(rule)))
        cure = "in ASCII; write the name's xn-- form";
    return error_set(err, SUBTX_INVALID, "usage", "%s takes HOST[:PORT], %s", label, cure);
}

static bool is_under(const char *name, const char *domain)
{
    size_t size = strlen(name);
    size_t tail = strlen(domain);
    return size > tail && name[size - tail - 1] == '.' &&
           strcasecmp(name + size - tail, domain) == 0;
}

bool host_is_allowed(const struct host *host, const struct list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct host rule;
        bool is_wild = false;
        if (parse_rule(bytes_of(rules->items[i]), &rule, &is_wild) &&
            (rule.port == 0 || rule.port == host->port) &&
            (is_wild ? is_under(host->name, rule.name) : strcasecmp(host->name, rule.name) == 0))
            return true;
    }
    return false;
}

/* Addresses */

bool host_is_localhost(const struct host *host)
{
    return strcasecmp(host->name, "localhost") == 0 || is_under(host->name, "localhost");
}

bool host_shares_prefix(const struct host *a, const struct host *b, unsigned bits)
{
    for (unsigned i = 0; i < bits && i < 128; i++)
        if ((a->address.s6_addr[i / 8] ^ b->address.s6_addr[i / 8]) & (0x80 >> i % 8))
            return false;
    return a->is_address && b->is_address;
}

static bool is_in(const struct host *host, const struct range *ranges, size_t count)
{
    struct host first;
    for (size_t i = 0; i < count; i++)
        if (host_parse(bytes_of(ranges[i].first), &first) &&
            host_shares_prefix(host, &first, ranges[i].bits))
            return true;
    return false;
}

#define IS_IN(host, ranges) is_in(host, ranges, COUNT_OF(ranges))

bool host_is_own_address(const struct host *name, const struct host *address)
{
    return host_is_localhost(name) && IS_IN(address, loopback);
}

bool host_rules_name_loopback(const struct list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct host rule;
        bool is_wild = false;
        if (parse_rule(bytes_of(rules->items[i]), &rule, &is_wild) &&
            (host_is_localhost(&rule) || IS_IN(&rule, loopback)))
            return true;
    }
    return false;
}

bool host_is_local(const struct host *host, const struct ifaddrs *interfaces)
{
    /* Some IPv6 addresses only carry an IPv4 one. */
    struct host inner = *host;
    if (IS_IN(host, nat64))
        set_four(&inner, host->address.s6_addr + MAPPED_BYTES);
    else if (IS_IN(host, six_to_four))
        set_four(&inner, host->address.s6_addr + 2);
    for (struct host own; interfaces; interfaces = interfaces->ifa_next)
        if (host_from_socket(interfaces->ifa_addr, &own) &&
            (host_shares_prefix(host, &own, 128) || host_shares_prefix(&inner, &own, 128)))
            return true;
    return IS_IN(&inner, local_ranges) ||
           !(IN6_IS_ADDR_V4MAPPED(&inner.address) || IS_IN(&inner, public_six));
}
