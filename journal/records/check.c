/* Noticing damage that no single record's checksum shows: lost commits, records and pages. */
#include "journal/base/hash.h"
#include "journal/os/os.h"
#include "journal/records/environment.h"
#include "journal/records/pages.h"

#include <endian.h>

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

static enum subtx_status check_pages(const struct records *records, enum pages_extent extent,
                                     struct subtx_error *err)
{
    int fd = -1;
    TRY(lmdb_status(mdb_env_get_fd(mdb_txn_env(records->txn), &fd), "read the store", records->path,
                    err));
    return pages_check(fd, records->path, records->last_commit, extent, err);
}

enum subtx_status environment_check_all(struct records *records, void *unused,
                                        struct subtx_error *err)
{
    (void)unused;
    TRY(check_pages(records, PAGES_ALL, err));
    return records_check_all(records, err);
}

enum subtx_status environment_check_quickly(struct records *records, void *noted,
                                            struct subtx_error *err)
{
    if (records->last_commit < *(const uint64_t *)noted)
        return records_damaged(records, "its latest changes are missing", err);
    return check_pages(records, PAGES_SOME, err);
}
