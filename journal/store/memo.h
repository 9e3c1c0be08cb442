/*
 * memo.h: the records of whoever records work (interface/recorded.h), by name.
 *
 * A memo uses the contents of its versions as a transaction does, under a number made of its name.
 */
#ifndef JOURNAL_STORE_MEMO_H
#define JOURNAL_STORE_MEMO_H

#include "journal/interface/recorded.h"
#include "journal/store/blob.h"

/* Those numbers start here, far past any transaction's. */
#define MEMO_USERS (UINT64_C(1) << 63)

uint64_t memo_user(const char *name);

/* Both add a struct memo for each whose name starts with `prefix`. */
MUST_CHECK enum subtx_status memos_get(struct records *records, const char *prefix,
                                       struct arena *arena, struct list *memos,
                                       struct subtx_error *err);
MUST_CHECK enum subtx_status memos_read(const struct store *store, const char *prefix,
                                        struct arena *arena, struct list *memos,
                                        struct subtx_error *err);

/*
 * Puts each of `memos`, whose names differ, or drops it if it has no text. Contents may pass from
 * one to another. `files` is as for blob_release().
 */
MUST_CHECK enum subtx_status memos_write(struct records *records, struct new_blobs *blobs,
                                         const struct list *memos, struct arena *arena,
                                         struct list *files, struct subtx_error *err);

#endif
