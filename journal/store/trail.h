/*
 * trail.h: the texts by which a transaction's caller tells what it did, within a bound.
 *
 * A trail keeps its start and its end, and drops what is between. While the transaction has an
 * owner, it is the file work/N.trail, which is never synced: that costs the store no write, and
 * outlives a kill. Each entry has a checksum, so a power cut only shortens it. It becomes a record
 * in the write that stores the outcome.
 */
#ifndef JOURNAL_STORE_TRAIL_H
#define JOURNAL_STORE_TRAIL_H

#include "journal/records/folder.h"

/* Zero is empty. */
struct trail {
    struct buffer entries; /* encoded */
    uint64_t count;        /* of all that were ever added */
    size_t in_file;        /* how many bytes of `entries` the file has */
    uint64_t origin;       /* another transaction, whose trail it goes on from; or 0 */
    bool unread;           /* another process may have begun it, so trail_read() must come first */
};

struct trail_entry {
    uint64_t index; /* from 0 */
    struct bytes text;
};

void trail_release(struct trail *trail);
/* Does nothing unless it is `unread`. */
MUST_CHECK enum subtx_status trail_read(struct trail *trail, struct records *records,
                                        const struct store *store, uint64_t number,
                                        struct subtx_error *err);
void trail_add(struct trail *trail, struct bytes text);
/* Brings the file up to date, if it can. */
void trail_share(struct trail *trail, const struct store *store, uint64_t number);
void trail_remove_file(const struct store *store, uint64_t number);
MUST_CHECK enum subtx_status trail_put(struct trail *trail, struct records *records,
                                       const struct store *store, uint64_t number,
                                       struct subtx_error *err);
/* Takes an entry off the start of encoded ones. False, and nothing is taken, if none is sound. */
bool trail_next(struct bytes *entries, struct trail_entry *entry);

#endif
