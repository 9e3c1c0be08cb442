/*
 * failing.c: linked into a copy of the program, it makes one allocation or system call fail.
 *
 * $SUBTX_FAULTS names a file that holds a struct board, which the test (e2e/support/faults.py) and
 * all processes of the program share. A run without a fault lists routes: the stack at each call
 * that was reached by way of some new call site. Later runs each fail at one of them, so that every
 * function is seen to fail at each place that calls it: for lack of memory, and for another cause.
 * What libraries do for themselves does not count, but cJSON's
 * allocations do.
 *
 * Further variables bring about what a test of the whole program could not otherwise time:
 *
 *     SUBTX_MEDDLE_BEFORE=NAME   the shell text in $SUBTX_MEDDLE runs before the first rename from
 *     SUBTX_MEDDLE_AFTER=NAME    or to that name, or after it
 *     SUBTX_TEST_EXDEV=NAME      a move of that name leads to another mount
 *     SUBTX_TEST_DISK=no_flags   a rename takes no flags, as on NFS
 */
#include "journal/os/os.h"
#include "journal/tree/mounts.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <lmdb.h>
#include <netdb.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

extern const char program_start[] __asm__("__executable_start");
extern const char program_end[] __asm__("etext");

/* Return addresses from the program's start, innermost first, and then zeros. */
struct route {
    uint32_t caller; /* of the function that fails */
    uint32_t frames[63];
};

enum call_kind {
    ALLOCATION = 1,
    OTHER_CALL = 2,
};

static struct board {
    uint32_t wanted; /* 1 + an index of `routes`; 0 to list them */
    _Atomic uint32_t struck;
    _Atomic uint32_t route_count;
    uint32_t crash_signal;
    struct route crash;
    struct route routes[1 << 15];
    uint8_t seen[32 << 20]; /* by return address: each kind of call that was listed under it */
} * board;

static uint32_t offset_of(const void *address)
{
    uintptr_t at = (uintptr_t)address;
    bool is_ours = at > (uintptr_t)program_start && at < (uintptr_t)program_end;
    return is_ours ? (uint32_t)(at - (uintptr_t)program_start) : 0;
}

/* Without this function's frame and its caller's, of which the compiler may make several copies. */
__attribute__((noinline)) static struct route route_here(uint32_t caller)
{
    struct route route = {.caller = caller};
    void *stack[COUNT_OF(route.frames)];
    int depth = backtrace(stack, COUNT_OF(stack));
    for (int i = 0, ours = 0; i < depth; i++)
        if (offset_of(stack[i]) && ours++ >= 2)
            route.frames[ours - 3] = offset_of(stack[i]);
    return route;
}

static void list_if_new(const struct route *route, enum call_kind kind)
{
    bool is_new = false;
    for (size_t i = 0; i < COUNT_OF(route->frames) && route->frames[i]; i++) {
        is_new |= !(board->seen[route->frames[i]] & kind);
        board->seen[route->frames[i]] |= (uint8_t)kind;
    }
    if (is_new)
        board->routes[board->route_count++] = *route;
}

/* The crash of a helper or a worker would otherwise pass for a failure that was handled. */
static void note_crash(int number)
{
    board->crash_signal = (uint32_t)number;
    board->crash = route_here(0);
    _exit(128 + number);
}

__attribute__((noinline)) static bool fails(const void *return_address, enum call_kind kind)
{
    uint32_t caller = offset_of(return_address);
    if (!board || board->struck)
        return false;
    const struct route *wanted = board->wanted ? &board->routes[board->wanted - 1] : NULL;
    if (wanted && wanted->caller != caller)
        return false;
    int cause = errno;
    struct route route = route_here(caller);
    errno = cause;
    if (!wanted)
        list_if_new(&route, kind);
    if (!wanted || memcmp(wanted, &route, sizeof route) != 0 || atomic_exchange(&board->struck, 1))
        return false;
    static const int fatal[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = note_crash}, NULL);
    return true;
}

/*
 * CMakeLists.txt has the linker send each function that is named below to its wrapper. All take
 * and return only integers and pointers, which travel alike, so one signature serves.
 */
#define WORDS long a, long b, long c, long d, long e, long f, long g
#define WRAP_IF(name, kind, condition, failure)                        \
    long real_##name(WORDS) __asm__("__real_" #name);                  \
    long wrap_##name(WORDS) __asm__("__wrap_" #name);                  \
    long wrap_##name(WORDS)                                            \
    {                                                                  \
        return (condition) && fails(__builtin_return_address(0), kind) \
                   ? (failure)                                         \
                   : real_##name(a, b, c, d, e, f, g);                 \
    }
#define WRAP(name, failure) WRAP_IF(name, OTHER_CALL, true, failure)
#define WRAP_DISK(name) WRAP(name, (errno = EIO, -1))
#define WRAP_KERNEL(name) WRAP(name, (errno = ENOMEM, -1))
#define WRAP_NULL(name) WRAP_IF(name, ALLOCATION, true, (errno = ENOMEM, 0))
#define WRAP_ARENA(name, arena) WRAP_IF(name, ALLOCATION, true, spoil(arena))

static void *pointer(long word)
{
    void *address = NULL;
    memcpy(&address, &word, sizeof address);
    return address;
}

static long spoil(long arena)
{
    ((struct arena *)pointer(arena))->failed = true;
    return 0;
}

/* clang-format off */
WRAP_NULL(malloc) WRAP_NULL(calloc) WRAP_NULL(realloc) WRAP_NULL(strdup) WRAP_NULL(strndup)
WRAP_NULL(realpath) WRAP_NULL(fopen64) WRAP_NULL(opendir) WRAP_NULL(setmntent) WRAP_NULL(mkdtemp)
WRAP_NULL(seccomp_init) WRAP_NULL(pcre2_match_data_create_8)
WRAP_NULL(pcre2_match_context_create_8)
WRAP(dlopen, real_dlopen((long)"/nowhere", b, 0, 0, 0, 0, 0))

/* Each request to an arena counts, although most would fit its current block. */
WRAP_ARENA(arena_alloc, a) WRAP_ARENA(arena_bytes, a) WRAP_ARENA(arena_text, a)
WRAP_ARENA(arena_buffer, a) WRAP_ARENA(list_add, b)

WRAP_DISK(open64) WRAP_DISK(openat64) WRAP_DISK(read) WRAP_DISK(pread64) WRAP_DISK(write)
WRAP_DISK(statx) WRAP_DISK(stat64) WRAP_DISK(lstat64) WRAP_DISK(fstat64) WRAP_DISK(fstatat64)
WRAP_DISK(fstatfs64) WRAP_DISK(getdents64) WRAP_DISK(readlink) WRAP_DISK(readlinkat)
WRAP_DISK(access) WRAP_DISK(faccessat) WRAP_DISK(name_to_handle_at) WRAP_DISK(chdir)
WRAP_DISK(fchdir) WRAP_DISK(mkdir) WRAP_DISK(mkdirat) WRAP_DISK(mknod) WRAP_DISK(mknodat)
WRAP_DISK(mkfifoat) WRAP_DISK(symlink) WRAP_DISK(symlinkat) WRAP_DISK(linkat) WRAP_DISK(unlink)
WRAP_DISK(unlinkat) WRAP_DISK(chmod) WRAP_DISK(fchmod)
WRAP_DISK(fchmodat) WRAP_DISK(fchown) WRAP_DISK(fchownat) WRAP_DISK(futimens) WRAP_DISK(utimensat)
WRAP_DISK(ftruncate64) WRAP_DISK(fallocate64) WRAP_DISK(fsync) WRAP_DISK(sendfile64)
WRAP_DISK(getxattr) WRAP_DISK(fgetxattr) WRAP_DISK(flistxattr) WRAP_DISK(llistxattr)
WRAP_DISK(setxattr) WRAP_DISK(fsetxattr) WRAP_DISK(fremovexattr)
WRAP(posix_fallocate64, EIO)

WRAP_KERNEL(fork) WRAP_KERNEL(pipe2) WRAP_KERNEL(eventfd) WRAP_KERNEL(signalfd) WRAP_KERNEL(flock)
WRAP_KERNEL(memfd_create) WRAP_KERNEL(socket) WRAP_KERNEL(socketpair) WRAP_KERNEL(bind)
WRAP_KERNEL(listen) WRAP_KERNEL(accept4) WRAP_KERNEL(connect) WRAP_KERNEL(send) WRAP_KERNEL(sendmsg)
WRAP_KERNEL(recv) WRAP_KERNEL(recvmsg) WRAP_KERNEL(getsockname) WRAP_KERNEL(getsockopt)
WRAP_KERNEL(getifaddrs) WRAP_KERNEL(unshare) WRAP_KERNEL(setns) WRAP_KERNEL(mount)
WRAP_KERNEL(chroot) WRAP_KERNEL(execve) WRAP_KERNEL(prctl) WRAP_KERNEL(syscall)
WRAP_KERNEL(process_vm_readv) WRAP_KERNEL(process_vm_writev) WRAP_KERNEL(posix_openpt)
WRAP_KERNEL(iconv_open)
WRAP_IF(fcntl64, OTHER_CALL,
        (int)b == F_OFD_SETLK || (int)b == F_OFD_GETLK || (int)b == F_DUPFD_CLOEXEC,
        (errno = ENOMEM, -1))
WRAP(posix_spawn, ENOMEM) WRAP(pthread_create, EAGAIN) WRAP(getaddrinfo, EAI_MEMORY)
WRAP(seccomp_rule_add_array, -ENOMEM) WRAP(seccomp_export_bpf, -ENOMEM)

WRAP(mdb_env_create, ENOMEM) WRAP(mdb_env_open, ENOMEM) WRAP(mdb_txn_begin, ENOMEM)
WRAP(mdb_cursor_open, ENOMEM) WRAP(mdb_cursor_get, EIO) WRAP(mdb_get, EIO) WRAP(mdb_put, ENOMEM)
WRAP(mdb_del, ENOMEM) WRAP(mdb_txn_commit, (mdb_txn_abort(pointer(a)), ENOSPC))
    /* clang-format on */

    char *wrap_arena_format(struct arena *arena, const char *format,
                            ...) __asm__("__wrap_arena_format");
char *wrap_arena_format(struct arena *arena, const char *format, ...)
{
    AUTO(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_buffer(arena, &text);
}

static bool is_set_to(const char *variable, const char *value)
{
    const char *set = getenv(variable);
    return set && strcmp(set, value) == 0;
}

/* Once in each process. */
static void meddle(const char *variable, const char *from, const char *to)
{
    static bool has_meddled;
    if (has_meddled || !(is_set_to(variable, from) || is_set_to(variable, to)))
        return;
    has_meddled = true;
    char *words[] = {"sh", "-c", "eval \"$SUBTX_MEDDLE\"", NULL};
    pid_t shell = 0;
    if (real_posix_spawn((long)&shell, (long)"/bin/sh", 0, 0, (long)words, (long)environ, 0) != 0 ||
        waitpid(shell, NULL, 0) != shell)
        abort();
}

int real_os_rename(int from_fd, const char *from, int to_fd, const char *to,
                   enum os_rename how) __asm__("__real_os_rename");
int wrap_os_rename(int from_fd, const char *from, int to_fd, const char *to,
                   enum os_rename how) __asm__("__wrap_os_rename");
int wrap_os_rename(int from_fd, const char *from, int to_fd, const char *to, enum os_rename how)
{
    if (is_set_to("SUBTX_TEST_DISK", "no_flags") && how != OS_RENAME_REPLACE)
        return -EINVAL;
    if (is_set_to("SUBTX_TEST_EXDEV", from))
        return -EXDEV;
    meddle("SUBTX_MEDDLE_BEFORE", from, to);
    int rc = fails(__builtin_return_address(0), OTHER_CALL)
                 ? -EIO
                 : real_os_rename(from_fd, from, to_fd, to, how);
    meddle("SUBTX_MEDDLE_AFTER", from, to);
    return rc;
}

bool real_mounts_differ(const struct tree *tree, const char *path,
                        const char *other) __asm__("__real_mounts_differ");
bool wrap_mounts_differ(const struct tree *tree, const char *path,
                        const char *other) __asm__("__wrap_mounts_differ");
bool wrap_mounts_differ(const struct tree *tree, const char *path, const char *other)
{
    return is_set_to("SUBTX_TEST_EXDEV", path) || real_mounts_differ(tree, path, other);
}

/* After a failed fork(), kill() of its result would reach other people's processes. */
int real_kill(pid_t process, int number) __asm__("__real_kill");
int wrap_kill(pid_t process, int number) __asm__("__wrap_kill");
int wrap_kill(pid_t process, int number)
{
    if (board && board->struck && (abs(process) <= 1 || abs(process) == ENOMEM))
        note_crash(SIGKILL);
    return real_kill(process, number);
}

static void *allocate_for_json(size_t size)
{
    return malloc(size);
}

__attribute__((constructor)) static void map_board(void)
{
    const char *path = getenv("SUBTX_FAULTS");
    AUTO_CLOSE int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    (void)route_here(0); /* it loads the unwinder, which a confined process could not */
    void *shared = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    /* The lock lasts as long as the mapping, so the test can wait for every process to end. */
    if (shared == MAP_FAILED ||
        (uintptr_t)program_end - (uintptr_t)program_start > sizeof board->seen ||
        flock(fd, LOCK_SH) != 0)
        abort();
    board = shared;
    cJSON_InitHooks(&(cJSON_Hooks){allocate_for_json, free});
}
