/*
 * fence.h: what confines a command in a mirror, as plain data.
 *
 * It takes no namespace, mount or privilege, and needs no more of Landlock than ABI 4 has.
 *
 *     Landlock (landlock.h)     decides what can be read and written, and refuses TCP
 *     seccomp (fence_calls.h)   refuses every system call that is not known to be harmless
 *     the supervisor            makes the calls that Landlock cannot judge, such as chmod()
 *
 * The supervisor only ever adds to what those two allow. When it lets a call go on, the kernel
 * would refuse whatever the caller could turn that call into meanwhile.
 */
#ifndef ENGINE_CONFINE_LANDLOCK_FENCE_H
#define ENGINE_CONFINE_LANDLOCK_FENCE_H

#include "engine/confine/policy/reach.h"
#include "engine/confine/process/trap.h"

#define FENCE_SHORTCUTS "/tmp"
/* In the view's `layers`. It holds the command's home, its temporary files and the like. */
#define FENCE_PRIVATE "private"
/* In that. */
#define FENCE_HOME "home"
#define FENCE_TEMPORARY "tmp"
#define FENCE_SHARED_MEMORY "shm" /* for /dev/shm */

/* The memory is that of `reach`. Paths are absolute, without links. */
struct fence {
    struct reach *reach;
    const char *root;
    const char *mirror;
    const char *private_folder;
    struct list writable; /* the caches in it; see stand_in.h */
    const char *shortcut; /* a link in /tmp to its temporary files, or NULL */
    const char *start;
    struct list words;       /* followed by NULL */
    struct list environment; /* followed by NULL */
    int terminal_fd;         /* the supervisor's descriptor of the command's terminal, or -1 */
};

/* What a handler of a trapped call may return, besides the call's result or a negative errno. */
#define FENCE_CONTINUE INT64_MIN    /* the kernel is to make it */
#define FENCE_LATER (INT64_MIN + 1) /* it would block, so ask again soon */

/* Whether the command cannot read what is really there. `rule` may be NULL. */
bool fence_closes(const struct reach_rule *rule);
/* Whether it can read less, or write less, somewhere under `folder` than there. */
bool fence_narrows_under(const struct fence *fence, const char *folder);
/* Whether it is the command's own, or shared. */
bool fence_lets_write(const struct fence *fence, const char *real);
/* Where the descriptor leads. False if that is too long. */
MUST_CHECK bool fence_path_of(int fd, char real[PATH_MAX]);

struct fd_link {
    char path[32];
};

/* A path to what our descriptor names, even if that is a link. */
struct fd_link fence_link_to(int fd);

/* Gives the caller a new descriptor for `fd`, with the O_CLOEXEC of `flags`. It closes `fd`. */
int64_t fence_hand_over(const struct trap_call *call, int fd, int flags);

#endif
