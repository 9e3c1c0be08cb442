/* siblings.h: the other open transactions, as far as a rollback must mind them. */
#ifndef JOURNAL_TRANSACTION_SIBLINGS_H
#define JOURNAL_TRANSACTION_SIBLINGS_H

#include "journal/base/error.h"
#include "journal/base/map.h"

/* Puts in `folders` each one that another transaction's rollback would put something back into. */
MUST_CHECK enum subtx_status siblings_vacated(const struct subtx_transaction *transaction,
                                              struct arena *arena, struct map *folders,
                                              struct subtx_error *err);

#endif
