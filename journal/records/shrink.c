#include "journal/records/shrink.h"

#include "journal/os/hole.h"
#include "journal/records/environment.h"

#include <string.h>

enum {
    FREE_LIST = 0, /* LMDB's own table: a write's number -> a count, and the pages that it freed */
    META_PAGES = 2,
};

struct data_file {
    int fd;
    size_t page_bytes;
    size_t last_page;
};

static size_t word_at(const MDB_val *value, size_t index)
{
    size_t word = 0;
    memcpy(&word, (const char *)value->mv_data + index * sizeof word, sizeof word);
    return word;
}

/* The pages are listed in descending order. */
static void punch_listed(const struct data_file *file, const MDB_val *list)
{
    size_t words = list->mv_size / sizeof(size_t);
    if (words == 0 || word_at(list, 0) >= words)
        return;
    for (size_t at = word_at(list, 0); at > 0;) {
        size_t first = word_at(list, at);
        size_t length = 0;
        for (; at > 0 && word_at(list, at) == first + length; at--)
            length++;
        if (first < META_PAGES || first > file->last_page || length - 1 > file->last_page - first ||
            os_punch_hole(file->fd, first * file->page_bytes, length * file->page_bytes) < 0)
            return;
    }
}

static int punch_free_pages(MDB_txn *reader, uint64_t oldest_read, const struct data_file *file)
{
    MDB_cursor *cursor = NULL;
    MDB_val key;
    MDB_val list;
    int rc = mdb_cursor_open(reader, FREE_LIST, &cursor);
    /* What a write freed is needed by reads of earlier commits, and by the older meta page. */
    while (rc == 0 && (rc = mdb_cursor_get(cursor, &key, &list, MDB_NEXT)) == 0)
        if (key.mv_size == sizeof(size_t) && word_at(&key, 0) < oldest_read)
            punch_listed(file, &list);
    mdb_cursor_close(cursor);
    return rc == MDB_NOTFOUND ? 0 : rc;
}

/* As a write, so that no free page is used meanwhile. Reads that begin now need none of them. */
static enum subtx_status shrink(struct records *records, void *context, struct subtx_error *err)
{
    (void)context;
    const struct environment *environment = records->environment;
    MDB_txn *reader = environment->readers[1]; /* only such a one may open the free list */
    if (!reader)
        return SUBTX_OK;
    MDB_stat stat;
    MDB_envinfo info;
    int fd = -1;
    int rc = mdb_env_stat(environment->handle, &stat);
    if (rc == 0)
        rc = mdb_env_info(environment->handle, &info);
    if (rc == 0)
        rc = mdb_env_get_fd(environment->handle, &fd);
    if (rc == 0)
        rc = mdb_txn_renew(reader);
    if (rc == 0)
        rc = punch_free_pages(reader, snapshot_oldest(environment),
                              &(struct data_file){fd, stat.ms_psize, info.me_last_pgno});
    mdb_txn_reset(reader);
    return lmdb_status(rc, "shrink the store", records->path, err);
}

/* A commit of nothing but its seal, to make the one before it no longer the newest. */
static enum subtx_status move_on(struct records *records, void *context, struct subtx_error *err)
{
    (void)context;
    (void)err;
    records->changed = true;
    return SUBTX_OK;
}

enum subtx_status database_shrink(struct database *database, struct subtx_error *err)
{
    /* A damaged free list could name pages that are in use. */
    TRY(database_check(database, err));
    TRY(database_write(database, move_on, NULL, err));
    return database_write(database, shrink, NULL, err);
}
