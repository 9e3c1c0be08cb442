#include "tests/crash/rig/calls.h"

#include "journal/base/cleanup.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define CALL(name) SYS_##name, #name

static const struct call_kind kinds[] = {
    {CALL(openat), EFFECT_OPEN, {{1, 2}}},
    {CALL(mkdirat), EFFECT_NAMES, {{1, 2}}},
    {CALL(mknodat), EFFECT_NAMES, {{1, 2}}},
    {CALL(symlinkat), EFFECT_NAMES, {{2, 3}}},
    {CALL(unlinkat), EFFECT_NAMES, {{1, 2}}},
    {CALL(renameat), EFFECT_NAMES, {{1, 2}, {3, 4}}},
    {CALL(renameat2), EFFECT_NAMES, {{1, 2}, {3, 4}}},
    {CALL(linkat), EFFECT_NAMES, {{1, 2}, {3, 4}}},
    {CALL(write), EFFECT_WRITE, {{1, 0}}},
    {CALL(writev), EFFECT_WRITE, {{1, 0}}},
    {CALL(pwrite64), EFFECT_WRITE_AT, {{1, 0}}},
    {CALL(pwritev), EFFECT_WRITE_AT, {{1, 0}}},
    {CALL(ftruncate), EFFECT_SIZE, {{1, 0}}},
    {CALL(truncate), EFFECT_SIZE, {{0, 1}}},
    {CALL(fallocate), EFFECT_SIZE, {{1, 0}}},
    {CALL(fchmod), EFFECT_METADATA, {{1, 0}}},
    {CALL(fchmodat), EFFECT_METADATA, {{1, 2}}},
    {CALL(fchown), EFFECT_METADATA, {{1, 0}}},
    {CALL(fchownat), EFFECT_METADATA, {{1, 2}}},
    {CALL(fsetxattr), EFFECT_METADATA, {{1, 0}}},
    {CALL(fremovexattr), EFFECT_METADATA, {{1, 0}}},
    {CALL(utimensat), EFFECT_TIMES, {{1, 0}}},
    {CALL(fsync), EFFECT_SYNC, {{1, 0}}},
    {CALL(fdatasync), EFFECT_SYNC_DATA, {{1, 0}}},
    {CALL(openat2), EFFECT_NONE, {{0, 0}}},
    {CALL(statx), EFFECT_NONE, {{0, 0}}},
    {CALL(fstatfs), EFFECT_NONE, {{0, 0}}},
    {CALL(pread64), EFFECT_NONE, {{0, 0}}},
    {CALL(getdents64), EFFECT_NONE, {{0, 0}}},
    {CALL(readlinkat), EFFECT_NONE, {{0, 0}}},
    {CALL(name_to_handle_at), EFFECT_NONE, {{0, 0}}},
    {CALL(flistxattr), EFFECT_NONE, {{0, 0}}},
    {CALL(fgetxattr), EFFECT_NONE, {{0, 0}}},
    {CALL(flock), EFFECT_NONE, {{0, 0}}},
    {CALL(pwritev2), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(copy_file_range), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(sendfile), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(setxattr), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(lsetxattr), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(msync), EFFECT_UNKNOWN, {{0, 0}}},
    {CALL(syncfs), EFFECT_UNKNOWN, {{0, 0}}},
#ifdef SYS_rename
    {CALL(mkdir), EFFECT_NAMES, {{0, 1}}},
    {CALL(rmdir), EFFECT_NAMES, {{0, 1}}},
    {CALL(symlink), EFFECT_NAMES, {{0, 2}}},
    {CALL(unlink), EFFECT_NAMES, {{0, 1}}},
    {CALL(rename), EFFECT_NAMES, {{0, 1}, {0, 2}}},
    {CALL(chmod), EFFECT_METADATA, {{0, 1}}},
    {CALL(link), EFFECT_UNKNOWN, {{0, 0}}},
#endif
};

const struct call_kind *call_kind_of(long number)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].number == number)
            return &kinds[i];
    return NULL;
}

bool call_is_sync(const struct call *call)
{
    return call->kind->effect == EFFECT_SYNC || call->kind->effect == EFFECT_SYNC_DATA;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

bool calls_install_filter(enum watch watch)
{
    uint32_t on_look = watch == WATCH_LOOKS_TOO ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW;
    enum {
        PREAMBLE = 11
    };
    struct sock_filter code[PREAMBLE + 2 * COUNT_OF(kinds) + 1] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | O_TRUNC, 0, 1),
        RETURN(SECCOMP_RET_TRACE),
        RETURN(on_look),
        /* A dying process must be able to say why, whatever is being made to fail. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STDERR_FILENO, 0, 1),
        RETURN(SECCOMP_RET_ALLOW),
        LOAD(nr),
    };
    size_t count = PREAMBLE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        code[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                     (uint32_t)kinds[i].number, 0, 1);
        code[count++] = (struct sock_filter)RETURN(
            kinds[i].effect == EFFECT_NONE ? on_look : SECCOMP_RET_TRACE);
    }
    code[count] = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
    struct sock_fprog program = {COUNT_OF(code), code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
