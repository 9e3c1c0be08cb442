/* overview.h: the documents of `status` and of a recovery. */
#ifndef ENGINE_REQUEST_OVERVIEW_H
#define ENGINE_REQUEST_OVERVIEW_H

#include "engine/request/request.h"
#include "engine/request/result.h"

#include <subtx/recover.h>

/* Fills an empty result, and creates no store. A NULL `project` means every project. */
MUST_CHECK enum subtx_status overview_status(const struct request *project, struct result *result,
                                             struct subtx_error *err);
/* The document of a recovery that has run. `store` may be NULL. */
cJSON *recovery_json(const struct subtx_recovery *recovery, const char *store);

/* Gives NULL, and no error, if the project has no store. */
MUST_CHECK enum subtx_status overview_open_journal(const struct request *project,
                                                   struct subtx_journal **journal,
                                                   struct subtx_error *err);
/* The same, with what other agents' pending calls have done so far in its history. */
MUST_CHECK enum subtx_status overview_open_history(const struct request *project,
                                                   struct subtx_journal **journal,
                                                   struct subtx_error *err);

#endif
