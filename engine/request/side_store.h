/* side_store.h: a folder of records inside the project's store, beside the journal's own. */
#ifndef ENGINE_REQUEST_SIDE_STORE_H
#define ENGINE_REQUEST_SIDE_STORE_H

#include "engine/request/request.h"
#include "journal/records/folder.h"

struct side_folder {
    const char *name;
    uint64_t format; /* of the caller's records */
    /* As in struct store. It is part of the format: a live process of any release is found there.
     */
    const char *owners_name;
};

/*
 * Under STORE_EXISTING, one that does not exist has a NULL database, which reads as empty. Close
 * `store` and `journal` even after a failure.
 */
MUST_CHECK enum subtx_status side_store_open(struct store *store, const struct request *project,
                                             struct side_folder folder, enum store_mode mode,
                                             struct subtx_journal **journal,
                                             struct subtx_error *err);

#endif
