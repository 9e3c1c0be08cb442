/* side_store.h: a folder beside the journal, with a database of its own. */
#ifndef ENGINE_REQUEST_SIDE_STORE_H
#define ENGINE_REQUEST_SIDE_STORE_H

#include "engine/request/request.h"
#include "journal/store/store.h"

struct side_store {
    struct subtx_journal *journal;
    char *path;
    int fd;
    struct database *database; /* NULL if it was not to be created and does not exist */
};

#define SIDE_STORE_CLOSED \
    {                     \
        .fd = -1          \
    }

/* `format` is the version of the caller's records. Close the store even after a failure. */
MUST_CHECK enum subtx_status side_store_open(struct side_store *store,
                                             const struct request *project, const char *name,
                                             uint64_t format, enum store_mode mode,
                                             struct subtx_error *err);
void side_store_close(struct side_store *store);

#endif
