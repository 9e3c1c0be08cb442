/*
 * fence_sockets.h: the trapped calls that make, bind and connect sockets.
 *
 * A command never holds a socket that it could connect by itself. Landlock refuses it TCP, unless
 * it has the network. For a Unix socket it gets one end of a pair, which the supervisor replaces
 * with one that is connected, or listening. Without --net it can reach the listeners that it made,
 * which hear only the loopback, the sockets that are exposed, and its proxy (network.h).
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_SOCKETS_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_SOCKETS_H

#include "engine/confine/landlock/fence.h"

enum {
    SOCKETS_UNUSED_MAX = 64,
};

/* Zero is empty. It lasts as long as the supervisor. */
struct fence_sockets {
    struct buffer made; /* the ino_t of each that may be a listener of the command's */
    /* The latest TCP sockets that are neither bound nor connected, so that their options last. */
    struct {
        ino_t inode; /* 0 if there is none */
        int fd;
    } unused[SOCKETS_UNUSED_MAX];
    size_t next;
};

int64_t fence_socket(struct fence_sockets *sockets, const struct trap_call *call);
/* A datagram can be sent to any address, so the pair gets the type that keeps messages whole. */
int64_t fence_datagram_pair(const struct trap_call *call);
int64_t fence_bind(const struct fence *fence, struct fence_sockets *sockets,
                   const struct trap_call *call);
int64_t fence_connect(const struct fence *fence, struct fence_sockets *sockets,
                      const struct trap_call *call);

#endif
