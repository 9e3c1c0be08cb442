/* agent.h: playing an agent whose work is recorded, as its hooks would. Failures fail the test. */
#ifndef TESTS_SUPPORT_AGENT_H
#define TESTS_SUPPORT_AGENT_H

#include "journal/interface/recorded.h"

#define AUTO_RECORDING AUTO(recording_close_pointer) struct recording *

struct recording *agent_open(struct subtx_journal *journal);

/* Keeps `paths`, which are separated by spaces, in the memo "call". */
void agent_before(struct subtx_journal *journal, const char *paths);
/* Adopts what has changed there, and drops the memo. Without one, it does nothing. */
void agent_after(struct subtx_journal *journal, const char *key, enum evidence evidence);
/* Both, around a shell command. */
void agent_run(struct subtx_journal *journal, const char *key, enum evidence evidence,
               const char *paths, const char *command);

/* Commits an undo of the newest work, or of `id`, at `path` unless that is NULL. */
enum subtx_status agent_undo(struct subtx_journal *journal, const char *id, const char *path,
                             enum subtx_inferred inferred, struct subtx_error *err);
/* The patch of that transaction, for the caller to release. */
struct buffer agent_diff(struct subtx_journal *journal, const char *id);
/* Audits the store, and gives how many contents it has, whether anything refers to them or not. */
size_t agent_audit(struct subtx_journal *journal);

#endif
