/* cleanup.h: the compiler attributes that the project relies on, and scope-bound release. */
#ifndef JOURNAL_BASE_CLEANUP_H
#define JOURNAL_BASE_CLEANUP_H

#include <stdlib.h>
#include <unistd.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Calls `release(&variable)` when the variable leaves scope. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_CLOSE AUTO(cleanup_close)

/* Defines `release_pointer`, so that AUTO(release_pointer) can own a `type *`. */
#define DEFINE_CLEANUP(type, release)                  \
    static inline void release##_pointer(type **owned) \
    {                                                  \
        release(*owned);                               \
    }

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Moves ownership out of a scope-bound variable: `*out = take_pointer(&owned)`. */
static inline void *take_pointer(void *pointer)
{
    void *taken = *(void **)pointer;
    *(void **)pointer = NULL;
    return taken;
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Closes a descriptor unless it is -1, and makes it so. */
static inline void drop_fd(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

#endif
