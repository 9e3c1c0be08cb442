/* recovery.h: the result of a pass while it is being collected. */
#ifndef RECOVER_RECOVERY_H
#define RECOVER_RECOVERY_H

#include "journal/base/arena.h"

#include <subtx/recover.h>

struct recovery {
    struct subtx_recovery public; /* first, so that the caller's pointer leads back here */
    struct arena arena;
    struct list restored, kept, merged, unrecovered; /* paths */
    struct list finished, retained, left_alone;      /* struct subtx_report */
};

/* Borrows the report of a crashed transaction that was to be kept, and has ended since. */
void recovery_add_kept(struct recovery *recovery, const struct subtx_report *report);
/* Sorts the paths and points the public lists at them. */
void recovery_seal(struct recovery *recovery);

DEFINE_CLEANUP(struct subtx_recovery, subtx_recovery_free)

#endif
