#include "journal/store/blob.h"

#include "journal/base/codec.h"
#include "journal/store/schema.h"

#include <errno.h>

struct new_blob {
    uint64_t size;
    struct bytes record;
    const char *file; /* in the work folder, until it has moved to blobs/ */
};

static struct bytes hash_bytes(const struct hash *hash)
{
    return (struct bytes){(const char *)hash->bytes, HASH_BYTES};
}

static struct bytes inline_content(const struct new_blob *blob)
{
    return (struct bytes){blob->record.data + blob->record.size - blob->size, blob->size};
}

static struct key blob_key(const struct hash *hash)
{
    struct key key = key_of(TABLE_BLOBS);
    key_add(&key, hash_bytes(hash));
    return key;
}

struct key blob_use_key(const struct hash *hash, uint64_t number)
{
    struct key key = blob_key(hash);
    key_add_number(&key, number);
    return key;
}

/* Whatever stays behind goes with the work folder. */
static void discard_file(const struct new_blobs *blobs, const char *file)
{
    AUTO_CLOSE int work_fd = store_open_work(blobs->store, blobs->number);
    int rc = work_fd < 0 ? work_fd : os_unlink(work_fd, file);
    (void)rc;
}

void new_blobs_clear(struct new_blobs *blobs)
{
    for (size_t i = 0; i < blobs->all.count; i++) {
        const struct new_blob *blob = blobs->all.items[i];
        if (blob->file)
            discard_file(blobs, blob->file);
    }
    arena_release(&blobs->arena);
    *blobs = (struct new_blobs){.store = blobs->store, .number = blobs->number};
}

void blob_writer_release(struct blob_writer *writer)
{
    if (writer->file[0])
        discard_file(writer->blobs, writer->file);
    cleanup_close(&writer->fd);
    buffer_release(&writer->memory);
}

static int spill(struct blob_writer *writer)
{
    AUTO_CLOSE int work_fd = store_open_work(writer->blobs->store, writer->blobs->number);
    if (work_fd < 0)
        return work_fd;
    random_hex(writer->file, sizeof writer->file);
    writer->fd = os_open(work_fd, writer->file, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = writer->fd < 0 ? writer->fd : os_write_all(writer->fd, buffer_bytes(&writer->memory));
    buffer_release(&writer->memory);
    return rc;
}

static int take_chunk(void *context, struct bytes chunk)
{
    struct blob_writer *writer = context;
    writer->size += chunk.size;
    if (writer->size <= BLOB_INLINE_BYTES) {
        buffer_append(&writer->memory, chunk.data, chunk.size);
        return writer->memory.failed ? -ENOMEM : 0;
    }
    int rc = writer->fd < 0 ? spill(writer) : 0;
    return rc < 0 ? rc : os_write_all(writer->fd, chunk);
}

struct sink blob_writer_sink(struct blob_writer *writer)
{
    return (struct sink){take_chunk, writer};
}

enum subtx_status blob_writer_finish(struct blob_writer *writer, const struct hash *hash,
                                     struct subtx_error *err)
{
    struct new_blobs *blobs = writer->blobs;
    if (new_blobs_have(blobs, hash))
        return SUBTX_OK;
    /* Otherwise a power cut could leave a record whose file is empty. */
    int rc = writer->fd >= 0 ? os_sync(writer->fd) : 0;
    if (rc < 0)
        return error_sync(err, rc, blobs->store->path);

    AUTO(buffer_release) struct buffer record = {0};
    encode_number(&record, writer->size);
    buffer_append(&record, writer->memory.data, writer->memory.size);
    struct new_blob *blob = arena_alloc(&blobs->arena, sizeof *blob);
    const char *copy = arena_bytes(&blobs->arena, buffer_bytes(&record));
    const char *file = writer->fd >= 0 ? arena_text(&blobs->arena, writer->file) : NULL;
    if (record.failed || !blob || blobs->arena.failed ||
        !list_add(&blobs->all, &blobs->arena, blob) ||
        !map_put(&blobs->by_hash, &blobs->arena, hash_bytes(hash), blob))
        return error_memory(err);
    *blob = (struct new_blob){writer->size, {copy, record.size}, file};
    blobs->bytes_in_memory += record.size;
    blobs->bytes += writer->size;
    writer->file[0] = '\0';
    return SUBTX_OK;
}

enum subtx_status new_blobs_add(struct new_blobs *blobs, struct bytes content, struct hash *hash,
                                struct subtx_error *err)
{
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(blobs);
    int rc = take_chunk(&writer, content);
    if (rc < 0)
        return error_io(err, rc, "write to the store", blobs->store->path);
    *hash = hash_of(content);
    return blob_writer_finish(&writer, hash, err);
}

/* Under the store's lock, so that pruning cannot take the file for an unused one. */
static int place_file(const struct new_blobs *blobs, struct new_blob *blob, const struct hash *hash)
{
    AUTO_CLOSE int blobs_fd = folder_make(blobs->store->fd, "blobs");
    if (blobs_fd < 0)
        return blobs_fd;
    struct os_info info;
    if (!blob->file)
        return os_stat(blobs_fd, hash_format(hash).text, &info);

    /* Over any file that is there already, which could be damaged. */
    AUTO_CLOSE int work_fd = store_open_work(blobs->store, blobs->number);
    int rc = work_fd < 0 ? work_fd
                         : os_rename(work_fd, blob->file, blobs_fd, hash_format(hash).text,
                                     OS_RENAME_REPLACE);
    if (rc < 0)
        return rc;
    blob->file = NULL;
    /* Otherwise a power cut could leave a record without its file, or without blobs/. */
    rc = os_sync(blobs_fd);
    return rc < 0 ? rc : os_sync(blobs->store->fd);
}

static enum subtx_status store_new_blob(struct records *records, const struct new_blobs *blobs,
                                        struct new_blob *blob, const struct hash *hash,
                                        struct subtx_error *err)
{
    int rc = blob->size > BLOB_INLINE_BYTES ? place_file(blobs, blob, hash) : 0;
    if (rc < 0)
        return error_io(err, rc, "write to the store", blobs->store->path);

    /* A damaged copy is replaced: this may be the last time that the real bytes are at hand. */
    struct key key = blob_key(hash);
    struct bytes present = {0};
    enum subtx_status status = records_get(records, &key, &present, err);
    if (status == SUBTX_OK && bytes_equal(present, blob->record))
        return SUBTX_OK;
    if (status == SUBTX_OK && !present.data)
        TRY(counter_add(records, COUNTER_BYTES, (int64_t)blob->size, NULL, err));
    return records_put(records, &key, blob->record, err);
}

enum subtx_status blob_use(struct records *records, struct new_blobs *blobs,
                           const struct hash *hash, struct subtx_error *err)
{
    return blob_use_as(records, blobs, blobs->number, hash, err);
}

enum subtx_status blob_is_at_hand(struct records *records, const struct new_blobs *blobs,
                                  const struct hash *hash, bool *at_hand, struct subtx_error *err)
{
    struct scan stored = {.prefix = blob_key(hash), .keys_only = true};
    *at_hand =
        !hash_is_set(hash) || new_blobs_have(blobs, hash) || records_next(records, &stored, err);
    return stored.status;
}

enum subtx_status blob_use_as(struct records *records, struct new_blobs *blobs, uint64_t user,
                              const struct hash *hash, struct subtx_error *err)
{
    if (!hash_is_set(hash))
        return SUBTX_OK;
    struct new_blob *blob = map_get(&blobs->by_hash, hash_bytes(hash));
    if (blob)
        TRY(store_new_blob(records, blobs, blob, hash, err));
    struct key key = blob_use_key(hash, user);
    struct bytes used;
    TRY(records_get(records, &key, &used, err));
    return used.data ? SUBTX_OK : records_put(records, &key, bytes_of(""), err);
}

enum subtx_status blob_release(struct records *records, uint64_t number, const struct hash *hash,
                               struct arena *arena, struct list *files, struct subtx_error *err)
{
    if (!hash_is_set(hash))
        return SUBTX_OK;
    struct key use = blob_use_key(hash, number);
    TRY(records_delete(records, &use, err));

    /* Uses sort after the blob itself. */
    struct scan last = {.prefix = blob_key(hash), .backwards = true, .keys_only = true};
    if (!records_next(records, &last, err) || last.key.size > last.prefix.size)
        return last.status;

    /* A damaged blob that nobody uses can go too; only its size is unknown. */
    struct decoder decoder = {0};
    bool sound = records_get(records, &last.key, &decoder.rest, err) == SUBTX_OK;
    uint64_t size = sound ? decode_at_most(&decoder, INT64_MAX) : 0;
    if (size > BLOB_INLINE_BYTES && !list_add(files, arena, arena_bytes(arena, hash_bytes(hash))))
        return error_memory(err);
    TRY(records_delete(records, &last.key, err));
    return counter_add(records, COUNTER_BYTES, -(int64_t)size, NULL, err);
}

static enum subtx_status remove_file(struct records *records, const struct store *store,
                                     const struct hash *hash, struct subtx_error *err)
{
    struct scan any = {.prefix = blob_key(hash), .keys_only = true};
    if (records_next(records, &any, err) || any.status != SUBTX_OK)
        return any.status;
    AUTO_CLOSE int blobs_fd = os_open_directory(store->fd, "blobs");
    int rc = blobs_fd < 0 ? blobs_fd : os_unlink(blobs_fd, hash_format(hash).text);
    return rc < 0 && rc != -ENOENT ? error_io(err, rc, "remove a file in", store->path) : SUBTX_OK;
}

struct removal {
    const struct store *store;
    const struct list *files;
};

static enum subtx_status remove_files(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct removal *removal = context;
    for (size_t i = 0; i < removal->files->count; i++)
        TRY(remove_file(records, removal->store, removal->files->items[i], err));
    return SUBTX_OK;
}

enum subtx_status blob_remove_files(const struct store *store, const struct list *files,
                                    struct subtx_error *err)
{
    struct removal removal = {store, files};
    return files->count > 0 ? database_write(store->database, remove_files, &removal, err)
                            : SUBTX_OK;
}

struct fetch {
    const struct hash *hash;
    struct buffer record;
};

static enum subtx_status fetch_record(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct fetch *fetch = context;
    struct key key = blob_key(fetch->hash);
    struct bytes record;
    TRY(records_get(records, &key, &record, err));
    buffer_append(&fetch->record, record.data, record.size);
    return fetch->record.failed ? error_memory(err) : SUBTX_OK;
}

static int stream_file(const struct store *store, const struct hash *hash, const struct sink *sink,
                       struct hash *found)
{
    AUTO_CLOSE int blobs_fd = os_open_directory(store->fd, "blobs");
    AUTO_CLOSE int fd = blobs_fd < 0
                            ? blobs_fd
                            : os_open(blobs_fd, hash_format(hash).text, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return os_is_missing(fd) ? 0 : fd;
    struct state state = {0};
    int rc = observe_content(fd, sink, &state);
    *found = state.content;
    return rc;
}

enum subtx_status blob_stream(const struct store *store, const struct hash *hash,
                              const struct sink *sink, const char *path, struct subtx_error *err)
{
    struct fetch fetch = {.hash = hash};
    enum subtx_status status = database_read(store->database, fetch_record, &fetch, err);
    AUTO(buffer_release) struct buffer record = fetch.record;
    if (status != SUBTX_OK && status != SUBTX_DAMAGED)
        return status;

    struct decoder decoder = {.rest = buffer_bytes(&record)};
    struct hash found = {{0}};
    int rc = 0;
    if (decode_number(&decoder) > BLOB_INLINE_BYTES) {
        rc = stream_file(store, hash, sink, &found);
    } else if (!decoder.failed) {
        found = hash_of(decoder.rest);
        rc = sink ? sink->take(sink->context, decoder.rest) : 0;
    }
    if (rc < 0)
        return error_io(err, rc, "write", path);
    if (!hash_equal(&found, hash))
        return error_condition(err, SUBTX_DAMAGED, "damaged_store", path, CONDITION_STORE_DAMAGED,
                               NULL,
                               "the stored copy of %s is missing or damaged, so it was not used; "
                               "it is in the store %s",
                               path, store->path);
    return SUBTX_OK;
}

enum subtx_status blob_read(const struct store *store, const struct hash *hash, const char *path,
                            struct buffer *content, struct subtx_error *err)
{
    struct sink sink = sink_to_buffer(content);
    return hash_is_set(hash) ? blob_stream(store, hash, &sink, path, err) : SUBTX_OK;
}

bool new_blobs_have(const struct new_blobs *blobs, const struct hash *hash)
{
    /* A file that has moved to blobs/ goes with its last use there. */
    const struct new_blob *blob = map_get(&blobs->by_hash, hash_bytes(hash));
    return blob && (blob->file || blob->size <= BLOB_INLINE_BYTES);
}

enum subtx_status new_blobs_copy(struct new_blobs *blobs, const struct hash *hash, const char *path,
                                 struct subtx_error *err)
{
    if (!hash_is_set(hash) || new_blobs_have(blobs, hash))
        return SUBTX_OK;
    AUTO(blob_writer_release) struct blob_writer writer = BLOB_WRITER(blobs);
    struct sink sink = blob_writer_sink(&writer);
    TRY(blob_stream(blobs->store, hash, &sink, path, err));
    return blob_writer_finish(&writer, hash, err);
}

static enum subtx_status open_large(const struct new_blobs *blobs, const struct hash *hash,
                                    const char *path, int *fd, struct subtx_error *err)
{
    const struct new_blob *blob = map_get(&blobs->by_hash, hash_bytes(hash));
    if (!blob)
        TRY(blob_stream(blobs->store, hash, NULL, path, err));
    bool waits = blob && blob->file;
    AUTO_CLOSE int folder_fd = waits ? store_open_work(blobs->store, blobs->number)
                                     : os_open_directory(blobs->store->fd, "blobs");
    int rc = folder_fd < 0
                 ? folder_fd
                 : os_open(folder_fd, waits ? blob->file : hash_format(hash).text, O_RDONLY, 0);
    if (rc < 0)
        return error_io(err, rc, "read the stored copy of", path);
    *fd = rc;
    return SUBTX_OK;
}

enum subtx_status new_blobs_stream(const struct new_blobs *blobs, const struct hash *hash,
                                   const struct sink *sink, const char *path,
                                   struct subtx_error *err)
{
    const struct new_blob *blob = map_get(&blobs->by_hash, hash_bytes(hash));
    if (!blob || blob->size > BLOB_INLINE_BYTES)
        return blob_stream(blobs->store, hash, sink, path, err);
    int rc = sink->take(sink->context, inline_content(blob));
    return rc < 0 ? error_io(err, rc, "write", path) : SUBTX_OK;
}

enum subtx_status new_blobs_read(const struct new_blobs *blobs, const struct hash *hash,
                                 const char *path, struct buffer *content, struct subtx_error *err)
{
    const struct new_blob *blob = map_get(&blobs->by_hash, hash_bytes(hash));
    if (!blob)
        return blob_read(blobs->store, hash, path, content, err);
    if (blob->size <= BLOB_INLINE_BYTES) {
        buffer_append(content, inline_content(blob).data, blob->size);
        return content->failed ? error_memory(err) : SUBTX_OK;
    }
    AUTO_CLOSE int fd = -1;
    TRY(open_large(blobs, hash, path, &fd, err));
    int rc = os_read_all(fd, blob->size, content);
    return rc < 0 ? error_io(err, rc, "read the stored copy of", path) : SUBTX_OK;
}

enum subtx_status new_blobs_open(const struct new_blobs *blobs, const struct hash *hash,
                                 uint64_t size, const char *path, int *fd, struct subtx_error *err)
{
    if (size > BLOB_INLINE_BYTES)
        return open_large(blobs, hash, path, fd, err);
    AUTO(buffer_release) struct buffer content = {0};
    TRY(new_blobs_read(blobs, hash, path, &content, err));
    int rc = os_open_bytes(buffer_bytes(&content));
    if (rc < 0)
        return error_io(err, rc, "read", path);
    *fd = rc;
    return SUBTX_OK;
}
