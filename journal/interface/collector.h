/* collector.h: what a waiter calls to collect the changes of a dead transaction's command. */
#ifndef JOURNAL_INTERFACE_COLLECTOR_H
#define JOURNAL_INTERFACE_COLLECTOR_H

#include "journal/base/error.h"

struct subtx_journal;

/* Called again and again with the transaction that is waited for, whose owner may be alive. */
typedef enum subtx_status journal_collector(struct subtx_journal *journal, uint64_t number,
                                            struct subtx_error *err);

void journal_set_collector(struct subtx_journal *journal, journal_collector *collect);

#endif
