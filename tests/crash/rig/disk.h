/*
 * disk.h: running a suite on a file system that offers less. $SUBTX_TEST_DISK chooses it:
 *
 *     bindfs        the project is a real FUSE mount; the program exits as skipped without one
 *     no_flags      os_rename() refuses RENAME_EXCHANGE and RENAME_NOREPLACE, as bindfs does
 *     no_exchange   it refuses only the first, and os_link() is refused too, as on SMB
 *
 * The last two keep the disk that the simulated power cuts can record.
 */
#ifndef TESTS_CRASH_RIG_DISK_H
#define TESTS_CRASH_RIG_DISK_H

#include "tests/crash/rig/tracer.h"
#include "tests/support/fixture.h"

enum disk {
    DISK_USUAL,
    DISK_BINDFS,
    DISK_NO_FLAGS,
    DISK_NO_EXCHANGE,
    DISK_NO_FLAGS_OR_LINKS,
};

/* Holds here and in the processes forked from now on. A test may set any but DISK_BINDFS. */
extern enum disk disk_in_use;

/* How many calls a lesser disk has refused so far, in forked processes too. */
size_t disk_refusals(void);

void disk_set_up(const struct fixture *fixture);
void disk_tear_down(const struct fixture *fixture);

/* Whether a swap has taken a file from its name in that path's folder, and left the name vacant. */
bool disk_is_in_mid_swap(const char *path);

#endif
