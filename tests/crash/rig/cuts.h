/*
 * cuts.h: the disks that a power cut could leave at any moment of a recording.
 *
 * An event is durable only once a sync covers it: fsync() of a file covers its data and metadata,
 * fdatasync() its data, O_DSYNC that one write, and fsync() of a folder the changes of names in
 * it. Every other event may be kept or lost, whatever became of those before it, and a write may be
 * torn by sectors. A rename is atomic, except that a file that moves to another folder may be left
 * in both, as btrfs does. If the removal of a file's last name is kept, the file is
 * gone, even from a name that it had before a rename that was lost.
 *
 * Cuts are made just before each sync and at the end: an earlier cut can leave nothing else. With
 * few events in doubt, every subset is tried; with more, each prefix, each event lost or kept
 * alone, and random subsets. Tearing is random too, and so, once for each cut, is the fate of
 * writes that no sync ever follows: the store makes many such, to its receipt.
 */
#ifndef TESTS_CRASH_RIG_CUTS_H
#define TESTS_CRASH_RIG_CUTS_H

#include "tests/crash/rig/image.h"

struct cuts {
    const struct recording *recording;
    struct random *random;
    size_t first_event; /* no cuts are made before it */
    size_t odds;        /* one disk in so many is tried; 0 is as 1 */
    /* A sync from a site for which this is true is taken as never made. May be NULL. */
    bool (*ignores)(void *context, uintptr_t site);
    /* Is given each disk, installed, with what had been reported. False ends the cuts. */
    bool (*visit)(void *context, const struct image *image, const struct progress *reported);
    void *context;
};

/* Returns how many distinct disks were visited. One comes again if more had been reported. */
size_t cuts_run(const struct cuts *cuts);

#endif
