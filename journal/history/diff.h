/* diff.h: a transaction's work, and what others have done since, as patches. */
#ifndef JOURNAL_HISTORY_DIFF_H
#define JOURNAL_HISTORY_DIFF_H

#include "journal/tree/observe.h"
#include "recover/answer.h"

/* Starts the line that stands in for a file too large to compare. */
#define HISTORY_LEFT_OUT "# left out, being larger than 64 MiB: "

/*
 * Sends `sink` a patch that `git apply` takes, one file at a time, for a transaction of any
 * outcome; `id` is as for subtx_history_find(). A file past 64 MiB is only named. Unless
 * `visible` is NULL, the patch may leave the machine: paths that it hides are left out, and secret
 * files (transaction/guard.h) are only named.
 */
MUST_CHECK enum subtx_status history_diff(struct subtx_journal *journal, const char *id,
                                          const struct subtx_scope *visible,
                                          const struct sink *sink, struct subtx_error *err);

/* Appends what the transaction did to these paths, and how the tree differs from that now. */
MUST_CHECK enum subtx_status history_diff_held(const struct subtx_transaction *orphan,
                                               const struct held *held, struct buffer *own,
                                               struct buffer *other, struct subtx_error *err);

#endif
