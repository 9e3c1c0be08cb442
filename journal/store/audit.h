/* audit.h: checking a whole store. Nothing in it is repaired. */
#ifndef JOURNAL_STORE_AUDIT_H
#define JOURNAL_STORE_AUDIT_H

#include "journal/base/error.h"

#include <stdint.h>

struct audit {
    uint64_t transactions;
    uint64_t running;
    uint64_t waiting; /* for recovery, or for an answer */
    uint64_t blobs;
    uint64_t disk_bytes; /* of the whole folder */
};

/*
 * Verifies every record and blob of the store at `path`, and that they refer to one another as
 * they should. It works in a subprocess, so the store must not be open in this one. SUBTX_DAMAGED
 * names the first fault; SUBTX_NOT_FOUND means that there is no store.
 */
MUST_CHECK enum subtx_status store_audit(const char *path, struct audit *audit,
                                         struct subtx_error *err);

/*
 * Verifies the pages and checksums of any other database, in the folder `path`, whatever its
 * records mean. The rest is as above.
 */
MUST_CHECK enum subtx_status store_audit_database(const char *path, struct subtx_error *err);

#endif
