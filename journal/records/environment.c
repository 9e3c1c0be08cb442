#include "journal/records/environment.h"

#include "journal/base/hash.h"
#include "journal/os/os.h"
#include "journal/records/lock.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DATA_FILE "data.mdb"
#define LOCK_FILE "lock.mdb"
#define NEW_FILE "new.mdb"
#define RECEIPT_FILE "receipt"

enum {
    LOCK_FILE_BYTES = 32768, /* LMDB makes 510 places for readers of it */
    MAP_UNIT_BYTES = 1 << 20,
    BEGIN_ATTEMPTS = 16, /* then a commit's number is garbled, and the seal will tell */
};

DEFINE_CLEANUP(MDB_env, mdb_env_close)

/* Garbled sizes and flags come out of LMDB as ordinary system errors. */
static enum subtx_status failed(int rc, const char *operation, const char *path,
                                struct subtx_error *err)
{
    error_fill_io(err, rc, operation, path);
    if (rc != -ENOSPC && rc != -EDQUOT)
        error_mark(err, CONDITION_STORE_SUSPECT, NULL);
    return SUBTX_IO;
}

enum subtx_status lmdb_status(int rc, const char *operation, const char *path,
                              struct subtx_error *err)
{
    if (rc == MDB_SUCCESS)
        return SUBTX_OK;
    if (rc > 0)
        return failed(-rc, operation, path, err);
    if (rc == MDB_MAP_FULL || rc == MDB_MAP_RESIZED || rc == MDB_TXN_FULL)
        return failed(-ENOMEM, operation, path, err);
    if (rc == MDB_PANIC)
        return failed(-EIO, operation, path, err);
    /* The data file's version has been checked by then, so this is the lock file's. */
    if (rc == MDB_VERSION_MISMATCH)
        return error_set(err, SUBTX_UNSUPPORTED, "other_lmdb",
                         "the store %s is open in a program with another build of LMDB; let that "
                         "program end first",
                         path);
    return database_damaged(path, mdb_strerror(rc), err);
}

/* An empty `file` is the usual pair of files. */
static enum subtx_status open_handle(struct environment *environment, const char *file,
                                     unsigned flags, struct subtx_error *err)
{
    /* Through the descriptor, so that a folder swapped in at the path redirects nothing. */
    char held[64];
    snprintf(held, sizeof held, "/proc/self/fd/%d", environment->dir_fd);
    struct os_info info;
    const char *folder = os_stat(AT_FDCWD, held, &info) == -ENOENT ? environment->path : held;
    AUTO_FREE char *path = text_format("%s/%s", folder, file);
    if (!path)
        return error_memory(err);

    /* Always set: otherwise LMDB would map the largest size that anybody ever used. */
    size_t size = environment->headroom;
    if (os_stat(environment->dir_fd, DATA_FILE, &info) == 0)
        size += (size_t)(info.size / MAP_UNIT_BYTES * MAP_UNIT_BYTES);

    AUTO(mdb_env_close_pointer) MDB_env *opened = NULL;
    int rc = mdb_env_create(&opened);
    if (rc == 0)
        rc = mdb_env_set_mapsize(opened, size);
    if (rc == 0)
        rc = mdb_env_open(opened, path, flags | MDB_NOTLS | (file[0] ? MDB_NOSUBDIR : 0), 0600);
    if (rc == 0)
        rc = mdb_env_get_fd(opened, &environment->data_fd);
    if (rc == 0)
        rc = -os_close_on_exec(environment->data_fd);
    TRY(lmdb_status(rc, "open the store", environment->path, err));
    environment->handle = take_pointer(&opened);
    return SUBTX_OK;
}

/* A half-written file would stay invalid for ever, so it is built under another name. */
static enum subtx_status build(const struct environment *environment, environment_fill *fill,
                               struct subtx_error *err)
{
    int rc = os_remove_tree(environment->dir_fd, NEW_FILE);
    if (rc < 0)
        return error_io(err, rc, "create the store", environment->path);

    struct environment empty = *environment;
    TRY(open_handle(&empty, NEW_FILE, MDB_NOLOCK, err));
    enum subtx_status status = fill(&empty, err);
    mdb_env_close(empty.handle);
    TRY(status);

    rc =
        os_rename(environment->dir_fd, NEW_FILE, environment->dir_fd, DATA_FILE, OS_RENAME_REPLACE);
    return rc < 0 ? error_io(err, rc, "create the store", environment->path) : SUBTX_OK;
}

/* Otherwise a power cut could take the whole store, and with it the only record of an edit. */
static int sync_with_ancestors(int dir_fd)
{
    uint64_t below = 0;
    int fd = os_open_directory(dir_fd, ".");
    while (fd >= 0) {
        AUTO_CLOSE int current = fd;
        struct os_info info;
        int rc = os_stat(current, "", &info);
        if (rc < 0 || info.inode == below)
            return rc;
        rc = os_sync(current);
        if (rc < 0 && rc != -EINVAL && rc != -EROFS)
            return rc;
        if (info.is_mount_point)
            return 0;
        below = info.inode;
        fd = os_open_directory(current, "..");
    }
    return fd == -EACCES ? 0 : fd;
}

/*
 * The lock file comes last, so its presence says that the rest is durable. Its blocks are
 * allocated now, because LMDB maps it and would die by SIGBUS on a full disk.
 */
static int add_lock_file(int dir_fd)
{
    int rc = sync_with_ancestors(dir_fd);
    if (rc < 0)
        return rc;
    AUTO_CLOSE int fd = os_open(dir_fd, LOCK_FILE, O_WRONLY | O_CREAT, 0600);
    return fd < 0 ? fd : os_allocate(fd, LOCK_FILE_BYTES);
}

static enum subtx_status check_folder(const struct environment *environment,
                                      struct subtx_error *err)
{
    struct os_info info;
    struct os_volume volume = {0};
    int rc = os_stat(environment->dir_fd, "", &info);
    if (rc == 0)
        rc = os_volume(environment->dir_fd, &volume);
    if (rc < 0)
        return error_io(err, rc, "examine the store", environment->path);
    if (volume.network)
        return error_set(err, SUBTX_UNSUPPORTED, "network_store",
                         "the store %s is on a network file system, where its locks do not hold; "
                         "set SUBTX_HOME to a local folder",
                         environment->path);
    if (info.owner != os_user())
        return error_set(err, SUBTX_UNSUPPORTED, "foreign_store",
                         "the store %s belongs to another user; set SUBTX_HOME to a folder of "
                         "your own",
                         environment->path);
    if (info.mode & (S_IRWXG | S_IRWXO))
        rc = os_set_mode(environment->dir_fd, S_IRWXU);
    return rc < 0 ? error_io(err, rc, "make private", environment->path) : SUBTX_OK;
}

/* `size` is -1 if the file is absent. LMDB would follow a link and overwrite its target. */
static enum subtx_status measure(const struct environment *environment, const char *file,
                                 int64_t *size, struct subtx_error *err)
{
    struct os_info info;
    int rc = os_stat(environment->dir_fd, file, &info);
    if (rc < 0 && rc != -ENOENT)
        return error_io(err, rc, "examine the store", environment->path);
    if (rc == 0 && !S_ISREG(info.mode))
        return database_damaged(environment->path, "a database file is not a regular file", err);
    *size = rc == 0 ? (int64_t)info.size : -1;
    return SUBTX_OK;
}

static enum subtx_status check_start(const struct environment *environment, struct subtx_error *err)
{
    AUTO_CLOSE int fd = os_open(environment->dir_fd, DATA_FILE, O_RDONLY, 0);
    return fd < 0 ? failed(fd, "open the store", environment->path, err)
                  : pages_check_start(fd, environment->path, err);
}

static enum subtx_status prepare_files(const struct environment *environment,
                                       environment_fill *fill, struct subtx_error *err)
{
    int64_t data_size = 0;
    int64_t lock_size = 0;
    TRY(measure(environment, DATA_FILE, &data_size, err));
    TRY(measure(environment, LOCK_FILE, &lock_size, err));
    /* LMDB would take any of these for a new database. */
    if (data_size == 0 ||
        (data_size < 0 && (lock_size >= 0 || environment_noted_commit(environment) > 0)))
        return database_damaged(environment->path, DATA_FILE " is empty or missing", err);

    if (data_size < 0 && !fill)
        return error_set(err, SUBTX_NOT_FOUND, "no_store", "there is no store at %s yet",
                         environment->path);
    TRY(data_size < 0 ? build(environment, fill, err) : check_start(environment, err));
    int rc = lock_size < LOCK_FILE_BYTES ? add_lock_file(environment->dir_fd) : 0;
    return rc < 0 ? error_io(err, rc, "create the store", environment->path) : SUBTX_OK;
}

static enum subtx_status take_turn(const struct environment *environment, struct lock *lock,
                                   struct subtx_error *err)
{
    return lock_take(lock, environment->dir_fd, environment->path, LOCK_OPENING, NULL, err);
}

enum subtx_status environment_prepare(const struct environment *environment, environment_fill *fill,
                                      struct subtx_error *err)
{
    int64_t lock_size = 0;
    AUTO(lock_release) struct lock lock = {0};
    TRY(check_folder(environment, err));
    /* Once the lock file is complete, nothing is being built and nothing will be. */
    TRY(measure(environment, LOCK_FILE, &lock_size, err));
    if (lock_size < LOCK_FILE_BYTES)
        TRY(take_turn(environment, &lock, err));
    return prepare_files(environment, fill, err);
}

static void close_readers(struct environment *environment)
{
    for (size_t i = 0; i < COUNT_OF(environment->readers); i++)
        mdb_txn_abort(take_pointer(&environment->readers[i]));
}

enum subtx_status environment_open(struct environment *environment, struct subtx_error *err)
{
    /* A process that dies inside mdb_env_open would cost one that waits there its commits. */
    AUTO(lock_release) struct lock lock = {0};
    TRY(take_turn(environment, &lock, err));
    TRY(open_handle(environment, "", 0, err));
    mdb_reader_check(environment->handle, NULL);
    for (size_t i = 0; i < COUNT_OF(environment->readers); i++) {
        if (mdb_txn_begin(environment->handle, NULL, MDB_RDONLY, &environment->readers[i]) != 0) {
            close_readers(environment);
            break;
        }
        mdb_txn_reset(environment->readers[i]);
    }
    return SUBTX_OK;
}

void environment_close(struct environment *environment)
{
    if (!environment->handle)
        return;
    /* Some releases of LMDB keep openers out while they close. That is not worth a wait. */
    AUTO(lock_release) struct lock lock = {0};
    lock_try(&lock, environment->dir_fd, LOCK_OPENING);
    close_readers(environment);
    mdb_env_close(take_pointer(&environment->handle));
}

/* The receipt */

struct receipt {
    uint64_t commit;
    uint64_t checksum;
};

static struct receipt receipt_for(uint64_t commit)
{
    struct receipt receipt = {.commit = htole64(commit)};
    struct bytes covered = {(const char *)&receipt.commit, sizeof receipt.commit};
    receipt.checksum = htole64(hash_short(covered, 0));
    return receipt;
}

/* It needs no sync: written after the commit is durable, it can only ever be behind. */
void environment_note_commit(const struct environment *environment, uint64_t commit)
{
    struct receipt receipt = receipt_for(commit);
    AUTO_CLOSE int fd =
        os_open(environment->dir_fd, RECEIPT_FILE, O_WRONLY | O_CREAT | O_NONBLOCK, 0600);
    int rc = fd < 0 ? fd : os_write_all(fd, (struct bytes){(const char *)&receipt, sizeof receipt});
    (void)rc;
}

uint64_t environment_noted_commit(const struct environment *environment)
{
    struct receipt found = {0};
    AUTO_CLOSE int fd = os_open(environment->dir_fd, RECEIPT_FILE, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 || os_read_at(fd, &found, sizeof found, 0) != sizeof found)
        return 0;
    uint64_t commit = le64toh(found.commit);
    return receipt_for(commit).checksum == found.checksum ? commit : 0;
}

/* Reading without a lock: LMDB's read transactions, and what they get wrong by themselves */

uint64_t environment_newest(const struct environment *environment)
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
int environment_begin_read(const struct environment *environment, MDB_txn *reader)
{
    uint64_t previous = UINT64_MAX;
    for (int attempt = 1;; attempt++) {
        int rc = mdb_txn_renew(reader);
        if (rc != 0)
            return rc;
        uint64_t commit = mdb_txn_id(reader);
        uint64_t newest = environment_newest(environment);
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

uint64_t environment_oldest(const struct environment *environment)
{
    uint64_t oldest = UINT64_MAX;
    return mdb_reader_list(environment->handle, note_reader, &oldest) < 0 ? 0 : oldest;
}
