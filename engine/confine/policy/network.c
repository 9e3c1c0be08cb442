#include "engine/confine/policy/network.h"

#include "engine/confine/process/trap.h"
#include "engine/proxy/host.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>

/* Above the ports that the kernel hands out, and not one that a command's own servers want. */
#define PROXY_PORT 61080
#define PROXY_URL "http://127.0.0.1:61080"

enum {
    HANDSHAKE_MS = 1000,
};

/* Those of single tools override their files of settings. */
static const char *const proxy_names[] = {
    "http_proxy",  "https_proxy",      "all_proxy",        "HTTP_PROXY",
    "HTTPS_PROXY", "ALL_PROXY",        "npm_config_proxy", "npm_config_https_proxy",
    "PIP_PROXY",   "CARGO_HTTP_PROXY", "YARN_HTTP_PROXY",  "YARN_HTTPS_PROXY",
};
static const char *const exception_names[] = {"no_proxy", "NO_PROXY", "npm_config_noproxy"};

static bool sets_any(const char *entry, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(entry, names[i], strlen(names[i])) == 0 && entry[strlen(names[i])] == '=')
            return true;
    return false;
}

/* In place of any that differ only in case, as npm ignores it. */
static void set_all(struct reach *reach, const char *const *names, size_t count, const char *value)
{
    size_t kept = 0;
    for (size_t i = 0; i < reach->variables.count; i++)
        if (!sets_any(reach->variables.items[i], names, count))
            reach->variables.items[kept++] = reach->variables.items[i];
    reach->variables.count = kept;
    for (size_t i = 0; i < count; i++)
        list_add(&reach->variables, reach->arena,
                 arena_format(reach->arena, "%s=%s", names[i], value));
}

void network_add_variables(const struct policy *policy, struct reach *reach)
{
    set_all(reach, proxy_names, COUNT_OF(proxy_names), PROXY_URL);
    /* Loopback stays the command's own unless a rule asks for ours. Empty would count as unset. */
    set_all(reach, exception_names, COUNT_OF(exception_names),
            host_rules_name_loopback(&policy->hosts) ? "none.invalid" : "localhost,127.0.0.1,::1");
    set_all(reach, (const char *const[]){"NODE_USE_ENV_PROXY"}, 1, "1");
    set_all(reach, (const char *const[]){"GIT_CONFIG_PARAMETERS"}, 1, "'http.proxy=" PROXY_URL "'");
}

bool network_enter(int door_fd)
{
    if (unshare(CLONE_NEWNET) != 0)
        return false;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct sockaddr_in address = {AF_INET, htons(PROXY_PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(fd, SOMAXCONN) == 0 && trap_send_fd(door_fd, fd) == 0;
}

bool network_is_proxy(const struct sockaddr *address)
{
    struct host host;
    return host_from_socket(address, &host) && host.port == PROXY_PORT &&
           strcmp(host.name, "127.0.0.1") == 0;
}

/* Anybody can connect to the listener while it lasts, so only the peer of `fd` is taken. */
static int accept_peer(int listener, int fd)
{
    struct sockaddr_storage address;
    struct host own;
    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        !host_from_socket((struct sockaddr *)&address, &own))
        return -ECONNREFUSED;
    int64_t deadline_ms = clock_monotonic_ms() + HANDSHAKE_MS;
    do {
        struct host peer;
        AUTO_CLOSE int peer_fd = accept4(listener, (struct sockaddr *)&address,
                                         &(socklen_t){sizeof address}, SOCK_CLOEXEC);
        if (peer_fd >= 0 && host_from_socket((struct sockaddr *)&address, &peer) &&
            peer.port == own.port && strcmp(peer.name, own.name) == 0)
            return take_fd(&peer_fd);
    } while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, clock_left_ms(deadline_ms)) > 0 &&
             clock_left_ms(deadline_ms) > 0);
    return -ETIMEDOUT;
}

/* A pair of Unix sockets would be simpler, but programs set TCP's options on what they get. */
int network_connect(int fd, const struct sockaddr *address, socklen_t size, int door_fd)
{
    struct sockaddr_in own = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&own, sizeof own) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) != 0)
        return -errno;
    struct sockaddr_in6 target = {0}; /* the port is in one place in both families */
    size = size < sizeof target ? size : sizeof target;
    memcpy(&target, address, size);
    target.sin6_port = own.sin_port;
    if (connect(fd, (struct sockaddr *)&target, size) != 0 && errno != EINPROGRESS)
        return -errno;
    AUTO_CLOSE int peer_fd = accept_peer(listener, fd);
    if (peer_fd < 0)
        return peer_fd;
    /* Only a second call makes the kernel count the socket as connected. */
    if (connect(fd, (struct sockaddr *)&target, size) != 0 && errno != EISCONN)
        return -errno;
    return trap_send_fd(door_fd, peer_fd);
}
