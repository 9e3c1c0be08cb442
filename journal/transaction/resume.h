/* resume.h: going on with a transaction that another process began. */
#ifndef JOURNAL_TRANSACTION_RESUME_H
#define JOURNAL_TRANSACTION_RESUME_H

#include "journal/base/error.h"

/* Makes an adopted orphan an open transaction of this process, bound as it was. */
MUST_CHECK enum subtx_status orphan_resume(struct subtx_transaction *orphan,
                                           struct subtx_error *err);

/* Lands a dead draft, unless it needs a check. If it cannot land, it is rolled back. */
MUST_CHECK enum subtx_status orphan_land(struct subtx_transaction *orphan, struct subtx_error *err);

#endif
