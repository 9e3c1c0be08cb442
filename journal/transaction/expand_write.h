/* expand_write.h: the steps that make or replace a file, a link or a folder. */
#ifndef JOURNAL_TRANSACTION_EXPAND_WRITE_H
#define JOURNAL_TRANSACTION_EXPAND_WRITE_H

#include "journal/transaction/expand.h"

/* Each queues the steps for clean, resolved paths. */
MUST_CHECK enum subtx_status expand_write(const struct expansion *expansion, const char *path,
                                          struct subtx_error *err);
MUST_CHECK enum subtx_status expand_mkdir(const struct expansion *expansion, const char *path,
                                          struct subtx_error *err);

#endif
