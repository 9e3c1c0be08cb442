/* import.h: turning a change of the baseline's into one that a recording can adopt. */
#ifndef JOURNAL_BASELINE_IMPORT_H
#define JOURNAL_BASELINE_IMPORT_H

#include "journal/baseline/contents.h"

/* As baseline_import(). */
MUST_CHECK enum subtx_status import_change(struct comparison *comparison,
                                           struct recording *recording, const struct change *change,
                                           struct recorded_change *imported, const char **gap,
                                           struct subtx_error *err);

#endif
