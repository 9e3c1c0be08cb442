/*
 * blob.h: contents, stored once under their BLAKE2b-256 and verified whenever they are read.
 *
 * A blob's record is its size, and then its bytes if they are few. Larger contents are a file in
 * blobs/. A blob lasts as long as some transaction refers to it.
 *
 * New contents first wait in memory or in the transaction's work folder, so that the slow part
 * happens outside the store's lock.
 */
#ifndef JOURNAL_STORE_BLOB_H
#define JOURNAL_STORE_BLOB_H

#include "journal/base/map.h"
#include "journal/store/store.h"
#include "journal/tree/observe.h"

enum {
    BLOB_INLINE_BYTES = 1 << 20,
};

/* Contents that wait for one transaction's next record. Set the first two fields, zero the rest. */
struct new_blobs {
    const struct store *store;
    uint64_t number;
    struct arena arena;
    struct map by_hash;
    struct list all;
    size_t bytes_in_memory;
    uint64_t bytes; /* files too */
};

/* Forgets them all; more may be added afterwards. */
void new_blobs_clear(struct new_blobs *blobs);
MUST_CHECK enum subtx_status new_blobs_add(struct new_blobs *blobs, struct bytes content,
                                           struct hash *hash, struct subtx_error *err);

/* A new blob whose bytes arrive through a sink. */
struct blob_writer {
    struct new_blobs *blobs;
    struct buffer memory;
    int fd;
    char file[24];
    uint64_t size;
};

#define BLOB_WRITER(set)         \
    {                            \
        .blobs = (set), .fd = -1 \
    }

void blob_writer_release(struct blob_writer *writer);
struct sink blob_writer_sink(struct blob_writer *writer);
/* `hash` is that of all that the sink took. */
MUST_CHECK enum subtx_status blob_writer_finish(struct blob_writer *writer, const struct hash *hash,
                                                struct subtx_error *err);

/* The key of the record which says that the transaction uses the blob. */
struct key blob_use_key(const struct hash *hash, uint64_t number);
/* Records that the transaction uses a blob, and stores it first if it is among the new ones. */
MUST_CHECK enum subtx_status blob_use(struct records *records, struct new_blobs *blobs,
                                      const struct hash *hash, struct subtx_error *err);
/* The same for another `user` than the one whose new blobs these are. */
MUST_CHECK enum subtx_status blob_use_as(struct records *records, struct new_blobs *blobs,
                                         uint64_t user, const struct hash *hash,
                                         struct subtx_error *err);
/* Whether it is among the new ones or in the store. An unset hash is. */
MUST_CHECK enum subtx_status blob_is_at_hand(struct records *records, const struct new_blobs *blobs,
                                             const struct hash *hash, bool *at_hand,
                                             struct subtx_error *err);

/*
 * Ends that use. If it was the last, the blob's record goes, and the hash of a large one is added
 * to `files` for blob_remove_files(). For both functions, an unset hash does nothing.
 */
MUST_CHECK enum subtx_status blob_release(struct records *records, uint64_t number,
                                          const struct hash *hash, struct arena *arena,
                                          struct list *files, struct subtx_error *err);
/* In a later write than the release, so that no record outlives its file. Keeps one in use. */
MUST_CHECK enum subtx_status blob_remove_files(const struct store *store, const struct list *files,
                                               struct subtx_error *err);

/*
 * Sends the contents to `sink`, which may be NULL to verify them only. After SUBTX_DAMAGED, what
 * the sink took must not be used. `path` names the destination in messages.
 */
MUST_CHECK enum subtx_status blob_stream(const struct store *store, const struct hash *hash,
                                         const struct sink *sink, const char *path,
                                         struct subtx_error *err);
/* Appends the contents. An unset hash is empty. */
MUST_CHECK enum subtx_status blob_read(const struct store *store, const struct hash *hash,
                                       const char *path, struct buffer *content,
                                       struct subtx_error *err);

/* Whether these contents are at hand among the new ones, whatever becomes of the store's copy. */
bool new_blobs_have(const struct new_blobs *blobs, const struct hash *hash);
/* Makes that so for contents in the store. An unset hash does nothing. */
MUST_CHECK enum subtx_status new_blobs_copy(struct new_blobs *blobs, const struct hash *hash,
                                            const char *path, struct subtx_error *err);
/* As blob_stream(), but spares reading and verifying stored contents that are still in memory. */
MUST_CHECK enum subtx_status new_blobs_stream(const struct new_blobs *blobs,
                                              const struct hash *hash, const struct sink *sink,
                                              const char *path, struct subtx_error *err);
/* As blob_read(), for contents that are among the new ones or in the store. */
MUST_CHECK enum subtx_status new_blobs_read(const struct new_blobs *blobs, const struct hash *hash,
                                            const char *path, struct buffer *content,
                                            struct subtx_error *err);
/* The same as a descriptor to read from, for contents of that `size`. */
MUST_CHECK enum subtx_status new_blobs_open(const struct new_blobs *blobs, const struct hash *hash,
                                            uint64_t size, const char *path, int *fd,
                                            struct subtx_error *err);

#endif
