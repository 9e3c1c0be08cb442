/*
 * host.h: hosts as people and programs write them, and which addresses are local.
 *
 * Nothing here opens a socket or looks up a name.
 */
#ifndef ENGINE_PROXY_HOST_H
#define ENGINE_PROXY_HOST_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

#include <ifaddrs.h>
#include <netinet/in.h>

enum {
    HOST_NAME_BYTES = 253,
};

struct host {
    /* A name without its last dot, or an address in its usual spelling, IPv6 in brackets. */
    char name[HOST_NAME_BYTES + 1];
    uint16_t port; /* 0 if none was given */
    bool is_address;
    struct in6_addr address; /* IPv4 in its mapped form */
};

/*
 * HOST[:PORT]. False for anything but ASCII names, IPv6 and dotted decimal IPv4: programs disagree
 * on what `010.1` or `0x7f000001` means.
 */
bool host_parse(struct bytes text, struct host *host);
/* False unless it is of IPv4 or IPv6. `address` may be NULL. */
bool host_from_socket(const struct sockaddr *address, struct host *host);

/* A rule is HOST[:PORT], or `*.` and such a name for its subdomains. No port means any. */
MUST_CHECK enum subtx_status host_check_rule(const char *label, const char *rule,
                                             struct subtx_error *err);
bool host_is_allowed(const struct host *host, const struct list *rules);
/* Whether any rule is for this machine's loopback. */
bool host_rules_name_loopback(const struct list *rules);

/* Whether it is `localhost` or a name under that. */
bool host_is_localhost(const struct host *host);
/* Whether naming `name` is naming the local `address`, as with `localhost` and loopback. */
bool host_is_own_address(const struct host *name, const struct host *address);
/* Whether the first `bits` of two addresses are the same. */
bool host_shares_prefix(const struct host *a, const struct host *b, unsigned bits);
/* Whether an address is not of the public internet, or is that of one of the `interfaces`. */
bool host_is_local(const struct host *host, const struct ifaddrs *interfaces);

#endif
