/*
 * adopt.h: making or extending a recorded transaction (interface/recorded.h), within one write.
 *
 * Steps of one path fold into one, unless somebody else wrote in between or only one of them is
 * inferred. A file that turns up unchanged under another name has moved. Each adoption makes the
 * transaction the newest in history, until an undo of it begins.
 */
#ifndef JOURNAL_HISTORY_ADOPT_H
#define JOURNAL_HISTORY_ADOPT_H

#include "journal/interface/recorded.h"
#include "journal/store/blob.h"
#include "journal/store/journal.h"

struct adoption {
    struct recorded_work work;
    struct list changes; /* struct recorded_change, whose sides differ and are not opaque */
    enum evidence evidence;
    struct list gaps;
    struct list texts; /* for its trail; only without changes and gaps */
};

/* What the adoptions of one write share. Zero the last three before it. */
struct adopting {
    struct subtx_journal *journal;
    struct new_blobs *blobs;
    struct arena *arena;
    struct list dropped; /* uses of contents that steps have given up */
    struct list files;   /* as for blob_release() */
    bool began;          /* a new transaction */
};

/* Both leave their inputs as they are, so that the write can run again. */
MUST_CHECK enum subtx_status adoption_write(struct records *records, struct adopting *adopting,
                                            const struct adoption *adoption,
                                            struct subtx_error *err);
/* Ends the dropped uses. Call it once all else in the write has taken the contents that it needs.
 */
MUST_CHECK enum subtx_status adopting_finish(struct records *records, struct adopting *adopting,
                                             struct subtx_error *err);

static inline bool adoption_only_annotates(const struct adoption *adoption)
{
    return adoption->changes.count == 0 && adoption->gaps.count == 0;
}

#endif
