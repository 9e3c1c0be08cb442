/*
 * tables.h: the baseline's records.
 *
 *     H                  the header
 *     F hash of a path   that folder's listing (entry.h)
 *     C number part      a part of some stored contents
 *     R                  the last report: its changes, and the contents that only they still need
 *
 * New contents may be committed ahead, under numbers that the header has not yet given out. All
 * else of an update is one commit, so a crash leaves the old baseline or the new.
 */
#ifndef JOURNAL_BASELINE_TABLES_H
#define JOURNAL_BASELINE_TABLES_H

#include "journal/baseline/entry.h"
#include "journal/records/database.h"

enum {
    BASELINE_FORMAT = 1,
};

struct baseline_header {
    uint64_t mark; /* names the report; 0 if there is none */
    uint64_t next_number;
    uint64_t stored_bytes; /* that listings refer to */
    uint64_t freed_bytes;  /* since space was last given back */
    uint64_t refused_ms;   /* since the epoch; or 0 */
};

/* An update that has yet to be committed. Set the first two fields, and zero the rest. */
struct update {
    struct database *database;
    struct arena *arena;

    struct baseline_header header;
    struct list listings; /* to be put */
    struct list removed;  /* the paths of listings to be deleted */
    struct list changes;
    struct list retired; /* struct entry, whose contents no listing refers to any more */

    struct arena unwritten_arena;
    struct list unwritten; /* struct bytes: the contents up to the header's next number */
    size_t unwritten_bytes;
};

void tables_release(struct update *update);

MUST_CHECK enum subtx_status tables_get_header(struct records *records, struct update *update,
                                               struct subtx_error *err);
/* Adds them all. They last only as long as the read. */
MUST_CHECK enum subtx_status tables_get_listings(struct records *records, struct arena *arena,
                                                 struct list *listings, struct subtx_error *err);
/* Adds to the update's retired contents, and to `changes` unless that is NULL. */
MUST_CHECK enum subtx_status tables_get_report(struct records *records, struct update *update,
                                               struct list *changes, struct subtx_error *err);
/* Appends the contents of a KEPT_STORED entry, verified. */
MUST_CHECK enum subtx_status tables_read_content(struct database *database,
                                                 const struct entry *entry, struct buffer *content,
                                                 struct subtx_error *err);

/* Makes the entry KEPT_STORED. Not during a read. */
MUST_CHECK enum subtx_status tables_store(struct update *update, struct bytes content,
                                          struct entry *entry, struct subtx_error *err);
/* Notes that the entry leaves its listing. Check the arena. */
void tables_retire(struct update *update, const struct entry *entry);
MUST_CHECK enum subtx_status tables_commit(struct update *update, struct subtx_error *err);

#endif
