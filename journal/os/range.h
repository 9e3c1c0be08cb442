/* range.h: locks on a range of a file's bytes, which belong to the open file description. */
#ifndef JOURNAL_OS_RANGE_H
#define JOURNAL_OS_RANGE_H

#include "journal/base/cleanup.h"

#include <stdint.h>

/* Never waits: -EAGAIN if another description holds any of it. */
MUST_CHECK int os_try_lock_range(int fd, uint64_t start, uint64_t length);
void os_unlock_ranges(int fd);
/* The length of the range by which another description holds that byte, or else 0. */
MUST_CHECK int64_t os_locked_length(int fd, uint64_t offset);

#endif
