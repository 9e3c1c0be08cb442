/*
 * trap.h: seccomp filters, and the calls that they pass to a supervisor.
 *
 *     before the fork     trap_compile()
 *     the confined side   trap_install(), trap_send_fd(), close the listener, exec
 *     the supervisor      trap_take_fd(); then, whenever the listener is readable: trap_receive(),
 *                         trap_read() or trap_open(), and trap_answer() or trap_continue()
 *
 * A process can have one listener, which its descendants inherit, so a sandbox has one filter.
 * The caller's other threads can change its memory and descriptors at any time: copy an argument
 * once, and check and use only the copy. Failures are negative errno values, fit to be answers.
 */
#ifndef ENGINE_CONFINE_PROCESS_TRAP_H
#define ENGINE_CONFINE_PROCESS_TRAP_H

#include "journal/base/cleanup.h"

#include <limits.h>
#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum trap_action {
    TRAP_ALLOW,
    TRAP_REFUSE,
    TRAP_NOTIFY,
};

enum trap_test {
    TRAP_ALWAYS,
    TRAP_IS,     /* the low 32 bits, which are all that the kernel reads of an int */
    TRAP_IS_NOT, /* all 64 bits */
    TRAP_MASKED, /* (argument & mask) == value */
};

struct trap_condition {
    enum trap_test test;
    unsigned argument; /* from 0; at most once in a rule */
    uint64_t value;
    uint64_t mask;
};

/* Rules for one call must not overlap. One for a call that this processor lacks is left out. */
struct trap_rule {
    const char *name;
    enum trap_action action;
    int error; /* for TRAP_REFUSE, positive; or 0, to feign success */
    struct trap_condition when[2];
};

struct trap_filter {
    struct sock_filter code[BPF_MAXINSNS];
    unsigned short length;
    bool notifies;
};

/*
 * All other calls, and those of another ABI such as i386, fail with the errno `otherwise`, or are
 * allowed if that is 0. -EINVAL if a name is unknown: add it to the recent calls in trap.c.
 */
MUST_CHECK int trap_compile(const struct trap_rule *rules, size_t count, int otherwise,
                            struct trap_filter *filter);

/*
 * Sets no_new_privs, and filters this thread and its descendants. `*listener` is -1 if no rule
 * notifies. -EBUSY if there is a listener already, or -EINVAL before Linux 5.19; then no filter was
 * added.
 */
MUST_CHECK int trap_install(const struct trap_filter *filter, int *listener);

/* Over a Unix socket, by sendmsg(), which the filter must allow. -EPIPE if none was sent. */
MUST_CHECK int trap_send_fd(int socket_fd, int fd);
MUST_CHECK int trap_take_fd(int socket_fd);

/* On which processor a call wakes the supervisor, and an answer the caller. */
enum trap_waking {
    TRAP_WAKE_HERE, /* the waker's own, as after trap_take_fd() */
    TRAP_WAKE_ANYWHERE,
};

/* It changes only what calls cost, and nothing before Linux 6.6. */
void trap_set_waking(int listener, enum trap_waking waking);

struct trap_call {
    int listener;
    uint64_t id;
    pid_t thread; /* in our process namespace, to which /proc must belong */
    int number;   /* as SYS_name, or trap_number() */
    uint64_t arguments[6];
    int proc_fd; /* -1; or set it to a descriptor of /proc, if that path leads elsewhere */
};

/* Negative if this processor has no such call. */
int trap_number(const char *name);

/* Blocks unless poll() gave POLLIN; POLLHUP means no caller is left. -ENOENT if it has gone. */
MUST_CHECK int trap_receive(int listener, struct trap_call *call);

/* If so, `thread` still names the caller. The functions below check this after they have looked. */
bool trap_is_waiting(const struct trap_call *call);

MUST_CHECK int trap_read(const struct trap_call *call, uint64_t address, void *copy, size_t size);
/* -ENAMETOOLONG unless it fits, with its NUL. */
MUST_CHECK int trap_read_text(const struct trap_call *call, uint64_t address, char *copy,
                              size_t size);

/* Opens the caller's /proc/THREAD/`name`, such as "root" or "status". */
MUST_CHECK int trap_open_own(const struct trap_call *call, const char *name, int flags);

/*
 * An O_PATH descriptor of what the caller means by `dir_fd` (or AT_FDCWD) and `path`; an empty
 * path gives `dir_fd` itself. `flags` may hold O_NOFOLLOW and O_DIRECTORY. The walk has our rights
 * and our root, so check where it ended. It follows no link of /proc, but a path may begin with
 * /proc/self/fd/N or /dev/fd/N.
 */
MUST_CHECK int trap_open(const struct trap_call *call, int dir_fd, const char *path, int flags);

/* The call returns `result`, or fails if that is a negative errno value. */
void trap_answer(const struct trap_call *call, int64_t result);

/* The kernel makes the call, with whatever its arguments are by then. Never a safety decision. */
void trap_continue(const struct trap_call *call);

/*
 * Gives the caller a copy of `fd`, as its descriptor `number`, or as a new one if that is -1.
 * `flags` is 0 or O_CLOEXEC. Returns its number there; the call has still to be answered.
 */
MUST_CHECK int trap_give_fd(const struct trap_call *call, int fd, int number, int flags);

#endif
