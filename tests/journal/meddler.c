#include "tests/journal/meddler.h"

#include "tests/support/test.h"

#include <errno.h>

static struct {
    struct meddling plan;
    int struck;
} meddlings[4];
static size_t count;

void meddle(struct meddling meddling)
{
    assert_true(count < COUNT_OF(meddlings));
    meddling.times += meddling.times == 0;
    meddlings[count].plan = meddling;
    meddlings[count++].struck = 0;
}

void meddle_end(void)
{
    size_t ended = count;
    count = 0;
    for (size_t i = 0; i < ended; i++)
        if (meddlings[i].struck == 0)
            fail_test("%s() was never called", meddlings[i].plan.call);
}

static void run_unmeddled(const char *command)
{
    size_t paused = count;
    count = 0;
    assert_int_equal(run_shell("%s", command), 0);
    count = paused;
}

static bool fails(const char *call, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        struct meddling *plan = &meddlings[i].plan;
        if (strcmp(plan->call, call) != 0 || (plan->name && strcmp(plan->name, name) != 0) ||
            plan->skipped-- > 0 || meddlings[i].struck == plan->times)
            continue;
        meddlings[i].struck++;
        if (plan->command)
            run_unmeddled(plan->command);
        errno = plan->error;
        return plan->error != 0;
    }
    return false;
}

/* Every argument of these calls is passed as a word. */
#define WORDS const char *a, const char *b, const char *c, const char *d, const char *e
#define WRAP_IF(call, condition, name)                                              \
    long real_##call(WORDS) __asm__("__real_" #call);                               \
    long wrap_##call(WORDS) __asm__("__wrap_" #call);                               \
    long wrap_##call(WORDS)                                                         \
    {                                                                               \
        return (condition) && fails(#call, name) ? -1 : real_##call(a, b, c, d, e); \
    }
#define WRAP(call) WRAP_IF(call, true, "")
#define WRAP_AT(call) WRAP_IF(call, true, b)

/* clang-format off */
WRAP(read) WRAP(lseek64) WRAP(fcntl64) WRAP(fallocate64) WRAP(memfd_create) WRAP(waitpid)
WRAP(llistxattr) WRAP(flistxattr) WRAP(fgetxattr) WRAP(fremovexattr) WRAP(name_to_handle_at)
WRAP_AT(openat64) WRAP_AT(statx) WRAP_AT(readlinkat) WRAP_AT(linkat) WRAP_AT(unlinkat)
WRAP_IF(renameat2, (unsigned)(uintptr_t)e != 0, d)
    /* clang-format on */
