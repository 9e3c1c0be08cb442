/* diff.h: patches of some held steps, and of what others have done since. */
#ifndef JOURNAL_HISTORY_DIFF_H
#define JOURNAL_HISTORY_DIFF_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/* Appends what the steps did, and how the tree differs from that now. */
MUST_CHECK enum subtx_status history_diff_held(const struct subtx_journal *journal,
                                               const struct list *steps, struct buffer *own,
                                               struct buffer *other, struct subtx_error *err);

#endif
