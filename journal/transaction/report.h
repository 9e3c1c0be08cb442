/* report.h: telling from a transaction's steps what became of it. */
#ifndef JOURNAL_TRANSACTION_REPORT_H
#define JOURNAL_TRANSACTION_REPORT_H

#include "journal/store/report.h"

struct unit;

/* The transaction as it stands. */
void report_encode_transaction(const struct subtx_transaction *transaction, struct buffer *record);

/* As subtx_transaction_report(), in an arena. NULL when memory runs out. */
const struct subtx_report *report_of(const struct subtx_transaction *transaction,
                                     struct arena *arena);

/* Adds the unit's paths, and a struct subtx_move for each of its moves. Check the arena. */
void report_add_held(const struct unit *unit, struct arena *arena, struct list *paths,
                     struct list *moves);

#endif
