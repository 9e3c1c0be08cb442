/*
 * migrate.h: all that is known of store format 1.
 *
 * The migration is one commit of the database, so a crash leaves the store wholly in either format.
 */
#ifndef JOURNAL_STORE_MIGRATE_H
#define JOURNAL_STORE_MIGRATE_H

#include "journal/base/arena.h"
#include "journal/model/state.h"
#include "journal/store/store.h"

/*
 * As store_open(), and brings it to SCHEMA_FORMAT. SUBTX_CLAIMED ("older_subtx_running")
 * while a transaction of the older release is running, since it could then no longer end.
 */
MUST_CHECK enum subtx_status store_open_current(struct store *store, const char *path,
                                                enum store_mode mode, struct subtx_error *err);

/* The project that a store's records speak of. */
struct origin {
    const char *root;         /* "" unless the store is of format 1 */
    struct identity identity; /* of the folder in which the last transaction began */
};

/* Changes nothing. SUBTX_NOT_FOUND if the store at `path`, open as `fd`, has no transaction. */
MUST_CHECK enum subtx_status store_read_origin(int fd, const char *path, struct arena *arena,
                                               struct origin *origin, struct subtx_error *err);

#endif
