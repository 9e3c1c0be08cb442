#include "engine/runs/registry.h"

#include "engine/worker/death.h"
#include "journal/os/clock.h"
#include "journal/os/os.h"

#include <errno.h>
#include <string.h>

enum {
    REGISTRY_FORMAT = 1,
    KEPT_RUNS = 200,
    KEPT_OUTPUT_BYTES = 1 << 30,
    KEPT_DAYS = 30,
    DAY_MS = 24 * 60 * 60 * 1000,
};

enum table {
    TABLE_COUNTER = 'C',
    TABLE_ID = 'I',     /* id: number */
    TABLE_QUEUE = 'Q',  /* number, place: message */
    TABLE_RUN = 'R',    /* number: record */
    TABLE_RESULT = 'S', /* number: JSON */
};

static struct key queue_key(const struct run *run)
{
    return key_numbered(TABLE_QUEUE, run->number);
}

enum subtx_status registry_open(struct registry *registry, const struct request *project,
                                enum store_mode mode, struct subtx_error *err)
{
    return side_store_open(&registry->store, project,
                           (struct side_folder){"runs", REGISTRY_FORMAT, "alive"}, mode,
                           &registry->journal, err);
}

void registry_close(struct registry *registry)
{
    store_close(&registry->store);
    subtx_journal_close(registry->journal);
    arena_release(&registry->arena);
}

int registry_open_file(const struct registry *registry, const struct run *run, const char *name,
                       int flags)
{
    AUTO_CLOSE int folder_fd = os_open_directory(registry->store.fd, number_name(run->number).text);
    return folder_fd < 0 ? folder_fd : os_open(folder_fd, name, flags | O_NONBLOCK, 0600);
}

enum subtx_status registry_ring(const struct registry *registry, const struct run *run,
                                const char *name, struct subtx_error *err)
{
    /* With a reading end of our own, the run's exit cannot raise SIGPIPE here. */
    AUTO_CLOSE int fd = registry_open_file(registry, run, name, O_RDWR);
    if (fd < 0)
        return error_io(err, fd, "reach the run", run->id);
    if (write(fd, "", 1) < 0 && errno != EAGAIN)
        return error_io(err, -errno, "reach the run", run->id);
    return SUBTX_OK;
}

/* Reading */

static enum subtx_status notice_death(const struct registry *registry, struct records *records,
                                      struct run *run, struct subtx_error *err)
{
    bool owned = true;
    if (!run_has_ended(run))
        TRY(store_is_owned(&registry->store, records, key_numbered(TABLE_RUN, run->number),
                           run->number, &owned, err));
    run->died = !owned;
    if (run->died)
        run->error = WORKER_DIED_JSON;
    return SUBTX_OK;
}

enum subtx_status registry_all(struct registry *registry, struct records *records,
                               struct list *runs, struct subtx_error *err)
{
    struct scan scan = {.prefix = key_of(TABLE_RUN), .backwards = true};
    TRY(record_list(records, &run_record, scan, &registry->arena, runs, err));
    for (size_t i = 0; i < runs->count; i++)
        TRY(notice_death(registry, records, runs->items[i], err));
    return SUBTX_OK;
}

static bool lives(const struct run *run)
{
    return !run_has_ended(run) && !run->died;
}

static bool is_named(const struct run *run, const char *name)
{
    size_t size = strlen(name);
    return *run->identity && strncmp(run->identity, name, size) == 0 &&
           (run->identity[size] == '\0' || run->identity[size] == '@');
}

/* The higher the better. Only ties of the even ranks are ambiguous; otherwise the newest wins. */
static int match_rank(const struct run *run, const char *id)
{
    if (strcmp(id, "last") == 0)
        return 5;
    if (is_named(run, id))
        return lives(run) ? 4 : 3;
    return strncmp(run->id, id, strlen(id)) == 0 ? 2 : 0;
}

static enum subtx_status search(struct registry *registry, struct records *records, const char *id,
                                struct run *run, struct subtx_error *err)
{
    struct list runs = {0};
    TRY(registry_all(registry, records, &runs, err));
    int best = 0;
    bool ambiguous = false;
    for (size_t i = 0; i < runs.count; i++) {
        const struct run *candidate = runs.items[i];
        int rank = *id ? match_rank(candidate, id) : 0;
        if (rank >= best)
            ambiguous = rank == best && rank % 2 == 0;
        if (rank > best) {
            best = rank;
            *run = *candidate;
        }
    }
    if (best == 0)
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "there is no background run `%.200s` in this project; see `subtx ps`", id);
    if (ambiguous)
        return error_set(err, SUBTX_INVALID, "ambiguous_id",
                         "`%.200s` could mean several runs; give a whole id from `subtx ps`", id);
    return SUBTX_OK;
}

enum subtx_status registry_find(struct registry *registry, struct records *records, const char *id,
                                struct run *run, struct subtx_error *err)
{
    uint64_t number = 0;
    if (strlen(id) <= SUBTX_ID_MAX)
        TRY(records_count(records, key_named(TABLE_ID, id), 0, &number, err));
    if (number == 0)
        return search(registry, records, id, run, err);
    TRY(record_load(records, &run_record, key_numbered(TABLE_RUN, number), &registry->arena, run,
                    NULL, err));
    return notice_death(registry, records, run, err);
}

/* Writing */

enum subtx_status registry_save(struct records *records, const struct run *run,
                                struct subtx_error *err)
{
    return record_save(records, &run_record, key_numbered(TABLE_RUN, run->number), run, err);
}

enum subtx_status registry_remove(const struct registry *registry, struct records *records,
                                  const struct run *run, struct subtx_error *err)
{
    /* Files first: a record without them reads as no output, while the reverse would leak them. */
    int rc = os_remove_tree(registry->store.fd, number_name(run->number).text);
    if (rc < 0)
        return error_io(err, rc, "remove the files of the run", run->id);
    struct key keys[] = {key_numbered(TABLE_RUN, run->number), key_named(TABLE_ID, run->id),
                         registry_result_key(run)};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        TRY(records_delete(records, &keys[i], err));
    struct key queue = queue_key(run);
    return records_delete_all(records, &queue, err);
}

static int by_latest_end(const void *left, const void *right)
{
    const struct run *a = *(const struct run *const *)left;
    const struct run *b = *(const struct run *const *)right;
    uint64_t a_ms = a->ended_ms ? a->ended_ms : a->created_ms;
    uint64_t b_ms = b->ended_ms ? b->ended_ms : b->created_ms;
    return (a_ms < b_ms) - (a_ms > b_ms);
}

static enum subtx_status prune(const struct registry *registry, struct records *records,
                               struct list *runs, struct subtx_error *err)
{
    list_sort(runs, by_latest_end);
    uint64_t now_ms = (uint64_t)clock_wall_ms();
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = runs->items[i];
        if (lives(run))
            continue;
        count++;
        bytes += run->output_bytes;
        uint64_t since_ms = run->ended_ms ? run->ended_ms : run->created_ms;
        if (count > KEPT_RUNS || bytes > KEPT_OUTPUT_BYTES ||
            since_ms + (uint64_t)KEPT_DAYS * DAY_MS < now_ms)
            TRY(registry_remove(registry, records, run, err));
    }
    return SUBTX_OK;
}

static enum subtx_status check_unique(const struct list *runs, const struct run *run,
                                      struct subtx_error *err)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *other = runs->items[i];
        if (strcmp(other->id, run->id) == 0)
            return error_set(err, SUBTX_INVALID, "id_in_use",
                             "the id %s has been used by another run; choose a new one", run->id);
        if (lives(other) && *run->identity && strcmp(other->identity, run->identity) == 0)
            return error_set(err, SUBTX_CONFLICT, "name_in_use",
                             "the teammate %s is still there, as run %s; send it a message, stop "
                             "it, or choose another name",
                             run->identity, other->id);
    }
    return SUBTX_OK;
}

static int make_files(const struct registry *registry, const struct run *run)
{
    struct number_name name = number_name(run->number);
    /* A process may have died here before, with this number not yet committed. */
    int rc = os_remove_tree(registry->store.fd, name.text);
    AUTO_CLOSE int fd = rc < 0 ? rc : folder_make(registry->store.fd, name.text);
    if (fd < 0)
        return fd;
    if (mkfifoat(fd, "stop", 0600) != 0 || mkfifoat(fd, "wake", 0600) != 0)
        return -errno;
    return 0;
}

enum subtx_status registry_add(struct registry *registry, struct records *records, struct run *run,
                               int *lock_fd, struct subtx_error *err)
{
    struct list runs = {0};
    TRY(registry_all(registry, records, &runs, err));
    TRY(check_unique(&runs, run, err));
    TRY(prune(registry, records, &runs, err));

    AUTO_CLOSE int fd = -EAGAIN;
    /* A process whose own addition failed may not have let go of its number yet. */
    while (fd == -EAGAIN) {
        TRY(records_count(records, key_of(TABLE_COUNTER), 1, &run->number, err));
        fd = store_own(&registry->store, run->number);
    }
    int rc = fd < 0 ? fd : make_files(registry, run);
    if (rc < 0)
        return error_io(err, rc, "add a run to", registry->store.path);

    struct key id = key_named(TABLE_ID, run->id);
    TRY(records_put_number(records, &id, run->number, err));
    TRY(registry_save(records, run, err));
    *lock_fd = take_fd(&fd);
    return SUBTX_OK;
}

/* Results and messages */

struct key registry_result_key(const struct run *run)
{
    return key_numbered(TABLE_RESULT, run->number);
}

enum subtx_status registry_enqueue(struct records *records, const struct run *run,
                                   const char *message, size_t *waiting, struct subtx_error *err)
{
    struct scan scan = {.prefix = queue_key(run), .keys_only = true};
    uint64_t last = 0;
    for (*waiting = 0; records_next(records, &scan, err); ++*waiting)
        last = key_last_number(&scan.key);
    if (scan.status != SUBTX_OK || !message)
        return scan.status;
    struct key key = queue_key(run);
    key_add_number(&key, last + 1);
    return records_put(records, &key, bytes_of(message), err);
}

enum subtx_status registry_dequeue(struct records *records, const struct run *run,
                                   struct buffer *message, struct subtx_error *err)
{
    buffer_release(message);
    struct scan scan = {.prefix = queue_key(run)};
    if (!records_next(records, &scan, err))
        return scan.status;
    buffer_append(message, scan.value.data, scan.value.size);
    return message->failed ? error_memory(err) : records_delete(records, &scan.key, err);
}

enum subtx_status registry_drop_messages(struct records *records, const struct run *run,
                                         struct buffer *unread, struct subtx_error *err)
{
    buffer_release(unread);
    struct scan scan = {.prefix = queue_key(run)};
    while (records_next(records, &scan, err))
        buffer_printf(unread, "[unread message] %.*s\n", (int)scan.value.size, scan.value.data);
    TRY(scan.status);
    return records_delete_all(records, &scan.prefix, err);
}
