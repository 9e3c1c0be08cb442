/*
 * pages.h: checking the structure of LMDB's file before LMDB relies on it.
 *
 * LMDB trusts every size, offset and page number that it reads. One wrong bit can make it write
 * past a buffer, or hand out a page that is in use, long before a record fails its checksum. These
 * functions read the file with plain calls and trust none of it, so no damage can crash them.
 * They know the file format of LMDB 0.9.
 *
 * This is written by hand because LMDB has no check of its own. With the library alone,
 * test_pages.c crashes on a flipped bit, and test_damage.py fails on a file that is cut short and
 * on a flipped bit in a meta page. The former's full sweep also fails without any one of the checks
 * of the nodes, of the order of the keys, and of the free list.
 */
#ifndef JOURNAL_RECORDS_PAGES_H
#define JOURNAL_RECORDS_PAGES_H

#include "journal/base/error.h"

#include <stdint.h>

#define database_damaged(path, what, err)                                                     \
    error_condition(err, SUBTX_DAMAGED, "damaged_store", NULL, CONDITION_STORE_DAMAGED, NULL, \
                    "the store %s is damaged (%s)", path, what)

enum pages_extent {
    PAGES_SOME, /* the free pages and the first 128 of records, so that history adds no cost */
    PAGES_ALL,
};

/*
 * What LMDB needs merely to open the file. One of another format is SUBTX_UNSUPPORTED
 * ("other_lmdb"). `path` names the store in messages.
 */
MUST_CHECK enum subtx_status pages_check_start(int fd, const char *path, struct subtx_error *err);

/*
 * The trees of the commit numbered `commit`: every page is well formed, at its right depth, and
 * used or free only once; only free ones lie past the end of the file; the keys are in order.
 * The caller is reading that commit. Two later ones overwrite its meta page, and if they do so
 * before this has read it, that looks like damage.
 */
MUST_CHECK enum subtx_status pages_check(int fd, const char *path, uint64_t commit,
                                         enum pages_extent extent, struct subtx_error *err);

/*
 * LMDB's file never gets shorter, so this makes holes of the pages that commits before `oldest`
 * freed, where the file system has holes. The caller has checked `commit`, and keeps writers out.
 */
MUST_CHECK enum subtx_status pages_punch_free(int fd, const char *path, uint64_t commit,
                                              uint64_t oldest, struct subtx_error *err);

#endif
