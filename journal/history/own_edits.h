/* own_edits.h: telling a transaction's edits of a file from those that others made in between. */
#ifndef JOURNAL_HISTORY_OWN_EDITS_H
#define JOURNAL_HISTORY_OWN_EDITS_H

#include "journal/model/step.h"
#include "journal/store/store.h"

/*
 * Makes `content` the file as the last of `writes` (struct step) found it, but without the earlier
 * ones, and sets `state` to its size, hash and mode. Compared with what the last one left, that
 * shows only their own lines. If those cannot be parted from the others', `state` is KIND_ABSENT.
 */
MUST_CHECK enum subtx_status own_edits_take_out(const struct store *store,
                                                const struct list *writes, const char *path,
                                                struct state *state, struct buffer *content,
                                                struct subtx_error *err);

#endif
