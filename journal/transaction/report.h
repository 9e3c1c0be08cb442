/* report.h: what became of a transaction, as it is stored and as it is handed out. */
#ifndef JOURNAL_TRANSACTION_REPORT_H
#define JOURNAL_TRANSACTION_REPORT_H

#include "journal/base/arena.h"
#include "journal/records/database.h"

struct unit;

void report_encode(struct buffer *record, const struct subtx_report *report);
/* The transaction as it stands. */
void report_encode_transaction(const struct subtx_transaction *transaction, struct buffer *record);
/* NULL for a malformed record, and when the arena fails. */
struct subtx_report *report_decode(struct bytes record, struct arena *arena);

/* As subtx_transaction_report(), in an arena. NULL when memory runs out. */
const struct subtx_report *report_of(const struct subtx_transaction *transaction,
                                     struct arena *arena);
/* The stored report of one that has ended. */
MUST_CHECK enum subtx_status report_get(struct records *records, uint64_t number,
                                        struct arena *arena, const struct subtx_report **report,
                                        struct subtx_error *err);
/* A copy for subtx_report_free(). */
MUST_CHECK enum subtx_status report_hand_out(const struct subtx_report *report,
                                             struct subtx_report **copy, struct subtx_error *err);

/* Takes back into a loaded transaction what only its stored report knows. */
MUST_CHECK enum subtx_status report_resume(struct records *records,
                                           struct subtx_transaction *transaction,
                                           struct subtx_error *err);

/* Adds the unit's paths, and a struct subtx_move for each of its moves. Check the arena. */
void report_add_held(const struct unit *unit, struct arena *arena, struct list *paths,
                     struct list *moves);

struct subtx_list report_list(const struct list *texts);
struct subtx_moves report_moves(const struct list *moves);

#endif
