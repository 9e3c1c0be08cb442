/*
 * contained.c: `contained PROGRAM [ARGUMENT...]` stands in for a container with Docker's defaults.
 *
 * The program is refused the system calls that they refuse, and root keeps only the capabilities
 * that they leave it. Files, processes and the network are still this machine's.
 */
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BIT(capability) (UINT64_C(1) << CAP_##capability)

static const uint64_t kept_capabilities =
    BIT(AUDIT_WRITE) | BIT(CHOWN) | BIT(DAC_OVERRIDE) | BIT(FOWNER) | BIT(FSETID) | BIT(KILL) |
    BIT(MKNOD) | BIT(NET_BIND_SERVICE) | BIT(NET_RAW) | BIT(SETFCAP) | BIT(SETGID) | BIT(SETPCAP) |
    BIT(SETUID) | BIT(SYS_CHROOT);

static char refused_calls[] =
    "acct add_key bpf clock_settime delete_module fanotify_init finit_module fsconfig fsmount "
    "fsopen fspick get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup "
    "kcmp kexec_file_load kexec_load keyctl mbind migrate_pages mount mount_setattr move_mount "
    "move_pages open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root "
    "process_madvise quotactl quotactl_fd reboot request_key set_mempolicy setdomainname "
    "sethostname setns settimeofday swapoff swapon syslog umount2 unshare userfaultfd vhangup";

static const scmp_datum_t namespaces[] = {
    CLONE_NEWCGROUP, CLONE_NEWIPC,  CLONE_NEWNET, CLONE_NEWNS,
    CLONE_NEWPID,    CLONE_NEWUSER, CLONE_NEWUTS,
};

static int refuse_calls(scmp_filter_ctx filter)
{
    int rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    char *rest = refused_calls;
    while (rc == 0 && rest)
        rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
                              seccomp_syscall_resolve_name(strsep(&rest, " ")), 0);
    for (size_t i = 0; rc == 0 && i < sizeof namespaces / sizeof *namespaces; i++)
        rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                              SCMP_A0(SCMP_CMP_MASKED_EQ, namespaces[i], namespaces[i]));
    return rc;
}

/* Root's next program has those of the bounding set. */
static int drop_capabilities(void)
{
    for (unsigned long i = 0; prctl(PR_CAPBSET_READ, i) >= 0; i++)
        if (!(kept_capabilities >> i & 1) && prctl(PR_CAPBSET_DROP, i) != 0)
            return -errno;
    return 0;
}

int main(int count, char **words)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int rc = count < 2 ? -EINVAL : refuse_calls(filter);
    if (rc == 0 && geteuid() == 0)
        rc = drop_capabilities();
    if (rc == 0)
        rc = seccomp_load(filter);
    seccomp_release(filter);
    if (rc == 0 && execvp(words[1], words + 1) != 0)
        rc = -errno;
    fprintf(stderr, "contained: %s\n", strerror(-rc));
    return 126;
}
