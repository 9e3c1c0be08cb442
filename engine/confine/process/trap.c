#include "engine/confine/process/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Newer than the oldest headers that we build with. */
#define WAIT_KILLABLE (1UL << 5)
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
#define WAKE_ON_THIS_PROCESSOR 1UL

enum {
    PAGE_BYTES_MIN = 4096,
    FIRST_RECENT_CALL = 451,
};

/* Those that libseccomp 2.5 may not know, in the order that they have on every processor. */
static const char *const recent_calls[] = {
    "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
    "futex_wait",        "futex_requeue",     "statmount",        "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
    "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
    "open_tree_attr",    "file_getattr",      "file_setattr",
};

int trap_number(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(recent_calls); i++)
        if (strcmp(name, recent_calls[i]) == 0)
            return SYS_openat2 - 437 + FIRST_RECENT_CALL + (int)i; /* MIPS has an offset */
    return seccomp_syscall_resolve_name(name);
}

static uint32_t action_of(enum trap_action action, int error)
{
    if (action == TRAP_REFUSE)
        return SCMP_ACT_ERRNO((uint32_t)error);
    return action == TRAP_NOTIFY ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW;
}

static struct scmp_arg_cmp comparison_of(const struct trap_condition *when)
{
    if (when->test == TRAP_IS_NOT)
        return (struct scmp_arg_cmp){when->argument, SCMP_CMP_NE, when->value, 0};
    uint64_t mask = when->test == TRAP_IS ? UINT32_MAX : when->mask;
    return (struct scmp_arg_cmp){when->argument, SCMP_CMP_MASKED_EQ, mask, when->value & mask};
}

static int add_rule(scmp_filter_ctx context, const struct trap_rule *rule, uint32_t otherwise)
{
    int number = trap_number(rule->name);
    if (number == __NR_SCMP_ERROR)
        return -EINVAL;
    uint32_t action = action_of(rule->action, rule->error);
    if (action == otherwise)
        return 0;
    struct scmp_arg_cmp comparisons[COUNT_OF(rule->when)];
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(rule->when); i++)
        if (rule->when[i].test != TRAP_ALWAYS)
            comparisons[count++] = comparison_of(&rule->when[i]);
    return seccomp_rule_add_array(context, action, number, count, comparisons);
}

static int export(scmp_filter_ctx context, struct trap_filter *filter)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    int rc = fd < 0 ? -errno : seccomp_export_bpf(context, fd);
    if (rc < 0)
        return rc;
    ssize_t size = pread(fd, filter->code, sizeof filter->code, 0);
    if (size != lseek(fd, 0, SEEK_END))
        return -E2BIG;
    filter->length = (unsigned short)((size_t)size / sizeof filter->code[0]);
    return 0;
}

int trap_compile(const struct trap_rule *rules, size_t count, int otherwise,
                 struct trap_filter *filter)
{
    uint32_t fallback = action_of(otherwise ? TRAP_REFUSE : TRAP_ALLOW, otherwise);
    scmp_filter_ctx context = seccomp_init(fallback);
    if (!context)
        return -ENOMEM;
    int rc = seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, fallback);
    filter->notifies = false;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        rc = add_rule(context, &rules[i], fallback);
        filter->notifies |= rules[i].action == TRAP_NOTIFY;
    }
    if (rc == 0)
        rc = export(context, filter);
    seccomp_release(context);
    return rc;
}

int trap_install(const struct trap_filter *filter, int *listener)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -errno;
    struct sock_fprog program = {filter->length, (struct sock_filter *)filter->code};
    unsigned long flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    /* Otherwise a signal could restart a call that the supervisor has already made. */
    if (filter->notifies)
        flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE;
    long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (fd < 0)
        return -errno;
    *listener = filter->notifies ? (int)fd : -1;
    return 0;
}

union one_descriptor {
    char bytes[CMSG_SPACE(sizeof(int))];
    size_t alignment;
};

static struct msghdr message_of(struct iovec *content, union one_descriptor *control)
{
    return (struct msghdr){.msg_iov = content,
                           .msg_iovlen = 1,
                           .msg_control = control->bytes,
                           .msg_controllen = sizeof control->bytes};
}

int trap_send_fd(int socket_fd, int fd)
{
    union one_descriptor control = {0};
    struct iovec content = {"", 1};
    struct msghdr message = message_of(&content, &control);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int trap_take_fd(int socket_fd)
{
    union one_descriptor control = {0};
    char byte = 0;
    struct iovec content = {&byte, 1};
    struct msghdr message = message_of(&content, &control);
    if (TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC)) < 0)
        return -errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return -EPIPE;
    int fd = -1;
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    trap_set_waking(fd, TRAP_WAKE_HERE);
    return fd;
}

void trap_set_waking(int listener, enum trap_waking waking)
{
    ioctl(listener, SET_LISTENER_FLAGS, waking == TRAP_WAKE_HERE ? WAKE_ON_THIS_PROCESSOR : 0);
}

int trap_receive(int listener, struct trap_call *call)
{
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return -errno;
    *call = (struct trap_call){listener, notice.id, (pid_t)notice.pid, notice.data.nr, {0}, -1};
    memcpy(call->arguments, notice.data.args, sizeof call->arguments);
    return 0;
}

bool trap_is_waiting(const struct trap_call *call)
{
    return TEMP_FAILURE_RETRY(ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id)) == 0;
}

int trap_read(const struct trap_call *call, uint64_t address, void *copy, size_t size)
{
    struct iovec here = {copy, size};
    struct iovec there = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t copied = process_vm_readv(call->thread, &here, 1, &there, 1, 0);
    if (copied != (ssize_t)size)
        return copied < 0 ? -errno : -EFAULT;
    return trap_is_waiting(call) ? 0 : -ESRCH;
}

int trap_read_text(const struct trap_call *call, uint64_t address, char *copy, size_t size)
{
    /* A page at a time, since the next may not be there. */
    for (size_t done = 0; done < size;) {
        size_t part = PAGE_BYTES_MIN - (size_t)((address + done) % PAGE_BYTES_MIN);
        if (part > size - done)
            part = size - done;
        int rc = trap_read(call, address + done, copy + done, part);
        if (rc < 0 || memchr(copy + done, '\0', part))
            return rc;
        done += part;
    }
    return -ENAMETOOLONG;
}

int trap_open_own(const struct trap_call *call, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "%s%d/%s", call->proc_fd < 0 ? "/proc/" : "", (int)call->thread,
             name);
    AUTO_CLOSE int fd = openat(call->proc_fd, path, flags | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    return trap_is_waiting(call) ? take_fd(&fd) : -ESRCH;
}

static int open_descriptor(const struct trap_call *call, int fd)
{
    char name[32];
    snprintf(name, sizeof name, "fd/%d", fd);
    int opened = trap_open_own(call, fd == AT_FDCWD ? "cwd" : name, O_PATH);
    return opened == -ENOENT ? -EBADF : opened;
}

/* The C library changes a mode without following links by way of /proc/self/fd/N. */
static const char *skip_descriptor(const char *path, int *fd)
{
    static const char *const folders[] = {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *number = path + strlen(folders[i]);
        size_t digits = strspn(number, "0123456789");
        if (digits == 0 || digits > 9 || (number[digits] && number[digits] != '/'))
            break;
        *fd = (int)strtol(number, NULL, 10);
        return number + digits + strspn(number + digits, "/");
    }
    return path;
}

int trap_open(const struct trap_call *call, int dir_fd, const char *path, int flags)
{
    path = skip_descriptor(path, &dir_fd);
    AUTO_CLOSE int start =
        *path == '/' ? trap_open_own(call, "root", O_PATH) : open_descriptor(call, dir_fd);
    if (start < 0 || !*path)
        return take_fd(&start);
    struct open_how how = {
        .flags = (unsigned)(flags | O_PATH | O_CLOEXEC),
        .resolve = RESOLVE_NO_MAGICLINKS,
    };
    long fd = syscall(SYS_openat2, start, path, &how, sizeof how);
    return fd < 0 ? -errno : (int)fd;
}

static void respond(const struct trap_call *call, struct seccomp_notif_resp response)
{
    response.id = call->id;
    /* It fails only if the caller has gone. */
    (void)TEMP_FAILURE_RETRY(ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

void trap_answer(const struct trap_call *call, int64_t result)
{
    respond(call, result < 0 ? (struct seccomp_notif_resp){.error = (int32_t)result}
                             : (struct seccomp_notif_resp){.val = result});
}

void trap_continue(const struct trap_call *call)
{
    respond(call, (struct seccomp_notif_resp){.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

int trap_give_fd(const struct trap_call *call, int fd, int number, int flags)
{
    struct seccomp_notif_addfd gift = {
        .id = call->id,
        .flags = number < 0 ? 0 : (uint32_t)SECCOMP_ADDFD_FLAG_SETFD,
        .srcfd = (uint32_t)fd,
        .newfd = number < 0 ? 0 : (uint32_t)number,
        .newfd_flags = (uint32_t)flags,
    };
    int given = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return given < 0 ? -errno : given;
}
