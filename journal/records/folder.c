#include "journal/records/folder.h"

#include "journal/base/path.h"
#include "journal/os/os.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

int folder_make(int dir_fd, const char *name)
{
    int fd = os_open_directory(dir_fd, name);
    if (fd != -ENOENT)
        return fd;
    int rc = os_make_directory(dir_fd, name, S_IRWXU);
    return rc < 0 && rc != -EEXIST ? rc : os_open_directory(dir_fd, name);
}

int folder_make_with_parents(const char *path)
{
    int fd = os_open_path(path);
    if (fd != -ENOENT)
        return fd;
    struct bytes parent = path_parent(bytes_of(path));
    AUTO_FREE char *above = text_format("%.*s", parent.size > 0 ? (int)parent.size : 1, path);
    AUTO_CLOSE int parent_fd = above ? folder_make_with_parents(above) : -ENOMEM;
    return parent_fd < 0 ? parent_fd : folder_make(parent_fd, path_name(path));
}

enum subtx_status folder_open(struct store *store, int fd, const struct database_options *options,
                              struct subtx_error *err)
{
    store->fd = fd;
    store->path = text_format("%s", options->path);
    if (!store->path)
        return error_memory(err);
    if (!options->create && fd == -ENOENT)
        return error_set(err, SUBTX_NOT_FOUND, "no_store", "there is no %s", store->path);
    if (fd < 0)
        return error_io(err, fd, "open", store->path);
    TRY(database_open(fd, options, &store->database, err));
    store->owners_fd = store_open_owners(store);
    return store->owners_fd < 0 ? error_io(err, store->owners_fd, "open the store", store->path)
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
    const char *name = store->owners_name ? store->owners_name : "owners";
    int fd = os_open(store->fd, name, O_RDWR, 0);
    return fd == -ENOENT ? os_open(store->fd, name, O_RDWR | O_CREAT, 0600) : fd;
}

int store_own(const struct store *store, uint64_t number)
{
    AUTO_CLOSE int fd = store_open_owners(store);
    int rc = fd < 0 ? fd : os_try_lock_byte(fd, number);
    return rc < 0 ? rc : take_fd(&fd);
}

enum subtx_status store_is_owned(const struct store *store, struct records *records, struct key key,
                                 uint64_t number, bool *lives, struct subtx_error *err)
{
    int rc = os_probe_byte(store->owners_fd, number);
    if (rc < 0)
        return error_io(err, rc, "probe a lock in", store->path);
    *lives = rc == 1;
    return *lives ? SUBTX_OK : records_changed_since(records, &key, lives, err);
}

struct number_name number_name(uint64_t number)
{
    struct number_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}
