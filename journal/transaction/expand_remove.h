/* expand_remove.h: the steps that delete or move something, with all that is in it. */
#ifndef JOURNAL_TRANSACTION_EXPAND_REMOVE_H
#define JOURNAL_TRANSACTION_EXPAND_REMOVE_H

#include "journal/transaction/expand.h"

/* Each queues the steps for clean, resolved paths. */
MUST_CHECK enum subtx_status expand_delete(const struct expansion *expansion, const char *path,
                                           struct subtx_error *err);
MUST_CHECK enum subtx_status expand_move(const struct expansion *expansion, const char *source,
                                         const char *destination, struct subtx_error *err);

#endif
