/* guard.h: what only a transaction asks of its guard (interface/secrets.h). */
#ifndef JOURNAL_TRANSACTION_GUARD_H
#define JOURNAL_TRANSACTION_GUARD_H

#include "journal/interface/secrets.h"
#include "journal/interface/view.h"

void guard_raise(struct guard *guard, enum subtx_guard level);
/* Borrows the steps that tell which files the transaction made or moved. */
void guard_follow(struct guard *guard, const struct list *published, const struct list *drafted);
/* From now on it judges the files of the view that `*view` is at the time, and not the project's.
 */
void guard_look_through(struct guard *guard, const struct draft_view *const *view);
/* As guard_check(), but secret files pass. */
MUST_CHECK enum subtx_status guard_check_protected(struct guard *guard, enum access access,
                                                   const char *path, struct subtx_error *err);
/* Whether `source` is a secret file that would be as well hidden at `destination`. */
MUST_CHECK enum subtx_status guard_may_carry(struct guard *guard, const char *source,
                                             const char *destination, bool *may,
                                             struct subtx_error *err);
/* As hard_links_of(). */
MUST_CHECK enum subtx_status guard_hard_links(struct guard *guard, const char *path,
                                              struct list *paths, struct subtx_error *err);

#endif
