/*
 * records.h: a database's records during one read or write. A stored value ends with its checksum.
 *
 * LMDB keeps old pages, whose records have sound checksums too. So every commit also writes a seal,
 * with its own number and a digest of all other records, by which a stale tree gives itself away.
 */
#ifndef JOURNAL_RECORDS_RECORDS_H
#define JOURNAL_RECORDS_RECORDS_H

#include "journal/records/key.h"
#include "journal/records/pages.h"

struct environment;
struct records; /* NULL stands for a database that does not exist, and reads as empty */

typedef enum subtx_status database_work(struct records *records, void *context,
                                        struct subtx_error *err);

/* `value->data` is NULL if there is no such record. It lasts until the next put or delete. */
MUST_CHECK enum subtx_status records_get(struct records *records, const struct key *key,
                                         struct bytes *value, struct subtx_error *err);
MUST_CHECK enum subtx_status records_put(struct records *records, const struct key *key,
                                         struct bytes value, struct subtx_error *err);
/* As records_put(), but fails if the buffer has. */
MUST_CHECK enum subtx_status records_put_buffer(struct records *records, const struct key *key,
                                                const struct buffer *value,
                                                struct subtx_error *err);
/* A record that is one number. An absent one reads as 0. */
MUST_CHECK enum subtx_status records_get_number(struct records *records, const struct key *key,
                                                uint64_t *number, struct subtx_error *err);
MUST_CHECK enum subtx_status records_put_number(struct records *records, const struct key *key,
                                                uint64_t number, struct subtx_error *err);
/* Adds to such a number, which stops at 0. `count`, which may be NULL, gets the sum. */
MUST_CHECK enum subtx_status records_count(struct records *records, struct key key, int64_t change,
                                           uint64_t *count, struct subtx_error *err);
/* An absent record is no error. */
MUST_CHECK enum subtx_status records_delete(struct records *records, const struct key *key,
                                            struct subtx_error *err);
MUST_CHECK enum subtx_status records_delete_all(struct records *records, const struct key *prefix,
                                                struct subtx_error *err);

/* Whether another process has changed the record since this read began, or may have. */
MUST_CHECK enum subtx_status records_changed_since(struct records *records, const struct key *key,
                                                   bool *changed, struct subtx_error *err);

/*
 * A walk over the keys with a prefix. It holds only its last key, so it survives puts and deletes,
 * and can go on in a later read:
 *
 *     struct scan scan = {.prefix = key_of('T')};
 *     while (records_next(records, &scan, err))
 *         use(&scan.key, scan.value);
 *     return scan.status;
 */
struct scan {
    struct key prefix;
    bool backwards;
    bool keys_only; /* leave values unread and unchecked */
    struct key key;
    struct bytes value;
    enum subtx_status status;
};

bool records_next(struct records *records, struct scan *scan, struct subtx_error *err);

#define records_damaged(records, what, err) database_damaged(records_path(records), what, err)
const char *records_path(const struct records *records);

/* The rest is for database.c. */

enum records_mode {
    RECORDS_USE,
    RECORDS_CHECK_START, /* a bounded part of the pages, before LMDB has read any */
    RECORDS_CHECK_ALL,   /* every page and record, and that together they are what was sealed */
    RECORDS_RESEAL,      /* a commit of nothing but its seal */
    RECORDS_PUNCH,       /* see pages_punch_free() */
    RECORDS_CREATE,      /* in an empty file */
};

struct records_job {
    enum records_mode mode;
    database_work *work; /* may be NULL */
    void *context;
    bool reading;          /* otherwise the caller keeps writers out, and changes are committed */
    uint64_t noted_commit; /* for RECORDS_CHECK_START: the receipt, read before this began */
    uint64_t last_commit;  /* out: the one that was found */
    bool committed;        /* out */
    bool refused;          /* out: this process can only read as a writer */
    bool outdated;         /* out: somebody has committed since the read began */
    int failure;           /* out: LMDB's last error */
};

/* Does the job in one LMDB transaction, after checking the format and the seal. */
MUST_CHECK enum subtx_status records_run(const struct environment *environment,
                                         struct records_job *job, struct subtx_error *err);

#endif
