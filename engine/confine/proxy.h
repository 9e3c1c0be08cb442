/*
 * proxy.h: the process, outside the fence, through which one command reaches the allowed hosts.
 *
 * It opens no port of its own, so nobody else can use it. The fence sends it sockets through its
 * door, by trap_send_fd(): a listener that only the command can reach, or single connections.
 * Nothing waits for it, and it dies with the thread that started it.
 */
#ifndef ENGINE_CONFINE_PROXY_H
#define ENGINE_CONFINE_PROXY_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

#include <sys/types.h>

struct proxy {
    pid_t process;
    int door_fd; /* sending never blocks */
    int notes_fd;
};

#define PROXY_STOPPED                 \
    {                                 \
        .door_fd = -1, .notes_fd = -1 \
    }

/* With no `rules` (engine/proxy/host.h) it stays stopped. Stop it even after a failure. */
MUST_CHECK enum subtx_status proxy_start(struct proxy *proxy, const struct list *rules,
                                         struct subtx_error *err);
/* Appends a line for each different refusal or failure so far, up to a limit. */
void proxy_take_notes(struct proxy *proxy, struct buffer *lines);
void proxy_stop(struct proxy *proxy);

#endif
