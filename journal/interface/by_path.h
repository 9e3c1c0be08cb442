/* by_path.h: the history of files and folders. */
#ifndef JOURNAL_INTERFACE_BY_PATH_H
#define JOURNAL_INTERFACE_BY_PATH_H

#include "journal/base/arena.h"
#include "journal/base/error.h"

/*
 * As subtx_history_list(), but only for transactions that touched one of the clean `paths`, or
 * anything under one. A path need not exist. If a commit moved it there, alone or with a folder,
 * its former name counts too before that. The cost follows what is found, not the whole history.
 */
MUST_CHECK enum subtx_status
history_list_by_path(struct subtx_journal *journal, const struct list *paths,
                     bool (*visit)(void *context, const struct subtx_report *report), void *context,
                     struct subtx_error *err);

#endif
