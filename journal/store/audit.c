/* Checking a whole store. */
#include "journal/base/codec.h"
#include "journal/interface/project.h"
#include "journal/os/os.h"
#include "journal/store/blob.h"
#include "journal/store/memo.h"
#include "journal/store/migrate.h"
#include "journal/store/path_index.h"

#include <errno.h>

enum {
    USAGE_DEPTH = 64,
};

struct auditor {
    struct audit audit;
    const char *path;
    struct store store;
    struct arena arena;
    struct map verified; /* by hash */
    struct scan headers;
};

/* One transaction's records. Each has a read of its own, since a long one makes the file grow. */
struct audited {
    struct auditor *auditor;
    struct arena arena;
    bool found;
    struct header header;
    struct list steps; /* its draft's too */
};

static void audited_release(struct audited *audited)
{
    arena_release(&audited->arena);
}

static enum subtx_status expect(struct records *records, struct key key, bool present,
                                struct subtx_error *err)
{
    struct bytes value;
    TRY(records_get(records, &key, &value, err));
    return (value.data != NULL) == present
               ? SUBTX_OK
               : records_damaged(records, "a transaction's records disagree", err);
}

static enum subtx_status expect_number(struct records *records, struct key key, uint64_t expected,
                                       struct subtx_error *err)
{
    uint64_t number = 0;
    TRY(records_get_number(records, &key, &number, err));
    return number == expected ? SUBTX_OK
                              : records_damaged(records, "a transaction is not indexed", err);
}

static enum subtx_status check_references(struct records *records, const struct header *header,
                                          struct subtx_error *err)
{
    uint64_t number = header->number;
    bool ended = header->end_order > 0;
    TRY(expect_number(records, key_named(TABLE_IDS, header->id), number, err));
    TRY(expect(records, key_numbered(TABLE_ACTIVE, number), header_is_active(header), err));
    TRY(expect(records, key_numbered(TABLE_WAITING, number), header->waits, err));
    TRY(expect(records, key_numbered(TABLE_REPORTS, number), ended, err));
    if (ended)
        TRY(path_index_check(records, number, header->end_order, err));
    return ended ? expect_number(records, key_numbered(TABLE_ENDED, header->end_order), number, err)
                 : SUBTX_OK;
}

static enum subtx_status read_next(struct records *records, void *context, struct subtx_error *err)
{
    struct audited *audited = context;
    struct auditor *auditor = audited->auditor;
    audited->found = records_next(records, &auditor->headers, err);
    if (!audited->found)
        return auditor->headers.status;
    uint64_t number = key_last_number(&auditor->headers.key);
    TRY(header_get(records, number, &audited->arena, &audited->header, err));
    TRY(check_references(records, &audited->header, err));
    TRY(steps_get(records, &audited->header, &audited->arena, &audited->steps, err));
    struct list drafted = {0};
    TRY(drafted_get(records, &audited->header, &audited->arena, &drafted, err));
    for (size_t i = 0; i < drafted.count; i++)
        if (!list_add(&audited->steps, &audited->arena, drafted.items[i]))
            return error_memory(err);

    auditor->audit.transactions++;
    auditor->audit.for_review += audited->header.phase == PHASE_WAITING;
    if (!header_is_active(&audited->header))
        return SUBTX_OK;
    bool lives = false;
    TRY(store_owner_lives(&auditor->store, records, number, &lives, err));
    auditor->audit.running += lives;
    auditor->audit.waiting += !lives;
    return SUBTX_OK;
}

/* Contents go when it is pruned, and when its draft moves on. */
static enum subtx_status expect_unused(struct records *records, void *use, struct subtx_error *err)
{
    return expect(records, *(const struct key *)use, false, err);
}

/* `id` is that of the transaction with the number `user`, or NULL for a memo. */
static enum subtx_status verify_blob(struct auditor *auditor, uint64_t user, const char *id,
                                     const struct hash *hash, const char *path,
                                     struct subtx_error *err)
{
    struct bytes name = {(const char *)hash->bytes, HASH_BYTES};
    if (!hash_is_set(hash) || map_get(&auditor->verified, name))
        return SUBTX_OK;
    enum subtx_status status = blob_stream(&auditor->store, hash, NULL, path, err);
    if (status == SUBTX_DAMAGED) {
        struct key use = blob_use_key(hash, user);
        if (database_read(auditor->store.database, expect_unused, &use, err) == SUBTX_OK)
            return SUBTX_OK;
        return error_path(err, SUBTX_DAMAGED, "damaged_store", path,
                          "the store %s is damaged (%s%s has lost a copy of %.1000s)",
                          auditor->path, id ? "transaction " : "an agent's pending call",
                          id ? id : "", path);
    }
    TRY(status);
    auditor->audit.blobs++;
    return map_put(&auditor->verified, &auditor->arena, name, auditor) ? SUBTX_OK
                                                                       : error_memory(err);
}

static enum subtx_status verify_blobs(struct audited *audited, struct subtx_error *err)
{
    for (size_t i = 0; i < audited->steps.count; i++) {
        const struct step *step = audited->steps.items[i];
        struct step_blobs used = step_blobs(step);
        for (size_t j = 0; j < STEP_BLOBS; j++)
            TRY(verify_blob(audited->auditor, audited->header.number, audited->header.id,
                            used.hashes[j], step->path, err));
    }
    return SUBTX_OK;
}

static enum subtx_status verify_memos(struct auditor *auditor, struct subtx_error *err)
{
    struct list memos = {0};
    TRY(memos_read(&auditor->store, "", &auditor->arena, &memos, err));
    for (size_t i = 0; i < memos.count; i++) {
        const struct memo *memo = memos.items[i];
        uint64_t user = memo_user(memo->name);
        for (size_t j = 0; j < memo->kept.count; j++) {
            const struct kept_version *kept = memo->kept.items[j];
            const struct state *state = &kept->version.state;
            TRY(verify_blob(auditor, user, NULL, &state->content, kept->path, err));
            TRY(verify_blob(auditor, user, NULL, &state->attributes, kept->path, err));
        }
    }
    return SUBTX_OK;
}

/* Each of the table's records starts with a transaction's number. */
static enum subtx_status check_index(struct records *records, enum table table,
                                     struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of((char)table)};
    while (records_next(records, &scan, err)) {
        uint64_t number = decode_number(&(struct decoder){.rest = scan.value});
        TRY(expect(records, key_numbered(TABLE_HEADERS, number), true, err));
    }
    return scan.status;
}

/* Each of the table's keys ends with the number by which `owners` must have a record. */
static enum subtx_status check_owned(struct records *records, enum table table, enum table owners,
                                     struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of((char)table), .keys_only = true};
    while (records_next(records, &scan, err))
        TRY(expect(records, key_numbered((char)owners, key_last_number(&scan.key)), true, err));
    return scan.status;
}

static enum subtx_status check_indexes(struct records *records, void *arena,
                                       struct subtx_error *err)
{
    TRY(check_index(records, TABLE_IDS, err));
    TRY(check_index(records, TABLE_ENDED, err));
    TRY(check_index(records, TABLE_GROWING, err));
    TRY(check_owned(records, TABLE_PATHS, TABLE_ENDED, err));
    TRY(check_owned(records, TABLE_TRAILS, TABLE_HEADERS, err));
    TRY(check_index(records, TABLE_WAITING, err));
    struct list headers = {0};
    return headers_get_active(records, arena, &headers, err);
}

/* As du counts. What cannot be looked at, such as a running command's files, counts as nothing. */
static uint64_t disk_usage(int dir_fd, unsigned depth)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (dir_fd < 0 || depth == 0 || os_list(dir_fd, &arena, &entries) < 0)
        return 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        struct os_info info;
        if (os_stat(dir_fd, entry->name, &info) == 0)
            bytes += info.disk_bytes;
        AUTO_CLOSE int fd = S_ISDIR(entry->type) ? os_open_directory(dir_fd, entry->name) : -1;
        bytes += disk_usage(fd, depth - 1);
    }
    return bytes;
}

static enum subtx_status audit_all(struct auditor *auditor, struct subtx_error *err)
{
    /* Before an upgrade can lead LMDB to a page that nobody has checked. */
    AUTO(store_close) struct store unchanged = STORE_CLOSED;
    TRY(store_open(&unchanged, auditor->path, STORE_EXISTING, err));
    TRY(database_check(unchanged.database, err));
    TRY(store_open_current(&auditor->store, auditor->path, STORE_EXISTING, err));
    struct database *database = auditor->store.database;
    auditor->audit.disk_bytes = disk_usage(auditor->store.fd, USAGE_DEPTH);
    TRY(database_read(database, check_indexes, &auditor->arena, err));
    for (;;) {
        AUTO(audited_release) struct audited audited = {.auditor = auditor};
        TRY(database_read(database, read_next, &audited, err));
        if (!audited.found)
            return verify_memos(auditor, err);
        TRY(verify_blobs(&audited, err));
    }
}

enum subtx_status store_audit(const char *path, struct audit *audit, struct subtx_error *err)
{
    struct auditor auditor = {
        .path = path, .store = STORE_CLOSED, .headers.prefix = key_of(TABLE_HEADERS)};
    enum subtx_status status = audit_all(&auditor, err);
    store_close(&auditor.store);
    arena_release(&auditor.arena);
    *audit = auditor.audit;
    return status;
}

enum subtx_status store_audit_database(const char *path, struct subtx_error *err)
{
    AUTO(store_close) struct store store = STORE_CLOSED;
    int fd = os_open_path(path);
    struct database_options options = {path, .format = UINT64_MAX};
    TRY(folder_open(&store, fd == -ENOTDIR ? -ENOENT : fd, &options, err));
    return database_check(store.database, err);
}
