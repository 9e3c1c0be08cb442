#include "journal/records/records.h"

#include "journal/base/codec.h"
#include "journal/records/environment.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define FORMAT_RECORD "format"
#define SEAL_RECORD "seal"

struct records {
    const struct environment *environment;
    bool reading;
    MDB_txn *txn;
    MDB_cursor *cursor;
    uint64_t last_commit; /* LMDB's number for it */
    uint64_t digest;      /* the checksums of all records but the seal, combined */
    bool changed;
    int failure; /* LMDB's last error */
};

static struct bytes key_bytes(const struct key *key)
{
    return (struct bytes){key->data, key->size};
}

static MDB_val key_value(const struct key *key)
{
    return (MDB_val){key->size, (void *)key->data};
}

const char *records_path(const struct records *records)
{
    return records->environment->path;
}

static enum subtx_status outcome(struct records *records, int rc, const char *operation,
                                 struct subtx_error *err)
{
    if (rc != MDB_SUCCESS)
        records->failure = rc;
    return lmdb_status(rc, operation, records->environment->path, err);
}

/* The key is covered too, so that a record cannot pass for another. */
static uint64_t checksum(const struct key *key, struct bytes value)
{
    return htole64(hash_short(value, hash_short(key_bytes(key), 0)));
}

static enum subtx_status verify(const struct records *records, const struct key *key,
                                MDB_val stored, struct bytes *value, struct subtx_error *err)
{
    if (stored.mv_size >= sizeof(uint64_t)) {
        struct bytes content = {stored.mv_data, stored.mv_size - sizeof(uint64_t)};
        uint64_t expected = checksum(key, content);
        if (memcmp(content.data + content.size, &expected, sizeof expected) == 0) {
            *value = content;
            return SUBTX_OK;
        }
    }
    return records_damaged(records, "a record fails its checksum", err);
}

enum subtx_status records_get(struct records *records, const struct key *key, struct bytes *value,
                              struct subtx_error *err)
{
    MDB_val name = key_value(key);
    MDB_val stored;
    int rc = records ? mdb_cursor_get(records->cursor, &name, &stored, MDB_SET) : MDB_NOTFOUND;
    if (rc == MDB_NOTFOUND) {
        *value = (struct bytes){0};
        return SUBTX_OK;
    }
    TRY(outcome(records, rc, "read the store", err));
    return verify(records, key, stored, value, err);
}

/* Takes the record that has this key, if there is one, out of the digest. */
static enum subtx_status discount(struct records *records, const struct key *key,
                                  struct subtx_error *err)
{
    MDB_val name = key_value(key);
    MDB_val stored;
    uint64_t sum = 0;
    int rc = mdb_cursor_get(records->cursor, &name, &stored, MDB_SET);
    if (rc == 0 && stored.mv_size >= sizeof sum)
        memcpy(&sum, (const char *)stored.mv_data + stored.mv_size - sizeof sum, sizeof sum);
    records->digest ^= sum;
    return outcome(records, rc == MDB_NOTFOUND ? 0 : rc, "read the store", err);
}

enum subtx_status records_put(struct records *records, const struct key *key, struct bytes value,
                              struct subtx_error *err)
{
    assert(!records->reading);
    TRY(discount(records, key, err));
    uint64_t sum = checksum(key, value);
    records->digest ^= sum;
    records->changed = true;
    MDB_val name = key_value(key);
    MDB_val stored = {value.size + sizeof sum, NULL};
    int rc = mdb_put(records->txn, mdb_cursor_dbi(records->cursor), &name, &stored, MDB_RESERVE);
    TRY(outcome(records, rc, "write to the store", err));
    if (value.size > 0)
        memcpy(stored.mv_data, value.data, value.size);
    memcpy((char *)stored.mv_data + value.size, &sum, sizeof sum);
    return SUBTX_OK;
}

enum subtx_status records_put_buffer(struct records *records, const struct key *key,
                                     const struct buffer *value, struct subtx_error *err)
{
    return value->failed ? error_memory(err) : records_put(records, key, buffer_bytes(value), err);
}

enum subtx_status records_get_number(struct records *records, const struct key *key,
                                     uint64_t *number, struct subtx_error *err)
{
    struct decoder decoder = {0};
    TRY(records_get(records, key, &decoder.rest, err));
    *number = decode_number(&decoder);
    return SUBTX_OK;
}

enum subtx_status records_put_number(struct records *records, const struct key *key,
                                     uint64_t number, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer value = {0};
    encode_number(&value, number);
    return records_put_buffer(records, key, &value, err);
}

enum subtx_status records_count(struct records *records, struct key key, int64_t change,
                                uint64_t *count, struct subtx_error *err)
{
    uint64_t sum = 0;
    TRY(records_get_number(records, &key, &sum, err));
    sum = change < 0 && sum < (uint64_t)-change ? 0 : sum + (uint64_t)change;
    if (count)
        *count = sum;
    return change == 0 ? SUBTX_OK : records_put_number(records, &key, sum, err);
}

enum subtx_status records_delete(struct records *records, const struct key *key,
                                 struct subtx_error *err)
{
    TRY(discount(records, key, err));
    MDB_val name = key_value(key);
    int rc = mdb_del(records->txn, mdb_cursor_dbi(records->cursor), &name, NULL);
    records->changed |= rc == 0;
    return outcome(records, rc == MDB_NOTFOUND ? 0 : rc, "write to the store", err);
}

enum subtx_status records_delete_all(struct records *records, const struct key *prefix,
                                     struct subtx_error *err)
{
    struct scan scan = {.prefix = *prefix, .keys_only = true};
    while (records_next(records, &scan, err))
        TRY(records_delete(records, &scan.key, err));
    return scan.status;
}

enum subtx_status records_changed_since(struct records *records, const struct key *key,
                                        bool *changed, struct subtx_error *err)
{
    /* A map that has become too small says that much was written, but not what. */
    *changed = records->failure == MDB_MAP_RESIZED;
    if (*changed || !records->reading)
        return SUBTX_OK;

    struct bytes then;
    TRY(records_get(records, key, &then, err));
    MDB_txn *fresh = records->environment->readers[1];
    MDB_val name = key_value(key);
    MDB_val now = {0};
    int rc = environment_begin_read(records->environment, fresh);
    if (rc == 0)
        rc = mdb_get(fresh, mdb_cursor_dbi(records->cursor), &name, &now);
    *changed = rc != 0 || now.mv_size != then.size + sizeof(uint64_t) ||
               !bytes_equal(then, (struct bytes){now.mv_data, then.size});
    mdb_txn_reset(fresh);
    if (rc == MDB_MAP_RESIZED)
        records->failure = rc;
    return outcome(records, rc == MDB_NOTFOUND || rc == MDB_MAP_RESIZED ? 0 : rc, "read the store",
                   err);
}

static int seek(MDB_cursor *cursor, const struct scan *scan, MDB_val *name, MDB_val *stored)
{
    bool started = scan->key.size > 0;
    struct key from = started ? scan->key : scan->prefix;
    if (!started && scan->backwards) {
        memset(from.data + from.size, 0xff, KEY_MAX_BYTES - from.size);
        from.size = KEY_MAX_BYTES;
    }
    /* Afresh each time: a cursor's shortcuts assume that nothing was deleted under it. */
    int rc = mdb_cursor_get(cursor, name, stored, MDB_FIRST);
    if (rc == 0 && from.size > 0) {
        *name = key_value(&from);
        rc = mdb_cursor_get(cursor, name, stored, MDB_SET_RANGE);
    }
    if (scan->backwards && (rc == 0 || rc == MDB_NOTFOUND))
        return mdb_cursor_get(cursor, name, stored, rc == 0 ? MDB_PREV : MDB_LAST);
    if (rc == 0 && started && key_compare((struct bytes){name->mv_data, name->mv_size}, &from) == 0)
        return mdb_cursor_get(cursor, name, stored, MDB_NEXT);
    return rc;
}

bool records_next(struct records *records, struct scan *scan, struct subtx_error *err)
{
    MDB_val name;
    MDB_val stored;
    int rc = records ? seek(records->cursor, scan, &name, &stored) : MDB_NOTFOUND;
    scan->status = rc == MDB_NOTFOUND ? SUBTX_OK : outcome(records, rc, "read the store", err);
    if (rc != 0)
        return false;
    struct bytes found = {name.mv_data, name.mv_size};
    if (!bytes_start_with(found, key_bytes(&scan->prefix)))
        return false;

    /* In a damaged tree, a walk could go round for ever. */
    int order = key_compare(found, &scan->key);
    if (found.size == 0 || found.size > KEY_MAX_BYTES ||
        (scan->key.size > 0 && (scan->backwards ? order >= 0 : order <= 0))) {
        scan->status = records_damaged(records, "its keys are out of order", err);
        return false;
    }
    scan->key.size = 0;
    key_add(&scan->key, found);
    if (!scan->keys_only)
        scan->status = verify(records, &scan->key, stored, &scan->value, err);
    return scan->status == SUBTX_OK;
}

static enum subtx_status check_digest(struct records *records, struct subtx_error *err)
{
    struct key seal = key_named(0, SEAL_RECORD);
    uint64_t digest = 0;
    size_t count = 0;
    struct scan scan = {0};
    for (; records_next(records, &scan, err); count++) {
        uint64_t sum = 0;
        memcpy(&sum, scan.value.data + scan.value.size, sizeof sum);
        digest ^= bytes_equal(key_bytes(&scan.key), key_bytes(&seal)) ? 0 : sum;
    }
    TRY(scan.status);
    MDB_stat tree;
    if (mdb_stat(records->txn, mdb_cursor_dbi(records->cursor), &tree) != 0 ||
        tree.ms_entries != count || digest != records->digest)
        return records_damaged(records, "records are missing or out of date", err);
    return SUBTX_OK;
}

static enum subtx_status put_format(struct records *records, struct subtx_error *err)
{
    struct key key = key_named(0, FORMAT_RECORD);
    return records_put_number(records, &key, records->environment->format, err);
}

static enum subtx_status check_format(struct records *records, struct subtx_error *err)
{
    struct key key = key_named(0, FORMAT_RECORD);
    uint64_t found = 0;
    TRY(records_get_number(records, &key, &found, err));
    if (found == 0)
        return records_damaged(records, "its format record is missing", err);
    if (found > records->environment->format)
        return error_set(err, SUBTX_DAMAGED, "newer_store",
                         "the store %s has format %" PRIu64 ", and subtx %s reads up to %" PRIu64
                         "; upgrade subtx",
                         records->environment->path, found, subtx_version(),
                         records->environment->format);
    return SUBTX_OK;
}

static enum subtx_status put_seal(struct records *records, struct subtx_error *err)
{
    struct key key = key_named(0, SEAL_RECORD);
    uint64_t seal[] = {htole64(records->last_commit + 1), records->digest};
    return records_put(records, &key, (struct bytes){(const char *)seal, sizeof seal}, err);
}

static enum subtx_status check_seal(struct records *records, struct subtx_error *err)
{
    struct key key = key_named(0, SEAL_RECORD);
    struct bytes stored;
    uint64_t seal[2];
    TRY(records_get(records, &key, &stored, err));
    if (stored.size != sizeof seal)
        return records_damaged(records, "its seal is missing", err);
    memcpy(seal, stored.data, sizeof seal);
    if (le64toh(seal[0]) != records->last_commit)
        return records_damaged(records, "its records are not those of its last commit", err);
    records->digest = seal[1];
    return SUBTX_OK;
}

static enum subtx_status work_and_seal(struct records *records, const struct records_job *job,
                                       struct subtx_error *err)
{
    const struct environment *environment = records->environment;
    uint64_t commit = records->last_commit = mdb_txn_id(records->txn) - !records->reading;
    if (job->mode == RECORDS_CHECK_START)
        return commit < job->noted_commit
                   ? records_damaged(records, "its latest changes are missing", err)
                   : pages_check(environment->data_fd, environment->path, commit, PAGES_SOME, err);

    MDB_dbi table = 0;
    int rc = mdb_dbi_open(records->txn, NULL, 0, &table);
    if (rc == 0)
        rc = mdb_cursor_open(records->txn, table, &records->cursor);
    TRY(outcome(records, rc, "read the store", err));

    if (job->mode == RECORDS_CREATE) {
        TRY(put_format(records, err));
    } else {
        TRY(check_format(records, err));
        TRY(check_seal(records, err));
    }
    if (job->mode == RECORDS_CHECK_ALL) {
        TRY(pages_check(environment->data_fd, environment->path, commit, PAGES_ALL, err));
        return check_digest(records, err);
    }
    if (job->mode == RECORDS_PUNCH) {
        /* What a commit freed is needed by reads of earlier ones, and by the older meta page. */
        uint64_t oldest = environment_oldest(environment);
        return pages_punch_free(environment->data_fd, environment->path, commit,
                                oldest < commit ? oldest : commit, err);
    }
    if (job->work)
        TRY(job->work(records, job->context, err));
    return records->changed || job->mode == RECORDS_RESEAL ? put_seal(records, err) : SUBTX_OK;
}

enum subtx_status records_run(const struct environment *environment, struct records_job *job,
                              struct subtx_error *err)
{
    struct records records = {environment, job->reading, .txn = environment->readers[0]};
    job->committed = false;
    job->failure = job->reading ? environment_begin_read(environment, records.txn)
                                : mdb_txn_begin(environment->handle, NULL, 0, &records.txn);
    TRY(outcome(&records, job->failure, "lock the store", err));
    enum subtx_status status = work_and_seal(&records, job, err);
    mdb_cursor_close(records.cursor);
    if (job->reading)
        mdb_txn_reset(records.txn);
    else if (status != SUBTX_OK || !records.changed)
        mdb_txn_abort(records.txn);
    else
        status = outcome(&records, mdb_txn_commit(records.txn), "write to the store", err);
    job->committed = status == SUBTX_OK && records.changed;
    job->failure = records.failure;
    job->last_commit = records.last_commit;
    return status;
}
