/* environment.h: LMDB's files and handles, and reading without a lock. Private to this folder. */
#ifndef JOURNAL_RECORDS_ENVIRONMENT_H
#define JOURNAL_RECORDS_ENVIRONMENT_H

#include "journal/records/pages.h"

#include <lmdb.h>

/* From 0.9.90 on, LMDB has another file format, which pages.c would take for damage. */
#if MDB_VERSION_MAJOR != 0 || MDB_VERSION_MINOR != 9 || MDB_VERSION_PATCH >= 90
#error "subtx needs LMDB 0.9 (below 0.9.90); LMDB 1.0 cannot read its stores"
#endif

struct environment {
    int dir_fd;
    char *path;
    uint64_t format;
    MDB_env *handle; /* NULL while closed */
    int data_fd;     /* LMDB's own */
    size_t headroom; /* how far the map reaches past the end of the file */
    /*
     * Kept between reads, since making one takes a mutex of LMDB's. The second is for a fresh look
     * during a read or write. Both are NULL if LMDB had no place for them.
     */
    MDB_txn *readers[2];
};

/* Commits the first records to an empty file. */
typedef enum subtx_status environment_fill(const struct environment *environment,
                                           struct subtx_error *err);

/* Checks the folder. If it has no files yet they are built, unless `fill` is NULL ("no_store"). */
MUST_CHECK enum subtx_status environment_prepare(const struct environment *environment,
                                                 environment_fill *fill, struct subtx_error *err);
MUST_CHECK enum subtx_status environment_open(struct environment *environment,
                                              struct subtx_error *err);
void environment_close(struct environment *environment);

/*
 * One flipped bit can make LMDB fall back on the commit before its last, without a word. So each
 * commit's number is also noted in a file beside the data. That reads as 0 if it is unreadable.
 */
void environment_note_commit(const struct environment *environment, uint64_t commit);
uint64_t environment_noted_commit(const struct environment *environment);

/* Points one of the readers at the last commit, until mdb_txn_reset(). Gives LMDB's code. */
MUST_CHECK int environment_begin_read(const struct environment *environment, MDB_txn *reader);
/* The numbers of the last commit, and of the oldest that anybody reads (else UINT64_MAX). */
uint64_t environment_newest(const struct environment *environment);
uint64_t environment_oldest(const struct environment *environment);

/* Turns an LMDB return code into a status. */
MUST_CHECK enum subtx_status lmdb_status(int rc, const char *operation, const char *path,
                                         struct subtx_error *err);

#endif
