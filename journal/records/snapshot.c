/* Reading without a lock: LMDB's read transactions, and what they get wrong by themselves. */
#include "journal/records/environment.h"

#include <string.h>

enum {
    BEGIN_ATTEMPTS = 16, /* then a commit's number is garbled, and the seal will tell */
};

void snapshots_open(struct environment *environment)
{
    mdb_reader_check(environment->handle, NULL);
    for (size_t i = 0; i < COUNT_OF(environment->readers); i++) {
        if (mdb_txn_begin(environment->handle, NULL, MDB_RDONLY, &environment->readers[i]) != 0) {
            snapshots_close(environment);
            return;
        }
        mdb_txn_reset(environment->readers[i]);
    }
}

void snapshots_close(struct environment *environment)
{
    for (size_t i = 0; i < COUNT_OF(environment->readers); i++)
        mdb_txn_abort(take_pointer(&environment->readers[i]));
}

uint64_t snapshot_newest(const struct environment *environment)
{
    MDB_envinfo info = {0};
    mdb_env_info(environment->handle, &info);
    return info.me_last_txnid;
}

/* A writer that died just after its commit has not told the readers. The next write does. */
static void announce_last_commit(const struct environment *environment)
{
    AUTO(lock_release) struct lock lock = {0};
    MDB_txn *txn = NULL;
    if (lock_try(&lock, environment->dir_fd, LOCK_WRITING) &&
        mdb_txn_begin(environment->handle, NULL, 0, &txn) == 0)
        mdb_txn_abort(txn);
}

/*
 * LMDB reads a commit's number and then its root, so a reader that is held up in between gets the
 * root of a later commit. That cannot have happened while the number is the newest.
 */
int snapshot_begin(const struct environment *environment, MDB_txn *reader)
{
    uint64_t previous = UINT64_MAX;
    for (int attempt = 1;; attempt++) {
        int rc = mdb_txn_renew(reader);
        if (rc != 0)
            return rc;
        uint64_t commit = mdb_txn_id(reader);
        uint64_t newest = snapshot_newest(environment);
        /* If it stays one behind, the newest is still on its way to the disk. */
        bool sound = commit == newest || (commit == previous && newest == commit + 1);
        if (sound || attempt == BEGIN_ATTEMPTS)
            return 0;
        mdb_txn_reset(reader);
        announce_last_commit(environment);
        previous = commit;
    }
}

/* A line is a process id, a thread id, and the commit that is being read or else a dash. */
static int note_reader(const char *line, void *context)
{
    uint64_t *oldest = context;
    const char *last_word = strrchr(line, ' ');
    char *end = NULL;
    uint64_t commit = last_word ? strtoull(last_word, &end, 10) : 0;
    if (end != last_word && commit < *oldest)
        *oldest = commit;
    return 0;
}

uint64_t snapshot_oldest(const struct environment *environment)
{
    uint64_t oldest = UINT64_MAX;
    return mdb_reader_list(environment->handle, note_reader, &oldest) < 0 ? 0 : oldest;
}
