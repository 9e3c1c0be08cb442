/* missed.h: gaps that could not be noted in a project's store, kept until they can. */
#ifndef ENGINE_HOOKS_MISSED_H
#define ENGINE_HOOKS_MISSED_H

#include "journal/interface/recorded.h"

#define MISSED_DESCRIPTION "work that was not recorded"

/* As well as it can be done. Only the first few of a project are kept. */
void missed_add(const char *root, const struct recorded_work *work, const char *gap);
bool missed_any(const char *root);
/* Notes them in the recording, saves it, and forgets them. */
MUST_CHECK enum subtx_status missed_hand_over(const char *root, struct recording *recording,
                                              struct subtx_error *err);

#endif
