/* environment.h: LMDB's files and handles, for the files that implement database.h. */
#ifndef JOURNAL_RECORDS_ENVIRONMENT_H
#define JOURNAL_RECORDS_ENVIRONMENT_H

#include "journal/records/database.h"

#include <lmdb.h>

/* From 0.9.90 on, LMDB has another file format, which pages.c would take for damage. */
#if MDB_VERSION_MAJOR != 0 || MDB_VERSION_MINOR != 9 || MDB_VERSION_PATCH >= 90
#error "subtx needs LMDB 0.9 (below 0.9.90); LMDB 1.0 cannot read its stores"
#endif

#define DATA_FILE "data.mdb"
#define RECEIPT_FILE "receipt"

struct environment {
    int dir_fd;
    char *path;
    uint64_t format;
    MDB_env *handle; /* NULL while closed */
    size_t headroom; /* how far the map reaches past the end of the file */
    /*
     * Kept between reads, since making one takes a mutex of LMDB's. The second is for a fresh look
     * during a read or write. Both are NULL if LMDB had no place for them.
     */
    MDB_txn *readers[2];
};

struct records {
    const char *path;
    uint64_t format; /* the highest that is known */
    const struct environment *environment;
    bool reading;
    MDB_txn *txn;
    MDB_cursor *cursor;
    uint64_t last_commit; /* LMDB's number for it */
    uint64_t digest;      /* the checksums of all records but the seal, combined */
    bool changed;
    int failure; /* LMDB's last error */
};

/* Checks the folder, and builds the files in it if there are none and `options` says so. */
MUST_CHECK enum subtx_status environment_prepare(const struct environment *environment,
                                                 const struct database_options *options,
                                                 struct subtx_error *err);
MUST_CHECK enum subtx_status environment_open(struct environment *environment,
                                              struct subtx_error *err);
void environment_close(struct environment *environment);

/*
 * One flipped bit can make LMDB fall back on the commit before its last, without a word. So each
 * commit's number is also noted in a file beside the data. That reads as 0 if it is unreadable.
 */
void environment_note_commit(const struct environment *environment, uint64_t commit);
uint64_t environment_noted_commit(const struct environment *environment);

/* Under the opening lock. */
void snapshots_open(struct environment *environment);
void snapshots_close(struct environment *environment);
/* Points one of the readers at the last commit, until mdb_txn_reset(). Gives LMDB's code. */
MUST_CHECK int snapshot_begin(const struct environment *environment, MDB_txn *reader);
/* The numbers of the last commit, and of the oldest that anybody reads (else UINT64_MAX). */
uint64_t snapshot_newest(const struct environment *environment);
uint64_t snapshot_oldest(const struct environment *environment);

/* For RECORDS_UNCHECKED. Its context is the commit that was noted before the read began. */
database_work environment_check_quickly;
database_work environment_check_all;

enum records_mode {
    RECORDS_USE,
    RECORDS_UNCHECKED, /* LMDB reads no page, so none need be there */
    RECORDS_CREATE,    /* in an empty file */
};

/*
 * Runs `work`, which may be NULL, in one LMDB transaction, after checking the format and the seal.
 * Unless `records->reading`, the caller keeps writers out, and changes are sealed and committed.
 */
MUST_CHECK enum subtx_status records_run(struct records *records, MDB_env *handle,
                                         enum records_mode mode, database_work *work, void *context,
                                         struct subtx_error *err);
/* Whether every record is sound, and together they are what was sealed. */
MUST_CHECK enum subtx_status records_check_all(struct records *records, struct subtx_error *err);

/* Turns an LMDB return code into a status. */
MUST_CHECK enum subtx_status lmdb_status(int rc, const char *operation, const char *path,
                                         struct subtx_error *err);

DEFINE_CLEANUP(MDB_env, mdb_env_close)

#endif
