/*
 * path_index.h: which ended transactions touched a path.
 *
 * A transaction has one record, without a value, for each path in its report and each folder above
 * one. The key is `F folder path mark order`. `folder` and `path` are 8-byte hashes of the composed
 * names: so any path fits a key, and the records of one folder's files share pages.
 */
#ifndef JOURNAL_STORE_PATH_INDEX_H
#define JOURNAL_STORE_PATH_INDEX_H

#include "journal/store/schema.h"

/* These values are stored. */
enum path_mark {
    PATH_CHANGED = 0, /* it was written or deleted, or something under it was touched */
    PATH_MOVED = 1,   /* it is the source or the destination of a move */
};

/* The start of that path's keys, each of which ends with a place in the order of ending. */
struct key path_index_prefix(struct bytes composed, enum path_mark mark);

/* Each goes by the report that is stored for the transaction that ended in that place. */
MUST_CHECK enum subtx_status path_index_add(struct records *records, uint64_t number,
                                            uint64_t order, struct subtx_error *err);
MUST_CHECK enum subtx_status path_index_remove(struct records *records, uint64_t number,
                                               uint64_t order, struct subtx_error *err);
/* SUBTX_DAMAGED if one of its records is missing. */
MUST_CHECK enum subtx_status path_index_check(struct records *records, uint64_t number,
                                              uint64_t order, struct subtx_error *err);

#endif
