#include "journal/store/store.h"

#include "journal/base/path.h"
#include "journal/os/os.h"
#include "journal/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    RESERVE_BYTES = 16 << 20,
    RESERVE_SHARE = 8, /* on a small disk, at most this fraction of what is free */
};

static int open_made(int dir_fd, const char *name)
{
    int fd = os_open_directory(dir_fd, name);
    if (fd != -ENOENT)
        return fd;
    int rc = os_make_directory(dir_fd, name, S_IRWXU);
    return rc < 0 && rc != -EEXIST ? rc : os_open_directory(dir_fd, name);
}

int store_make_folder(const char *path)
{
    int fd = os_open_path(path);
    if (fd != -ENOENT)
        return fd;
    struct bytes parent = path_parent(bytes_of(path));
    AUTO_FREE char *above = text_format("%.*s", parent.size > 0 ? (int)parent.size : 1, path);
    AUTO_CLOSE int parent_fd = above ? store_make_folder(above) : -ENOMEM;
    return parent_fd < 0 ? parent_fd : open_made(parent_fd, path_name(path));
}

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
    store->path = text_format("%s", path);
    if (!store->path)
        return error_memory(err);
    store->fd = mode == STORE_CREATE ? store_make_folder(path) : os_open_path(path);
    if (store->fd == -ENOENT && mode == STORE_EXISTING)
        return error_set(err, SUBTX_NOT_FOUND, "no_store",
                         "this project has no transactions yet (its store would be %s)", path);
    if (store->fd < 0)
        return error_io(err, store->fd, "open the store (SUBTX_HOME moves it)", path);

    struct database_options options = {.path = path,
                                       .format = SCHEMA_FORMAT,
                                       .describe_tag = describe_writer,
                                       .create = mode == STORE_CREATE};
    TRY(database_open(store->fd, &options, &store->database, err));
    store->owners_fd = store_open_owners(store);
    return store->owners_fd < 0 ? error_io(err, store->owners_fd, "open the store", path)
                                : SUBTX_OK;
}

void store_close(struct store *store)
{
    database_close(store->database);
    cleanup_close(&store->owners_fd);
    cleanup_close(&store->fd);
    free(store->path);
    *store = (struct store)STORE_CLOSED;
}

int store_open_owners(const struct store *store)
{
    int fd = os_open(store->fd, "owners", O_RDWR, 0);
    return fd == -ENOENT ? os_open(store->fd, "owners", O_RDWR | O_CREAT, 0600) : fd;
}

enum subtx_status store_owner_lives(const struct store *store, struct records *records,
                                    uint64_t number, bool *lives, struct subtx_error *err)
{
    struct key header = key_numbered(TABLE_HEADERS, number);
    return records_owner_lives(records, &header, store->owners_fd, number, lives, err);
}

int store_open_folder(const struct store *store, const char *name)
{
    return open_made(store->fd, name);
}

struct work_name {
    char text[24];
};

static struct work_name work_name(uint64_t number)
{
    struct work_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}

int store_open_work(const struct store *store, uint64_t number)
{
    AUTO_CLOSE int work_fd = store_open_folder(store, "work");
    return work_fd < 0 ? work_fd : open_made(work_fd, work_name(number).text);
}

void store_remove_work(const struct store *store, uint64_t number)
{
    AUTO_CLOSE int work_fd = os_open_directory(store->fd, "work");
    int rc = work_fd < 0 ? work_fd : os_remove_tree(work_fd, work_name(number).text);
    (void)rc;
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
        if (number > 0 && os_probe_byte(store->owners_fd, number) == 0)
            store_remove_work(store, number);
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
