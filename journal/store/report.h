/* report.h: what became of a transaction, as it is stored and as it is handed out. */
#ifndef JOURNAL_STORE_REPORT_H
#define JOURNAL_STORE_REPORT_H

#include "journal/base/arena.h"
#include "journal/records/database.h"

void report_encode(struct buffer *record, const struct subtx_report *report);
/* NULL for a malformed record, and when the arena fails. */
struct subtx_report *report_decode(struct bytes record, struct arena *arena);

/* The stored report of one that has ended. `record`, unless NULL, is set to its bytes. */
MUST_CHECK enum subtx_status report_get(struct records *records, uint64_t number,
                                        struct arena *arena, const struct subtx_report **report,
                                        struct bytes *record, struct subtx_error *err);
/* A copy for subtx_report_free(). */
MUST_CHECK enum subtx_status report_hand_out(const struct subtx_report *report,
                                             struct subtx_report **copy, struct subtx_error *err);

struct subtx_list report_list(const struct list *texts);
struct subtx_moves report_moves(const struct list *moves);
void report_add_move(struct list *moves, struct arena *arena, struct subtx_move move);

#endif
