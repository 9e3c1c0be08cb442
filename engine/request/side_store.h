/* side_store.h: a folder of records inside the project's store, beside the journal's own. */
#ifndef ENGINE_REQUEST_SIDE_STORE_H
#define ENGINE_REQUEST_SIDE_STORE_H

#include "engine/json/print.h"
#include "engine/request/request.h"
#include "engine/request/result.h"
#include "journal/records/folder.h"

/*
 * `format` is the version of the caller's records. Under STORE_EXISTING, one that does not exist
 * has a NULL database, which reads as empty. Close `store` and `journal` even after a failure.
 */
MUST_CHECK enum subtx_status side_store_open(struct store *store, const struct request *project,
                                             const char *name, uint64_t format,
                                             enum store_mode mode, struct subtx_journal **journal,
                                             struct subtx_error *err);

/* Adds JSON that a record holds as text, as a tree that readers of the value can look into. */
void json_add_stored(cJSON *parent, const char *key, const char *json);
/* Takes over `value`, and fills an empty result with it. */
MUST_CHECK enum subtx_status result_take(struct result *result, cJSON *value,
                                         struct subtx_error *err);

#endif
