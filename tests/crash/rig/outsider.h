/* outsider.h: a script's commands for work that subtx does not make, and for recording it. */
#ifndef TESTS_CRASH_RIG_OUTSIDER_H
#define TESTS_CRASH_RIG_OUTSIDER_H

#include "journal/interface/transaction.h"

/* Makes the change with plain system calls. SUBTX_NOT_FOUND if the project does not allow it. */
MUST_CHECK enum subtx_status outsider_change(const struct exact_change *exact,
                                             struct subtx_error *err);
/* Adds a line to a file, or to every file if `path` is "*". SUBTX_NOT_FOUND if there is none. */
MUST_CHECK enum subtx_status outsider_append(const char *path, const char *line,
                                             struct subtx_error *err);

/* The hooks around a tool that names its paths: here, all that a workload may use. */
void outsider_keep(struct subtx_journal *journal);
void outsider_adopt(struct subtx_journal *journal);
/* The hook on either side of a shell command: updates the baseline, and adopts what it finds. */
MUST_CHECK enum subtx_status outsider_scan(struct subtx_journal *journal, struct subtx_error *err);

#endif
