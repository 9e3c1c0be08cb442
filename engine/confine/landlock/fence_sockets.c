#include "engine/confine/landlock/fence_sockets.h"

#include "engine/confine/overlay/supervisor.h"
#include "engine/confine/policy/network.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
    TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    HANDSHAKE_MS = 20, /* it takes longer only if the listener's queue is full */
    LINE_BYTES = 512,
    OWN_NAME_ADDRESS = 0x7f000101, /* 127.0.1.1, which Debian gives the host's name */
};

union address {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    char bytes[sizeof(struct sockaddr_storage) + 1]; /* ends with a NUL */
};

/* A call of bind() or connect(). */
struct wish {
    const struct trap_call *call;
    union address address;
    socklen_t size;
    int flags; /* the descriptor's O_NONBLOCK and O_CLOEXEC */
    ino_t inode;
    char protocol[32]; /* TCP, TCPv6, UNIX-STREAM, or UNIX for the other types */
};

static ino_t inode_of(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 ? info.st_ino : 0;
}

static void remember(struct fence_sockets *sockets, int fd)
{
    ino_t inode = inode_of(fd);
    buffer_append(&sockets->made, &inode, sizeof inode);
}

static bool was_made(const struct fence_sockets *sockets, ino_t inode)
{
    for (size_t at = 0; at < sockets->made.size; at += sizeof inode)
        if (memcmp(sockets->made.data + at, &inode, sizeof inode) == 0)
            return true;
    return false;
}

/* It takes a capability to undo the binding to a device. */
static int new_tcp(struct fence_sockets *sockets, int family, int flags)
{
    AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, IPPROTO_TCP);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") != 0)
        return -errno;
    remember(sockets, fd);
    return take_fd(&fd);
}

int64_t fence_socket(struct fence_sockets *sockets, const struct trap_call *call)
{
    int family = (int)call->arguments[0];
    int flags = (int)call->arguments[1] & TYPE_FLAGS;
    int type = (int)call->arguments[1] & ~TYPE_FLAGS;
    int protocol = (int)call->arguments[2];
    if (family == AF_UNIX && (type == SOCK_STREAM || type == SOCK_SEQPACKET)) {
        int ends[2];
        if (socketpair(AF_UNIX, type | flags, protocol, ends) != 0)
            return -errno;
        close(ends[1]);
        return fence_hand_over(call, ends[0], flags);
    }
    if (family == AF_UNIX || type != SOCK_STREAM || (protocol != 0 && protocol != IPPROTO_TCP))
        return -ENETUNREACH;
    int fd = new_tcp(sockets, family, flags);
    if (fd < 0)
        return fd;
    size_t slot = sockets->next++ % SOCKETS_UNUSED_MAX;
    if (sockets->unused[slot].inode)
        close(sockets->unused[slot].fd);
    sockets->unused[slot].inode = inode_of(fd);
    sockets->unused[slot].fd = fd;
    return trap_give_fd(call, fd, -1, flags & O_CLOEXEC);
}

int64_t fence_datagram_pair(const struct trap_call *call)
{
    int flags = (int)call->arguments[1] & TYPE_FLAGS;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | flags, 0, ends) != 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        ends[i] = (int)fence_hand_over(call, ends[i], flags);
    if (ends[0] < 0 || ends[1] < 0)
        return -EMFILE;
    struct iovec here = {ends, sizeof ends};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec there = {(void *)(uintptr_t)call->arguments[3], sizeof ends};
    return process_vm_writev(call->thread, &here, 1, &there, 1, 0) < 0 ? -errno : 0;
}

static int read_wish(const struct trap_call *call, struct wish *wish)
{
    *wish = (struct wish){call, .size = (socklen_t)call->arguments[2]};
    if (wish->size < sizeof(sa_family_t) || wish->size >= sizeof wish->address.bytes)
        return -EINVAL;
    int rc = trap_read(call, call->arguments[1], &wish->address, wish->size);
    AUTO_CLOSE int fd = rc < 0 ? rc : trap_open(call, (int)call->arguments[0], "", 0);
    if (fd < 0)
        return fd;
    wish->inode = inode_of(fd);
    if (getxattr(fence_link_to(fd).path, "system.sockprotoname", wish->protocol,
                 sizeof wish->protocol - 1) < 0)
        return -ENOTSOCK;
    char text[LINE_BYTES];
    snprintf(text, sizeof text, "fdinfo/%d", (int)call->arguments[0]);
    AUTO_CLOSE int info_fd = trap_open_own(call, text, O_RDONLY);
    ssize_t size = info_fd < 0 ? -1 : read(info_fd, text, sizeof text - 1);
    text[size < 0 ? 0 : size] = '\0';
    const char *line = strstr(text, "flags:");
    if (!line)
        return -EBADF;
    wish->flags = (int)strtol(line + strlen("flags:"), NULL, 8) & (O_NONBLOCK | O_CLOEXEC);
    return 0;
}

static bool is_unix(const struct wish *wish)
{
    return wish->address.any.sa_family == AF_UNIX && text_starts_with(wish->protocol, "UNIX");
}

static bool is_tcp(const struct wish *wish)
{
    sa_family_t family = wish->address.any.sa_family;
    return (family == AF_INET || family == AF_INET6) && text_starts_with(wish->protocol, "TCP");
}

/* The socket on which the supervisor makes the call. It does not block. */
static int socket_for(struct fence_sockets *sockets, const struct wish *wish)
{
    if (is_unix(wish)) {
        int type = strcmp(wish->protocol, "UNIX") == 0 ? SOCK_SEQPACKET : SOCK_STREAM;
        int fd = socket(AF_UNIX, type | TYPE_FLAGS, 0);
        return fd < 0 ? -errno : fd;
    }
    for (size_t i = 0; i < SOCKETS_UNUSED_MAX; i++)
        if (wish->inode && sockets->unused[i].inode == wish->inode) {
            sockets->unused[i].inode = 0;
            fcntl(sockets->unused[i].fd, F_SETFL, O_NONBLOCK);
            return sockets->unused[i].fd;
        }
    return new_tcp(sockets, wish->address.any.sa_family, SOCK_NONBLOCK);
}

/* If the call has succeeded, or is under way, the caller's descriptor becomes this socket. */
static int conclude(const struct wish *wish, int fd, int rc)
{
    fcntl(fd, F_SETFL, wish->flags & O_NONBLOCK);
    if (rc < 0 && rc != -EINPROGRESS)
        return rc;
    int given =
        trap_give_fd(wish->call, fd, (int)wish->call->arguments[0], wish->flags & O_CLOEXEC);
    return given < 0 ? given : wish->flags & O_NONBLOCK ? rc : 0;
}

/* By the caller's own text, which it reads back later. Landlock holds the supervisor too. */
static int listen_at(struct fence_sockets *sockets, const struct wish *wish, int fd)
{
    AUTO_CLOSE int folder_fd = trap_open(wish->call, AT_FDCWD, "", 0);
    if (folder_fd < 0)
        return folder_fd;
    remember(sockets, fd);
    bool listens = fchdir(folder_fd) == 0 && bind(fd, &wish->address.any, wish->size) == 0 &&
                   listen(fd, SOMAXCONN) == 0;
    return listens ? 0 : -errno;
}

static const char *field_of(const char *line, int index)
{
    line += strspn(line, " ");
    for (; index > 0; index--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

struct listeners {
    size_t own;
    size_t others;
};

static void count(const struct fence_sockets *sockets, const char *inode,
                  struct listeners *listeners)
{
    ++*(was_made(sockets, strtoull(inode, NULL, 10)) ? &listeners->own : &listeners->others);
}

/* One that cannot be read may list anybody's. Without IPv6, there is no table for it. */
static FILE *open_table(const char *table, struct listeners *listeners)
{
    FILE *file = fopen(table, "re");
    listeners->others += !file && errno != ENOENT;
    return file;
}

/* A line is "N: ADDRESS:PORT PEER STATE . . . . . INODE", and listeners come first. */
static void count_on_port(const struct fence_sockets *sockets, const char *table, unsigned port,
                          struct listeners *listeners)
{
    FILE *file = open_table(table, listeners);
    char line[LINE_BYTES];
    for (bool is_heading = true; file && fgets(line, sizeof line, file); is_heading = false) {
        const char *colon = strchr(field_of(line, 1), ':');
        if (!is_heading && strtol(field_of(line, 3), NULL, 16) != TCP_LISTEN)
            break;
        if (!is_heading && colon && strtoul(colon + 1, NULL, 16) == port)
            count(sockets, field_of(line, 9), listeners);
    }
    if (file)
        fclose(file);
}

static struct listeners listeners_on_port(const struct fence_sockets *sockets,
                                          const struct wish *wish)
{
    struct listeners listeners = {0};
    unsigned port = ntohs(wish->address.four.sin_port); /* it is in one place in both */
    if (port != 0) {
        count_on_port(sockets, "/proc/self/net/tcp", port, &listeners);
        count_on_port(sockets, "/proc/self/net/tcp6", port, &listeners);
    }
    return listeners;
}

int64_t fence_bind(const struct fence *fence, struct fence_sockets *sockets,
                   const struct trap_call *call)
{
    struct wish wish;
    if (read_wish(call, &wish) < 0 || !(is_unix(&wish) || (is_tcp(&wish) && !fence->reach->net)))
        return FENCE_CONTINUE;
    /* With SO_REUSEPORT it would take the clients of a server outside. */
    if (is_tcp(&wish) && listeners_on_port(sockets, &wish).others > 0)
        return -EADDRINUSE;
    AUTO_CLOSE int fd = socket_for(sockets, &wish);
    if (fd < 0)
        return fd;
    if (is_unix(&wish))
        return conclude(&wish, fd, listen_at(sockets, &wish, fd));
    if (wish.address.any.sa_family == AF_INET6) /* it would bind the socket to another device */
        wish.address.six.sin6_scope_id = 0;
    return conclude(&wish, fd, bind(fd, &wish.address.any, wish.size) == 0 ? 0 : -errno);
}

/* A line ends with "INODE @NAME", where each NUL of the name is an @ too. */
static void count_abstract(const struct fence_sockets *sockets, const struct wish *wish,
                           struct listeners *listeners)
{
    char name[sizeof wish->address.bytes + 1] = "";
    size_t size = wish->size - offsetof(struct sockaddr_un, sun_path);
    for (size_t i = 0; i < size; i++) {
        char byte = wish->address.bytes[offsetof(struct sockaddr_un, sun_path) + i];
        name[i] = (char)(byte ? byte : '@');
    }
    name[size] = '\n';
    FILE *file = open_table("/proc/self/net/unix", listeners);
    char line[LINE_BYTES];
    while (file && fgets(line, sizeof line, file))
        if (strtoul(field_of(line, 3), NULL, 16) != 0 && strcmp(field_of(line, 7), name) == 0)
            count(sockets, field_of(line, 6), listeners);
    if (file)
        fclose(file);
}

/* Others of 127/8 may be translated to another port, as Docker's name server at 127.0.0.11 is. */
static bool is_loopback(const union address *address)
{
    const struct in6_addr *six = &address->six.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(six))
        return IN6_IS_ADDR_LOOPBACK(six) || IN6_IS_ADDR_UNSPECIFIED(six);
    uint32_t four = ntohl(address->any.sa_family == AF_INET ? address->four.sin_addr.s_addr
                                                            : six->s6_addr32[3]);
    return four == INADDR_ANY || four == INADDR_LOOPBACK || four == OWN_NAME_ADDRESS;
}

static int connect_to(int fd, const union address *address, socklen_t size)
{
    int rc = connect(fd, &address->any, size) == 0 ? 0 : -errno;
    if (rc == -EINPROGRESS && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, HANDSHAKE_MS) > 0)
        rc = connect(fd, &address->any, size) == 0 ? 0 : -errno;
    return rc;
}

static int connect_by_path(const struct fence *fence, const struct wish *wish, int fd)
{
    AUTO_CLOSE int path_fd = trap_open(wish->call, AT_FDCWD, wish->address.local.sun_path, 0);
    char real[PATH_MAX];
    if (path_fd < 0)
        return path_fd;
    if (!fence_path_of(path_fd, real))
        return -ENAMETOOLONG;
    const struct reach_rule *rule = reach_at(fence->reach, real);
    if (!fence_lets_write(fence, real) &&
        !(rule ? rule->kind == REACH_EXPOSED : fence->reach->sockets))
        return -ECONNREFUSED;
    union address address = {.local.sun_family = AF_UNIX};
    snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s",
             fence_link_to(path_fd).path);
    return connect_to(fd, &address, sizeof address.local);
}

static int connect_by_name(const struct fence *fence, const struct fence_sockets *sockets,
                           const struct wish *wish, int fd)
{
    struct listeners listeners = {0};
    if (is_tcp(wish) && !is_loopback(&wish->address))
        return -ENETUNREACH;
    if (fence->reach->has_proxy && network_is_proxy(&wish->address.any))
        return network_connect(fd, &wish->address.any, wish->size, SUPERVISOR_DOOR_FD);
    if (is_tcp(wish))
        listeners = listeners_on_port(sockets, wish);
    else if (!fence->reach->net)
        count_abstract(sockets, wish, &listeners);
    if (!fence->reach->net && (listeners.own == 0 || listeners.others > 0))
        return -ECONNREFUSED;
    return connect_to(fd, &wish->address, wish->size);
}

int64_t fence_connect(const struct fence *fence, struct fence_sockets *sockets,
                      const struct trap_call *call)
{
    struct wish wish;
    if (read_wish(call, &wish) < 0 || !(is_unix(&wish) || (is_tcp(&wish) && !fence->reach->net)))
        return FENCE_CONTINUE;
    AUTO_CLOSE int fd = socket_for(sockets, &wish);
    if (fd < 0)
        return fd;
    int rc = is_unix(&wish) && wish.address.local.sun_path[0]
                 ? connect_by_path(fence, &wish, fd)
                 : connect_by_name(fence, sockets, &wish, fd);
    if (rc == -EAGAIN && is_unix(&wish) && !(wish.flags & O_NONBLOCK))
        return FENCE_LATER;
    return conclude(&wish, fd, rc);
}
