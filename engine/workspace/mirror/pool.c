#include "engine/workspace/mirror/pool.h"

#include "engine/workspace/common/layer.h"
#include "engine/workspace/common/manifest.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#define POOL "mirrors"
#define TREE "tree"
#define HOLDER "holder"

enum {
    PASSING_MS = 5000,
};

struct number_text {
    char text[24];
};

static struct number_text text_of(uint64_t number)
{
    struct number_text made;
    snprintf(made.text, sizeof made.text, "%" PRIu64, number);
    return made;
}

static int open_or_make(int parent_fd, const char *name)
{
    int rc = os_make_directory(parent_fd, name, 0700);
    return rc < 0 && rc != -EEXIST ? rc : os_open_directory(parent_fd, name);
}

/* Takes over `fd`. */
static int lock(int fd)
{
    AUTO_CLOSE int held = fd;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    return take_fd(&held);
}

/* 0 if there is none. */
static uint64_t holder_of(int fd)
{
    AUTO(buffer_release) struct buffer text = {0};
    int rc = os_read_link(fd, HOLDER, &text);
    return rc == -ENOENT ? 0 : rc < 0 ? UINT64_MAX : strtoull(buffer_text(&text), NULL, 10);
}

static bool awaits_recovery(const struct subtx_journal *journal, int fd)
{
    uint64_t holder = holder_of(fd);
    AUTO_CLOSE int work_fd = holder ? journal_open_uncollected(journal, holder) : -ENOENT;
    return work_fd != -ENOENT;
}

/* The holder goes last. A manifest without its tree is harmless. */
static int empty(int fd)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    int rc = os_remove_tree(fd, TREE);
    if (rc == 0)
        rc = os_list(fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        rc = os_remove_tree(fd, ((const struct os_entry *)entries.items[i])->name);
    return rc;
}

/* Takes over `fd`. */
static int fill(struct pool_place *place, uint64_t number, int fd)
{
    AUTO_CLOSE int held = fd;
    int parent_fd = open_or_make(fd, TREE);
    if (parent_fd < 0)
        return parent_fd;
    *place = (struct pool_place){number, take_fd(&held), parent_fd};
    return 0;
}

/* -EBUSY, or -ENOENT if it has just been pruned, means that another is to be tried. */
static int take(const struct subtx_transaction *transaction, int pool_fd, uint64_t number,
                struct pool_place *place)
{
    AUTO_CLOSE int fd = lock(open_or_make(pool_fd, text_of(number).text));
    if (fd < 0)
        return fd;
    if (holder_of(fd) && (awaits_recovery(transaction_journal(transaction), fd) || empty(fd) < 0))
        return -EBUSY;
    int rc = os_make_link(fd, HOLDER, text_of(transaction_number(transaction)).text);
    return rc < 0 ? rc : fill(place, number, take_fd(&fd));
}

int pool_take(const struct subtx_transaction *transaction, struct pool_place *place)
{
    AUTO_CLOSE int pool_fd = open_or_make(journal_store_fd(transaction_journal(transaction)), POOL);
    if (pool_fd < 0)
        return pool_fd;
    int rc = -EBUSY;
    for (uint64_t number = 1; (rc == -EBUSY || rc == -ENOENT) && number <= UINT16_MAX; number++)
        rc = take(transaction, pool_fd, number, place);
    return rc;
}

static int open_place(int store_fd, uint64_t number)
{
    AUTO_CLOSE int pool_fd = os_open_directory(store_fd, POOL);
    return pool_fd < 0 ? pool_fd : os_open_directory(pool_fd, text_of(number).text);
}

int pool_take_again(const struct subtx_transaction *transaction, uint64_t number,
                    struct pool_place *place)
{
    AUTO_CLOSE int fd = open_place(journal_store_fd(transaction_journal(transaction)), number);
    if (fd >= 0 && holder_of(fd) != transaction_number(transaction))
        return -ENOENT;
    /* Whoever looks for a free one holds the lock for a moment. */
    int64_t deadline_ms = clock_monotonic_ms() + PASSING_MS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_monotonic_ms() > deadline_ms)
            return errno == EWOULDBLOCK ? -EBUSY : -errno;
        clock_sleep_ms(1);
    }
    return fd < 0 ? fd : fill(place, number, take_fd(&fd));
}

int pool_descend(struct pool_place *place, struct bytes folders)
{
    cleanup_close(&place->parent_fd);
    place->parent_fd = os_open_directory(place->fd, TREE);
    while (place->parent_fd >= 0 && folders.size > 0) {
        struct bytes part = bytes_take_until(&folders, '/');
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)part.size, part.data);
        AUTO_CLOSE int above_fd = place->parent_fd;
        place->parent_fd = open_or_make(above_fd, name);
    }
    return place->parent_fd < 0 ? place->parent_fd : 0;
}

int pool_clear(struct pool_place *place)
{
    cleanup_close(&place->parent_fd);
    place->parent_fd = layer_open_new(place->fd, TREE);
    return place->parent_fd < 0 ? place->parent_fd : 0;
}

void pool_leave(struct pool_place *place)
{
    if (!place->number)
        return;
    flock(place->fd, LOCK_UN); /* a process that another thread has forked may share it */
    cleanup_close(&place->fd);
    cleanup_close(&place->parent_fd);
    place->number = 0;
}

void pool_give_back(struct pool_place *place)
{
    if (!place->number)
        return;
    unlinkat(place->fd, HOLDER, 0); /* if that fails, the next to come empties it */
    pool_leave(place);
}

void pool_discard(const struct subtx_journal *journal, struct pool_place *place)
{
    if (!place->number)
        return;
    AUTO_CLOSE int pool_fd = os_open_directory(journal_store_fd(journal), POOL);
    if (empty(place->fd) == 0)
        unlinkat(pool_fd, text_of(place->number).text, AT_REMOVEDIR);
    pool_leave(place);
}

int pool_take_from(const struct subtx_journal *journal, uint64_t holder, struct pool_place *place)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int pool_fd = os_open_directory(journal_store_fd(journal), POOL);
    int rc = pool_fd < 0 ? pool_fd : os_list(pool_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        AUTO_CLOSE int fd = os_open_directory(pool_fd, name);
        if (fd < 0 || holder_of(fd) != holder)
            continue;
        fd = lock(take_fd(&fd));
        return fd < 0 ? fd : fill(place, strtoull(name, NULL, 10), take_fd(&fd));
    }
    return rc < 0 ? rc : -ENOENT;
}

static uint64_t disk_usage(int fd, int depth)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    uint64_t bytes = 0;
    if (fd < 0 || depth > MANIFEST_DEPTH_LIMIT || os_list(fd, &arena, &entries) < 0)
        return 0;
    for (size_t i = 0; i < entries.count; i++) {
        const struct os_entry *entry = entries.items[i];
        struct os_info info;
        AUTO_CLOSE int inner_fd = S_ISDIR(entry->type) ? os_open_directory(fd, entry->name) : -1;
        bytes += os_stat(fd, entry->name, &info) == 0 ? info.disk_bytes : 0;
        bytes += disk_usage(inner_fd, depth + 1);
    }
    return bytes;
}

static int prune(const struct subtx_journal *journal, int pool_fd, const char *name,
                 struct pool_tally *tally)
{
    AUTO_CLOSE int fd = lock(os_open_directory(pool_fd, name));
    if (fd < 0 || awaits_recovery(journal, fd))
        return fd >= 0 || fd == -EBUSY || os_is_missing(fd) ? 0 : fd;
    uint64_t bytes = disk_usage(fd, 0);
    int rc = empty(fd);
    if (rc < 0)
        return rc;
    tally->removed += unlinkat(pool_fd, name, AT_REMOVEDIR) == 0;
    tally->freed_bytes += bytes;
    return 0;
}

enum subtx_status pool_prune(const struct subtx_journal *journal, struct pool_tally *tally,
                             struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list entries = {0};
    AUTO_CLOSE int pool_fd = os_open_directory(journal_store_fd(journal), POOL);
    int rc = pool_fd == -ENOENT ? 0 : pool_fd < 0 ? pool_fd : os_list(pool_fd, &arena, &entries);
    for (size_t i = 0; rc == 0 && i < entries.count; i++)
        rc = prune(journal, pool_fd, ((const struct os_entry *)entries.items[i])->name, tally);
    return rc < 0 ? error_io(err, rc, "remove", "a mirror of the project") : SUBTX_OK;
}
