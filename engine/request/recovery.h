/* recovery.h: the one way in which the engine recovers a project. */
#ifndef ENGINE_REQUEST_RECOVERY_H
#define ENGINE_REQUEST_RECOVERY_H

#include "journal/base/error.h"

#include <subtx/recover.h>

/*
 * As subtx_recover(), after keeping for history what the commands of dead transactions had changed.
 * If that cannot be done, it fails once, with the code "uncollected" and the place of their files.
 * From then on, so does a transaction of this journal that waits for one that dies.
 */
MUST_CHECK enum subtx_status recovery_run(struct subtx_journal *journal,
                                          const struct subtx_recover_options *options,
                                          struct subtx_recovery **recovery,
                                          struct subtx_error *err);

/* Only the keeping, for one transaction. */
MUST_CHECK enum subtx_status recovery_salvage(struct subtx_journal *journal, uint64_t number,
                                              struct subtx_error *err);

#endif
