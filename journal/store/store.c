#include "journal/store/store.h"

#include "journal/interface/transaction.h"
#include "journal/os/os.h"
#include "journal/store/schema.h"
#include "journal/store/trail.h"

#include <errno.h>
#include <inttypes.h>

enum {
    RESERVE_BYTES = 16 << 20,
    RESERVE_SHARE = 8, /* on a small disk, at most this fraction of what is free */
};

/* A writer's tag is the number of its transaction. */
static void describe_writer(struct records *records, uint64_t number, struct buffer *text)
{
    AUTO(arena_release) struct arena arena = {0};
    struct header header;
    struct subtx_error ignored;
    if (header_get(records, number, &arena, &header, &ignored) == SUBTX_OK)
        buffer_printf(text, "transaction %s", header.id);
}

enum subtx_status store_open(struct store *store, const char *path, enum store_mode mode,
                             struct subtx_error *err)
{
    int fd = mode == STORE_CREATE ? folder_make_with_parents(path) : os_open_path(path);
    if (fd == -ENOENT && mode == STORE_EXISTING)
        return error_set(err, SUBTX_NOT_FOUND, "no_store",
                         "this project has no transactions yet (its store would be %s)", path);
    if (fd < 0)
        return error_io(err, fd, "open the store (SUBTX_HOME moves it)", path);
    struct database_options options = {path, SCHEMA_FORMAT, mode == STORE_CREATE, describe_writer};
    return folder_open(store, fd, &options, err);
}

enum subtx_status store_owner_lives(const struct store *store, struct records *records,
                                    uint64_t number, bool *lives, struct subtx_error *err)
{
    return store_is_owned(store, records, key_numbered(TABLE_HEADERS, number), number, lives, err);
}

int store_open_work(const struct store *store, uint64_t number)
{
    AUTO_CLOSE int work_fd = folder_make(store->fd, "work");
    return work_fd < 0 ? work_fd : folder_make(work_fd, number_name(number).text);
}

void store_remove_work(const struct store *store, uint64_t number)
{
    AUTO_CLOSE int work_fd = os_open_directory(store->fd, "work");
    int rc = work_fd < 0 ? work_fd : os_remove_tree(work_fd, number_name(number).text);
    (void)rc;
}

static enum subtx_status find_active(struct records *records, void *number, struct subtx_error *err)
{
    struct key key = key_numbered(TABLE_ACTIVE, *(const uint64_t *)number);
    struct bytes active;
    TRY(records_get(records, &key, &active, err));
    return active.data ? SUBTX_OK : SUBTX_NOT_FOUND;
}

bool store_work_is_uncollected(const struct store *store, uint64_t number)
{
    char path[64];
    snprintf(path, sizeof path, "work/%" PRIu64 "/" WORK_UNCOLLECTED, number);
    struct subtx_error ignored;
    return os_stat(store->fd, path, &(struct os_info){0}) == 0 &&
           database_read(store->database, find_active, &number, &ignored) != SUBTX_NOT_FOUND;
}

static void sweep_recording(const struct store *store)
{
    AUTO(lock_release) struct lock lock = {0};
    if (lock_try(&lock, store->fd, LOCK_RECORDING))
        store_remove_work(store, WORK_OF_RECORDING);
}

void store_sweep_work(const struct store *store)
{
    AUTO_CLOSE int work_fd = os_open_directory(store->fd, "work");
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    if (work_fd < 0 || os_list(work_fd, &arena, &entries) < 0)
        return;
    for (size_t i = 0; i < entries.count; i++) {
        uint64_t number = strtoull(((const struct os_entry *)entries.items[i])->name, NULL, 10);
        if (number == WORK_OF_RECORDING)
            sweep_recording(store);
        if (number == 0 || number == WORK_OF_RECORDING ||
            os_probe_byte(store->owners_fd, number) != 0)
            continue;
        if (!store_work_is_uncollected(store, number))
            store_remove_work(store, number);
        struct subtx_error ignored;
        if (database_read(store->database, find_active, &number, &ignored) == SUBTX_NOT_FOUND)
            trail_remove_file(store, number);
    }
}

bool store_fill_reserve(const struct store *store)
{
    struct os_info info;
    struct os_volume volume;
    uint64_t held = os_stat(store->fd, "reserve", &info) == 0 ? info.size : 0;
    if (held >= RESERVE_BYTES || os_volume(store->fd, &volume) < 0)
        return false;
    uint64_t size = (volume.free_bytes + held) / RESERVE_SHARE;
    if (size > RESERVE_BYTES)
        size = RESERVE_BYTES;
    AUTO_CLOSE int fd = size > held ? os_open(store->fd, "reserve", O_WRONLY | O_CREAT, 0600) : -1;
    return fd >= 0 && os_allocate(fd, size) == 0;
}

bool store_free_reserve(const struct store *store)
{
    return os_unlink(store->fd, "reserve") == 0;
}
