#include "journal/store/migrate.h"

#include "journal/base/codec.h"
#include "journal/store/path_index.h"

#include <errno.h>

enum {
    FORMAT_1_TABLE_PROJECT = 'P', /* the project's path */
};

/* Changes of records, from format 1 to format 2 */

/* The store's tag (locate.h) has taken its place. */
static enum subtx_status drop_project_path(struct records *records, struct subtx_error *err)
{
    struct key key = key_of(FORMAT_1_TABLE_PROJECT);
    return records_delete(records, &key, err);
}

/* Damage to one old report is for the audit to tell, and must not keep the whole store shut. */
static enum subtx_status index_paths(struct records *records, struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_ENDED), .keys_only = true};
    while (records_next(records, &scan, err)) {
        struct decoder place = {0};
        enum subtx_status status = records_get(records, &scan.key, &place.rest, err);
        if (status == SUBTX_OK)
            status =
                path_index_add(records, decode_number(&place), key_last_number(&scan.key), err);
        if (status != SUBTX_OK && status != SUBTX_DAMAGED)
            return status;
    }
    return scan.status;
}

/* In order. If the map has to grow, all run again on the records as they were. */
static enum subtx_status (*const changes[])(struct records *records, struct subtx_error *err) = {
    drop_project_path,
    index_paths,
};

/* The migration */

static struct key format_key(void)
{
    return key_named(0, "format");
}

static enum subtx_status read_format(struct records *records, void *format, struct subtx_error *err)
{
    struct key key = format_key();
    return records_get_number(records, &key, format, err);
}

static enum subtx_status check_idle(struct records *records, const struct store *store,
                                    struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_ACTIVE), .keys_only = true};
    while (records_next(records, &scan, err)) {
        bool lives = false;
        TRY(store_owner_lives(store, records, key_last_number(&scan.key), &lives, err));
        if (lives)
            return error_set(err, SUBTX_CLAIMED, "older_subtx_running",
                             "an older release of subtx is at work in this project, so the store "
                             "%s cannot be upgraded yet; let that work end, or stop its process",
                             store->path);
    }
    return scan.status;
}

static enum subtx_status migrate(struct records *records, void *store, struct subtx_error *err)
{
    uint64_t format = 0;
    TRY(read_format(records, &format, err));
    if (format == SCHEMA_FORMAT) /* another process was quicker */
        return SUBTX_OK;
    TRY(check_idle(records, store, err));
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        TRY(changes[i](records, err));
    struct key key = format_key();
    return records_put_number(records, &key, SCHEMA_FORMAT, err);
}

enum subtx_status store_open_current(struct store *store, const char *path, enum store_mode mode,
                                     struct subtx_error *err)
{
    TRY(store_open(store, path, mode, err));
    uint64_t format = 0;
    TRY(database_read(store->database, read_format, &format, err));
    if (format == SCHEMA_FORMAT)
        return SUBTX_OK;
    enum subtx_status status = database_write(store->database, migrate, store, err);
    /* A crash may be waiting for its recovery, which is what the reserve is for. */
    if (status == SUBTX_IO && (err->system_error == ENOSPC || err->system_error == EDQUOT) &&
        store_free_reserve(store))
        status = database_write(store->database, migrate, store, err);
    return status;
}

/* Whose store it is */

struct reading {
    struct arena *arena;
    struct origin origin;
};

static enum subtx_status read_origin(struct records *records, void *context,
                                     struct subtx_error *err)
{
    struct reading *reading = context;
    struct scan last = {.prefix = key_of(TABLE_HEADERS), .backwards = true, .keys_only = true};
    records_next(records, &last, err);
    TRY(last.status);
    struct header header;
    TRY(header_get(records, key_last_number(&last.key), reading->arena, &header, err));

    struct key key = key_of(FORMAT_1_TABLE_PROJECT);
    struct bytes root;
    TRY(records_get(records, &key, &root, err));
    reading->origin =
        (struct origin){root.data ? arena_bytes(reading->arena, root) : "", header.root};
    return reading->origin.root ? SUBTX_OK : error_memory(err);
}

enum subtx_status store_read_origin(int fd, const char *path, struct arena *arena,
                                    struct origin *origin, struct subtx_error *err)
{
    AUTO(database_close_pointer) struct database *database = NULL;
    struct database_options options = {.path = path, .format = SCHEMA_FORMAT};
    TRY(database_open(fd, &options, &database, err));
    /* It may be another project's, whose garbled page must not bring this process down. */
    TRY(database_check(database, err));
    struct reading reading = {.arena = arena};
    TRY(database_read(database, read_origin, &reading, err));
    *origin = reading.origin;
    return SUBTX_OK;
}
