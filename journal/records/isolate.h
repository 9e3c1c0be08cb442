/* isolate.h: reading a suspect store in a subprocess, since LMDB can crash on a damaged file. */
#ifndef JOURNAL_RECORDS_ISOLATE_H
#define JOURNAL_RECORDS_ISOLATE_H

#include "journal/base/error.h"

typedef enum subtx_status isolated_work(void *context, struct subtx_error *err);

/*
 * Runs `work` in a forked process, and brings back its status and the first `size` bytes of
 * `context`. A crash is SUBTX_DAMAGED. `work` must not use a database that is open already.
 * `path` names the store in messages.
 */
MUST_CHECK enum subtx_status isolate(const char *path, isolated_work *work, void *context,
                                     size_t size, struct subtx_error *err);

#endif
