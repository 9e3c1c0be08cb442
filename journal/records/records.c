/*
 * Keys and records inside one LMDB transaction. A stored value ends with its checksum.
 *
 * LMDB keeps old pages, whose records have sound checksums too. So every commit also writes a seal,
 * with its own number and a digest of all other records, by which a stale tree gives itself away.
 */
#include "journal/base/codec.h"
#include "journal/os/os.h"
#include "journal/records/environment.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define FORMAT_RECORD "format"
#define SEAL_RECORD "seal"

struct key key_of(char table)
{
    return (struct key){1, {table}};
}

struct key key_numbered(char table, uint64_t number)
{
    struct key key = key_of(table);
    key_add_number(&key, number);
    return key;
}

struct key key_named(char table, const char *name)
{
    struct key key = key_of(table);
    key_add(&key, bytes_of(name));
    return key;
}

void key_add(struct key *key, struct bytes bytes)
{
    assert(bytes.size <= KEY_MAX_BYTES - key->size);
    if (bytes.size > 0)
        memcpy(key->data + key->size, bytes.data, bytes.size);
    key->size += bytes.size;
}

void key_add_number(struct key *key, uint64_t number)
{
    uint64_t ordered = htobe64(number);
    key_add(key, (struct bytes){(const char *)&ordered, sizeof ordered});
}

uint64_t key_last_number(const struct key *key)
{
    uint64_t ordered = 0;
    if (key->size > sizeof ordered)
        memcpy(&ordered, key->data + key->size - sizeof ordered, sizeof ordered);
    return be64toh(ordered);
}

int key_compare(struct bytes found, const struct key *key)
{
    int order = memcmp(found.data, key->data, found.size < key->size ? found.size : key->size);
    return order != 0 ? order : (found.size > key->size) - (found.size < key->size);
}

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
    return records->path;
}

static enum subtx_status outcome(struct records *records, int rc, const char *operation,
                                 struct subtx_error *err)
{
    if (rc != MDB_SUCCESS)
        records->failure = rc;
    return lmdb_status(rc, operation, records->path, err);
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
    int rc = mdb_cursor_get(records->cursor, &name, &stored, MDB_SET);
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

enum subtx_status records_owner_lives(struct records *records, const struct key *key, int fd,
                                      uint64_t offset, bool *lives, struct subtx_error *err)
{
    int rc = os_probe_byte(fd, offset);
    if (rc < 0)
        return error_io(err, rc, "probe a lock in", records->path);
    /* A map that has become too small says that much was written, but not what. */
    *lives = rc == 1 || records->failure == MDB_MAP_RESIZED;
    if (*lives || !records->reading)
        return SUBTX_OK;

    struct bytes then;
    TRY(records_get(records, key, &then, err));
    MDB_txn *fresh = records->environment->readers[1];
    MDB_val name = key_value(key);
    MDB_val now = {0};
    rc = snapshot_begin(records->environment, fresh);
    if (rc == 0)
        rc = mdb_get(fresh, mdb_cursor_dbi(records->cursor), &name, &now);
    *lives = rc != 0 || now.mv_size != then.size + sizeof(uint64_t) ||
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
    int rc = seek(records->cursor, scan, &name, &stored);
    scan->status = outcome(records, rc == MDB_NOTFOUND ? 0 : rc, "read the store", err);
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

enum subtx_status records_check_all(struct records *records, struct subtx_error *err)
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
    return records_put_number(records, &key, records->format, err);
}

static enum subtx_status check_format(struct records *records, struct subtx_error *err)
{
    struct key key = key_named(0, FORMAT_RECORD);
    uint64_t found = 0;
    TRY(records_get_number(records, &key, &found, err));
    if (found == 0)
        return records_damaged(records, "its format record is missing", err);
    if (found > records->format)
        return error_set(err, SUBTX_DAMAGED, "newer_store",
                         "the store %s has format %" PRIu64 ", and subtx %s reads up to %" PRIu64
                         "; upgrade subtx",
                         records->path, found, subtx_version(), records->format);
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

static enum subtx_status work_and_seal(struct records *records, enum records_mode mode,
                                       database_work *work, void *context, struct subtx_error *err)
{
    records->last_commit = mdb_txn_id(records->txn) - !records->reading;
    if (mode == RECORDS_UNCHECKED)
        return work(records, context, err);

    MDB_dbi table = 0;
    int rc = mdb_dbi_open(records->txn, NULL, 0, &table);
    if (rc == 0)
        rc = mdb_cursor_open(records->txn, table, &records->cursor);
    TRY(outcome(records, rc, "read the store", err));

    if (mode == RECORDS_CREATE) {
        TRY(put_format(records, err));
    } else {
        TRY(check_format(records, err));
        TRY(check_seal(records, err));
    }
    if (work)
        TRY(work(records, context, err));
    return records->changed ? put_seal(records, err) : SUBTX_OK;
}

enum subtx_status records_run(struct records *records, MDB_env *handle, enum records_mode mode,
                              database_work *work, void *context, struct subtx_error *err)
{
    if (records->reading)
        records->txn = records->environment->readers[0];
    int rc = records->reading ? snapshot_begin(records->environment, records->txn)
                              : mdb_txn_begin(handle, NULL, 0, &records->txn);
    TRY(outcome(records, rc, "lock the store", err));
    enum subtx_status status = work_and_seal(records, mode, work, context, err);
    mdb_cursor_close(records->cursor);
    if (records->reading) {
        mdb_txn_reset(records->txn);
        return status;
    }
    if (status != SUBTX_OK || !records->changed) {
        mdb_txn_abort(records->txn);
        return status;
    }
    return outcome(records, mdb_txn_commit(records->txn), "write to the store", err);
}
