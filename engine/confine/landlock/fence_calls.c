#include "engine/confine/landlock/fence_calls.h"

#include "engine/confine/landlock/fence_files.h"
#include "engine/confine/landlock/fence_metadata.h"
#include "engine/confine/landlock/fence_signals.h"
#include "engine/confine/landlock/landlock.h"

#include <asm/termbits.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    RULES_MAX = 512,
    SOCKET_TYPE_MASK = 0xf,
    IO_PRIORITY_OF_PROCESS = 1,
    NAMESPACES = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID |
                 CLONE_NEWUSER | CLONE_NEWUTS,
};

/* Each concerns only its caller and what that holds, or only looks, or is Landlock's to judge. */
static const char allowed[] =
    /* Descriptors. */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 pipe pipe2 sendfile splice tee vmsplice copy_file_range flock fsync "
    "fdatasync sync syncfs sync_file_range fallocate ftruncate fadvise64 readahead poll ppoll "
    "select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    "eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime "
    "memfd_create inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup "
    "io_destroy io_submit io_cancel io_getevents io_pgetevents "
    /* Paths. */
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getdents getdents64 getcwd chdir fchdir umask creat truncate rmdir mknod mknodat "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
    /* Memory. */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall membarrier mseal map_shadow_stack pkey_alloc pkey_free pkey_mprotect mbind "
    "get_mempolicy set_mempolicy riscv_flush_icache "
    /* Processes. */
    "fork vfork execve execveat exit exit_group wait4 waitid pidfd_open getpid getppid gettid "
    "getpgid getpgrp getsid arch_prctl personality set_tid_address set_robust_list rseq "
    "futex futex_waitv futex_wake futex_wait futex_requeue restart_syscall getrlimit setrlimit "
    "getrusage times getpriority ioprio_get getcpu sched_yield sched_getaffinity sched_getparam "
    "sched_getscheduler sched_getattr sched_get_priority_max sched_get_priority_min "
    "sched_rr_get_interval getuid geteuid getgid getegid getresuid getresgid getgroups setuid "
    "setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capget capset "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self uname sysinfo getrandom "
    /* Signals and time. */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack pause alarm getitimer setitimer timer_create timer_settime timer_gettime "
    "timer_getoverrun timer_delete nanosleep clock_nanosleep clock_gettime clock_getres "
    "gettimeofday time "
    /* Sockets. */
    "listen accept accept4 shutdown getsockname getpeername getsockopt setsockopt recvfrom "
    "recvmsg recvmmsg";

/* Others set a file's flags, type into a terminal, or name a process to get SIGIO. */
static const unsigned long allowed_requests[] = {
    TCGETS,
    TCSETS,
    TCSETSW,
    TCSETSF,
    TCGETS2,
    TCSETS2,
    TCSETSW2,
    TCSETSF2,
    TCSBRK,
    TCXONC,
    TCFLSH,
    TIOCSCTTY,
    TIOCNOTTY,
    TIOCGPGRP,
    TIOCSPGRP,
    TIOCGSID,
    TIOCGWINSZ,
    TIOCSWINSZ,
    TIOCOUTQ,
    TIOCPKT,
    TIOCGPTN,
    TIOCSPTLCK,
    FIONREAD,
    FIONBIO,
    FIOASYNC,
    FIOCLEX,
    FIONCLEX,
    FICLONE,
    FICLONERANGE,
    FS_IOC_FIEMAP,
    SIOCATMARK,
    SIOCGIFMTU,
    SIOCGIFCONF,
    SIOCGIFFLAGS,
    SIOCGIFINDEX,
    SIOCGIFNAME,
    SIOCGIFADDR,
    SIOCGIFHWADDR,
    SIOCGIFNETMASK,
    FS_IOC_GETFLAGS,
    FS_IOC_FSGETXATTR,
};

/* Others name a process to get SIGIO, or take a lease, which would hold up a file's users. */
static const unsigned long allowed_controls[] = {
    F_DUPFD,  F_DUPFD_CLOEXEC, F_GETFD,      F_SETFD,      F_GETFL,      F_SETFL,     F_GETLK,
    F_SETLK,  F_SETLKW,        F_OFD_GETLK,  F_OFD_SETLK,  F_OFD_SETLKW, F_GETOWN,    F_GETOWN_EX,
    F_GETSIG, F_SETSIG,        F_GETPIPE_SZ, F_SETPIPE_SZ, F_ADD_SEALS,  F_GET_SEALS,
};

/*
 * What a leak checker needs. Landlock keeps them among the command's processes. With options, two
 * processes could hold each other at their exits, beyond any signal.
 */
static const unsigned long allowed_traces[] = {
    PTRACE_ATTACH, PTRACE_CONT, PTRACE_DETACH, PTRACE_GETREGSET,
#ifdef PT_GETREGS
    PT_GETREGS,
#endif
};

#define NEGATIVE (UINT64_C(1) << 31) /* the sign of an int */

#define IS(argument, value)         \
    {                               \
        TRAP_IS, argument, value, 0 \
    }
#define IS_NOT(argument, value)         \
    {                                   \
        TRAP_IS_NOT, argument, value, 0 \
    }
#define MASKED(argument, mask, value)      \
    {                                      \
        TRAP_MASKED, argument, value, mask \
    }

static const struct trap_rule conditional[] = {
    {"clone", TRAP_ALLOW, .when = {MASKED(0, NAMESPACES, 0)}},
    /* With a listener of its own, it could answer for a supervisor that has been killed. */
    {"seccomp", TRAP_ALLOW, .when = {MASKED(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)}},
    /* It succeeds and does nothing, as the supervisor could not serve a process that it cannot
       read. */
    {"prctl", TRAP_REFUSE, 0, {MASKED(0, UINT64_MAX, PR_SET_DUMPABLE)}},
    {"prctl", TRAP_ALLOW, .when = {IS_NOT(0, PR_SET_DUMPABLE)}},
    /* Landlock does not judge the fourth access mode, which opens anything for ioctl(). */
    {"open", TRAP_NOTIFY, .when = {MASKED(1, O_RDWR, 0)}},
    {"open", TRAP_NOTIFY, .when = {MASKED(1, O_ACCMODE, O_RDWR)}},
    {"openat", TRAP_NOTIFY, .when = {MASKED(2, O_RDWR, 0)}},
    {"openat", TRAP_NOTIFY, .when = {MASKED(2, O_ACCMODE, O_RDWR)}},
    /* Nor does it judge a connection that is made by sending. */
    {"sendto", TRAP_ALLOW, .when = {MASKED(3, MSG_FASTOPEN, 0)}},
    {"sendmsg", TRAP_ALLOW, .when = {MASKED(2, MSG_FASTOPEN, 0)}},
    {"sendmmsg", TRAP_ALLOW, .when = {MASKED(3, MSG_FASTOPEN, 0)}},
    {"socket", TRAP_ALLOW, .when = {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
    {"socket", TRAP_NOTIFY, .when = {IS(0, AF_UNIX)}},
    {"socketpair", TRAP_ALLOW, .when = {IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE_MASK, SOCK_STREAM)}},
    {"socketpair", TRAP_ALLOW,
     .when = {IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET)}},
    {"socketpair", TRAP_NOTIFY, .when = {IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE_MASK, SOCK_DGRAM)}},
    {"kill", TRAP_NOTIFY, .when = {MASKED(0, NEGATIVE, NEGATIVE)}},
    {"prlimit64", TRAP_ALLOW, .when = {MASKED(0, UINT64_MAX, 0)}},
    {"prlimit64", TRAP_NOTIFY, .when = {IS_NOT(0, 0)}},
    {"setpriority", TRAP_NOTIFY, .when = {IS(0, PRIO_PROCESS)}},
    {"ioprio_set", TRAP_NOTIFY, .when = {IS(0, IO_PRIORITY_OF_PROCESS)}},
    {"fcntl", TRAP_NOTIFY, .when = {IS(1, F_SETOWN)}},
};

enum handling {
    OPEN,
    UNLINK,
    LINK,
    MAKE_NAME,
    SOCKET,
    DATAGRAM_PAIR,
    BIND,
    CONNECT,
    KILL,
    KILL_THREAD,
    KILL_BY_DESCRIPTOR,
    ONLY_SELF,
    WHILE_SERVED, /* see reaper_end_all() */
};

/* Those with no rule above are always trapped. */
static const struct trapped {
    const char *name;
    enum handling handling;
    unsigned argument; /* which names the path, or the process */
    bool has_folder;
} trapped[] = {
    {"openat", OPEN, 1, true},
    {"open", OPEN, 0, false},
    {"unlink", UNLINK, 0, false},
    {"unlinkat", UNLINK, 1, true},
    {"link", LINK, 1, false},
    {"linkat", LINK, 3, true},
    {"mkdir", MAKE_NAME, 0, false},
    {"mkdirat", MAKE_NAME, 1, true},
    {"symlink", MAKE_NAME, 1, false},
    {"symlinkat", MAKE_NAME, 2, true},
    {"rename", MAKE_NAME, 1, false},
    {"renameat", MAKE_NAME, 3, true},
    {"renameat2", MAKE_NAME, 3, true},
    {"socket", SOCKET, 0, false},
    {"socketpair", DATAGRAM_PAIR, 0, false},
    {"bind", BIND, 0, false},
    {"connect", CONNECT, 0, false},
    {"kill", KILL, 0, false},
    {"tkill", KILL_THREAD, 0, false},
    {"pidfd_send_signal", KILL_BY_DESCRIPTOR, 0, false},
    {"tgkill", ONLY_SELF, 0, false},
    {"rt_sigqueueinfo", ONLY_SELF, 0, false},
    {"rt_tgsigqueueinfo", ONLY_SELF, 0, false},
    {"prlimit64", ONLY_SELF, 0, false},
    {"sched_setaffinity", ONLY_SELF, 0, false},
    {"sched_setparam", ONLY_SELF, 0, false},
    {"sched_setscheduler", ONLY_SELF, 0, false},
    {"sched_setattr", ONLY_SELF, 0, false},
    {"setpriority", ONLY_SELF, 1, false},
    {"ioprio_set", ONLY_SELF, 1, false},
    {"fcntl", ONLY_SELF, 2, false},
    {"setsid", WHILE_SERVED, 0, false},
    {"setpgid", WHILE_SERVED, 0, false},
};

struct table {
    struct trap_rule rules[RULES_MAX];
    size_t count;
};

static void add(struct table *table, struct trap_rule rule)
{
    assert(table->count < RULES_MAX);
    table->rules[table->count++] = rule;
}

static void add_trapped(struct fence_calls *calls, struct table *table, const char *name)
{
    assert(calls->count < FENCE_CALLS_MAX);
    calls->numbers[calls->count++] = trap_number(name);
    for (size_t i = 0; i < COUNT_OF(conditional); i++)
        if (strcmp(conditional[i].name, name) == 0)
            return;
    add(table, (struct trap_rule){name, .action = TRAP_NOTIFY});
}

int fence_calls_compile(struct fence_calls *calls, struct trap_filter *filter)
{
    struct reach *reach = calls->fence->reach;
    struct table table = {0};
    for (const char *rest = allowed, *name; (name = reach_next(reach, &rest, ' '));)
        add(&table, (struct trap_rule){name, .action = TRAP_ALLOW});
    for (size_t i = 0; i < COUNT_OF(allowed_requests); i++)
        add(&table, (struct trap_rule){"ioctl", TRAP_ALLOW, .when = {IS(1, allowed_requests[i])}});
    for (size_t i = 0; i < COUNT_OF(allowed_controls); i++)
        add(&table, (struct trap_rule){"fcntl", TRAP_ALLOW, .when = {IS(1, allowed_controls[i])}});
    for (size_t i = 0; i < COUNT_OF(allowed_traces); i++)
        add(&table, (struct trap_rule){"ptrace", TRAP_ALLOW,
                                       .when = {MASKED(0, UINT64_MAX, allowed_traces[i])}});
    for (size_t i = 0; i < COUNT_OF(conditional); i++)
        add(&table, conditional[i]);
    /* A trapped call can fail with EINTR, as the second kill does in dash's `kill $a $b`. */
    enum trap_action signals = landlock_judges_signals() ? TRAP_ALLOW : TRAP_NOTIFY;
    add(&table, (struct trap_rule){"kill", signals, .when = {MASKED(0, NEGATIVE, 0)}});
    enum trap_action internet = reach->net ? TRAP_ALLOW : TRAP_NOTIFY;
    add(&table, (struct trap_rule){"socket", internet, .when = {IS(0, AF_INET)}});
    add(&table, (struct trap_rule){"socket", internet, .when = {IS(0, AF_INET6)}});
    for (size_t i = 0; i < COUNT_OF(trapped); i++)
        add_trapped(calls, &table, trapped[i].name);
    for (size_t i = 0; fence_metadata_call(i); i++)
        add_trapped(calls, &table, fence_metadata_call(i));
    return reach->arena->failed ? -ENOMEM : trap_compile(table.rules, table.count, ENOSYS, filter);
}

static int64_t handle(struct fence_calls *calls, const struct trapped *row,
                      const struct trap_call *call)
{
    const struct fence *fence = calls->fence;
    struct path_argument path = {row->argument, row->has_folder};
    switch (row->handling) {
    case OPEN:
        return fence_open(fence, call, path);
    case UNLINK:
        return fence_unlink(fence, call, path);
    case LINK:
        return fence_link(fence, call, path);
    case MAKE_NAME:
        return fence_make_name(fence, call, path);
    case SOCKET:
        return fence_socket(&calls->sockets, call);
    case DATAGRAM_PAIR:
        return fence_datagram_pair(call);
    case BIND:
        return fence_bind(fence, &calls->sockets, call);
    case CONNECT:
        return fence_connect(fence, &calls->sockets, call);
    case KILL:
        return fence_kill(call);
    case KILL_THREAD:
        return fence_kill_thread(call);
    case KILL_BY_DESCRIPTOR:
        return fence_kill_by_descriptor(call);
    case ONLY_SELF:
        return fence_only_self(call, row->argument);
    case WHILE_SERVED:
        return FENCE_CONTINUE;
    }
    return -ENOSYS;
}

bool fence_calls_serve(struct fence_calls *calls, const struct trap_call *call)
{
    size_t i = 0;
    while (i < calls->count && calls->numbers[i] != call->number)
        i++;
    assert(i < calls->count);
    int64_t result = i < COUNT_OF(trapped)
                         ? handle(calls, &trapped[i], call)
                         : fence_change_metadata(calls->fence, i - COUNT_OF(trapped), call);
    if (result == FENCE_CONTINUE)
        trap_continue(call);
    else if (result != FENCE_LATER)
        trap_answer(call, result);
    return result != FENCE_LATER;
}
