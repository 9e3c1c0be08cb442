/* death.h: finding out what became of a transaction whose process died. */
#ifndef ENGINE_WORKER_DEATH_H
#define ENGINE_WORKER_DEATH_H

#include "engine/request/result.h"

/*
 * Fills an empty result from history, if `known`. It is not while the transaction is open: until
 * it has been recovered, or for the moment in which a dying process still holds its lock.
 *
 * With an `id` of "", or one that history has forgotten, it is a refusal's document.
 */
MUST_CHECK enum subtx_status death_result(struct subtx_journal *journal, const char *id,
                                          bool *known, struct result *result,
                                          struct subtx_error *err);
/* The same after a recovery, which defers its questions. */
MUST_CHECK enum subtx_status death_recover(struct subtx_journal *journal, const char *id,
                                           bool *known, struct result *result,
                                           struct subtx_error *err);

#define WORKER_DIED_MESSAGE "the process that did the work died before it had finished"
#define WORKER_DIED_JSON "{\"code\":\"worker_died\",\"message\":\"" WORKER_DIED_MESSAGE "\"}"

void death_fill_error(struct subtx_error *error);
/* The error for a transaction that could not be recovered. */
void death_fill_unrecovered(struct subtx_error *error, const char *id, const char *cause);

#endif
