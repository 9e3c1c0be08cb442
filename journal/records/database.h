/*
 * database.h: checksummed records in an LMDB environment. No other folder sees LMDB.
 *
 * The environment is `data.mdb`, `lock.mdb`, `locks` and `receipt` in a private folder. A process
 * shares one handle per folder, which any thread may use. Never open LMDB's files by other means:
 * closing one would drop this process's locks. After fork(), the child may only exec or _exit.
 *
 * A read sees one commit, and waits for no writer. Writes take turns, and opening does too; both
 * give up as lock.h says. Keep the work short, since Ctrl-Z waits for it, and never nest it.
 */
#ifndef JOURNAL_RECORDS_DATABASE_H
#define JOURNAL_RECORDS_DATABASE_H

#include "journal/records/lock.h"
#include "journal/records/records.h"

struct database;

struct database_options {
    const char *path; /* of the folder, for messages */
    uint64_t format;  /* of the caller's records; a store with a higher one is refused */
    bool create;      /* otherwise SUBTX_NOT_FOUND ("no_store") if there is none yet */
    /* Appends what a writer's tag stands for, such as "job 7", for those who give up on it. */
    void (*describe_tag)(struct records *records, uint64_t tag, struct buffer *text);
};

/* Creation is atomic and durable, the folder and its ancestors included. `dir_fd` is borrowed. */
MUST_CHECK enum subtx_status database_open(int dir_fd, const struct database_options *options,
                                           struct database **database, struct subtx_error *err);
void database_close(struct database *database);

/*
 * `work` must change nothing. While another process is beginning a write, a read can miss the
 * commit of one that died before it could report it. A write, even an empty one, never does.
 * A NULL database is one that does not exist: here and in database_write(), `work` finds it empty.
 */
MUST_CHECK enum subtx_status database_read(struct database *database, database_work *work,
                                           void *context, struct subtx_error *err);
/* Durable on success. If the map has to grow, `work` is abandoned and runs again from the start. */
MUST_CHECK enum subtx_status database_write(struct database *database, database_work *work,
                                            void *context, struct subtx_error *err);
/* The same, waiting for its turn as `waiter` says. */
MUST_CHECK enum subtx_status database_write_as(struct database *database, struct waiter *waiter,
                                               database_work *work, void *context,
                                               struct subtx_error *err);

/* Grows the map ahead of a write of about that size, so that its work need not run again. */
void database_make_room(struct database *database, size_t bytes);

/* Checks every page and every record. Opening checks only a bounded part; see pages.h. */
MUST_CHECK enum subtx_status database_check(struct database *database, struct subtx_error *err);
/* Gives the unused pages back to the file system. No crash and no reader can need them. */
MUST_CHECK enum subtx_status database_shrink(struct database *database, struct subtx_error *err);

/* For a program's crash handler: the folder's path if this thread is inside LMDB, else NULL. */
const char *database_in_use(void);

DEFINE_CLEANUP(struct database, database_close)

#endif
