/*
 * STORE/baseline/locks     held from an update until the baseline is closed
 * STORE/baseline/records/  the database (tables.h)
 * STORE/baseline/old/      one that is being removed
 *
 * An update's report is stored with it, under a random mark. The recording gets that mark as a
 * memo. If the next update finds the two equal, the report was adopted; if not, it still stands.
 */
#include "journal/interface/baseline.h"

#include "journal/baseline/import.h"
#include "journal/baseline/walk.h"
#include "journal/os/clock.h"
#include "journal/store/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FOLDER "baseline"
#define RECORDS "records"
#define OLD "old"
#define MEMO "baseline"

enum {
    REFUSAL_MS = 60 * 60 * 1000,
};

struct baseline {
    struct arena arena;
    struct recording *recording;
    struct baseline_limits limits;
    const char *path; /* of the database */
    int fd;
    struct lock lock;
    struct comparison comparison;
    uint64_t adopted_mark;
    struct list standing; /* the changes of a report that was not adopted */
    struct list files;
    bool is_new;
    bool is_too_large;
    bool was_refused; /* a short while ago */
};

static void close_database(struct baseline *baseline)
{
    struct update *update = &baseline->comparison.update;
    database_close(update->database);
    tables_release(update);
    *update = (struct update){.arena = &baseline->arena};
    baseline->standing = baseline->files = (struct list){0};
}

void baseline_close(struct baseline *baseline)
{
    if (!baseline)
        return;
    close_database(baseline);
    sources_release(&baseline->comparison.sources);
    lock_release(&baseline->lock);
    cleanup_close(&baseline->fd);
    arena_release(&baseline->arena);
    free(baseline);
}

static enum subtx_status open_database(struct baseline *baseline, struct subtx_error *err)
{
    AUTO_CLOSE int fd = folder_make(baseline->fd, RECORDS);
    if (fd < 0)
        return error_io(err, fd, "open", baseline->path);
    struct database_options options = {baseline->path, BASELINE_FORMAT, .create = true};
    return database_open(fd, &options, &baseline->comparison.update.database, err);
}

/* By way of another name, so that no kill leaves a part of it to be taken for damage. */
static enum subtx_status remove_database(int fd, const char *path, struct subtx_error *err)
{
    int rc = os_remove_tree(fd, OLD);
    if (rc == 0)
        rc = os_rename(fd, RECORDS, fd, OLD, OS_RENAME_REPLACE);
    if (rc == 0)
        rc = os_remove_tree(fd, OLD);
    return rc < 0 && rc != -ENOENT ? error_io(err, rc, "remove", path) : SUBTX_OK;
}

static enum subtx_status start_afresh(struct baseline *baseline, struct subtx_error *err)
{
    close_database(baseline);
    TRY(remove_database(baseline->fd, baseline->path, err));
    return open_database(baseline, err);
}

static enum subtx_status compare(struct records *records, void *context, struct subtx_error *err)
{
    struct baseline *baseline = context;
    struct update *update = &baseline->comparison.update;
    TRY(tables_get_header(records, update, err));
    baseline->was_refused = (uint64_t)clock_wall_ms() - update->header.refused_ms < REFUSAL_MS;
    if (baseline->was_refused)
        return SUBTX_LIMIT;
    bool was_adopted = update->header.mark == baseline->adopted_mark;
    TRY(tables_get_report(records, update, was_adopted ? NULL : &baseline->standing, err));
    struct list listings = {0};
    TRY(tables_get_listings(records, &baseline->arena, &listings, err));
    baseline->is_new = listings.count == 0;
    enum subtx_status status = walk_tree(&baseline->comparison, &listings, baseline->limits.entries,
                                         &baseline->files, err);
    baseline->is_too_large = status == SUBTX_LIMIT;
    return status;
}

/* A baseline that filled the disk would stop the very work that it is there to record. */
static void spare_the_disk(struct baseline *baseline)
{
    struct os_volume volume;
    if (os_volume(baseline->fd, &volume) < 0)
        return;
    uint64_t room = baseline->comparison.update.header.stored_bytes + volume.free_bytes / 4;
    if (room < baseline->limits.stored_bytes)
        baseline->limits.stored_bytes = (size_t)room;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(struct baseline_change *const *)a)->path,
                  (*(struct baseline_change *const *)b)->path);
}

/* A path in both goes from what it was before the first to what it is after the second. */
static void add_standing_changes(struct baseline *baseline)
{
    struct arena *arena = &baseline->arena;
    struct list *changes = &baseline->comparison.update.changes;
    struct map by_path = {0};
    for (size_t i = 0; i < baseline->standing.count; i++) {
        const struct change *change = baseline->standing.items[i];
        map_put(&by_path, arena, bytes_of(change->shown.path), change);
    }
    struct list all = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *later = changes->items[i];
        const char *path = later->shown.path;
        const struct change *earlier = map_get(&by_path, bytes_of(path));
        if (!earlier)
            list_add(&all, arena, later);
        else if (map_put(&by_path, arena, bytes_of(path), NULL) &&
                 (earlier->before.mode != 0 || later->after.mode != 0))
            list_add(
                &all, arena,
                change_new(arena, path, &earlier->before, &later->after, later->shown.changed_ns));
    }
    for (size_t i = 0; i < baseline->standing.count; i++) {
        const struct change *change = baseline->standing.items[i];
        if (map_get(&by_path, bytes_of(change->shown.path)))
            list_add(&all, arena, change);
    }
    list_sort(&all, compare_paths);
    *changes = all;
}

static enum subtx_status bring_up_to_date(struct baseline *baseline, struct subtx_error *err)
{
    struct update *update = &baseline->comparison.update;
    TRY(database_read(update->database, compare, baseline, err));
    spare_the_disk(baseline);
    TRY(contents_settle(&baseline->comparison, &baseline->files, &baseline->limits, err));
    add_standing_changes(baseline);
    if (baseline->arena.failed)
        return error_memory(err);
    bool has_spent_contents = baseline->standing.count == 0 && update->retired.count > 0;
    if (update->listings.count == 0 && !has_spent_contents)
        return SUBTX_OK;
    update->header.refused_ms = 0;
    randombytes_buf(&update->header.mark, sizeof update->header.mark);
    return tables_commit(update, err);
}

static enum subtx_status refuse(struct baseline *baseline, struct subtx_error *err)
{
    if (!baseline->was_refused) {
        TRY(start_afresh(baseline, err));
        baseline->comparison.update.header.refused_ms = (uint64_t)clock_wall_ms();
        TRY(tables_commit(&baseline->comparison.update, err));
    }
    return error_set(err, SUBTX_LIMIT, "baseline_too_large",
                     "%s has more than %zu files and folders, so the changes that commands make "
                     "are not recorded; name its large folders in a .gitignore",
                     baseline->comparison.tree->path, baseline->limits.entries);
}

static enum subtx_status update_or_replace(struct baseline *baseline, struct subtx_error *err)
{
    enum subtx_status status = open_database(baseline, err);
    if (status == SUBTX_OK)
        status = bring_up_to_date(baseline, err);
    if (status == SUBTX_DAMAGED) {
        TRY(start_afresh(baseline, err));
        status = bring_up_to_date(baseline, err);
    }
    if (baseline->is_too_large || baseline->was_refused)
        return refuse(baseline, err);
    /* On a full disk above all, the part that was written must not stay. */
    if (status != SUBTX_OK && baseline->is_new) {
        close_database(baseline);
        struct subtx_error ignored;
        (void)!remove_database(baseline->fd, baseline->path, &ignored);
    }
    return status;
}

static enum subtx_status get_adopted_mark(struct baseline *baseline, struct subtx_error *err)
{
    struct list memos = {0};
    TRY(recording_memos(baseline->recording, MEMO, &memos, err));
    const struct memo *memo = memos.count > 0 ? memos.items[0] : NULL;
    if (memo && strcmp(memo->name, MEMO) == 0)
        baseline->adopted_mark = strtoull(memo->text, NULL, 16);
    return SUBTX_OK;
}

static enum subtx_status hand_over(struct baseline *baseline, struct subtx_error *err)
{
    const struct update *update = &baseline->comparison.update;
    if (update->changes.count == 0)
        return SUBTX_OK;
    for (size_t i = 0; i < update->changes.count; i++) {
        struct baseline_change *change = update->changes.items[i];
        enum kind kind = change->after == KIND_ABSENT ? change->before : change->after;
        TRY(sources_ignore(&baseline->comparison.sources, change->path,
                           kind == KIND_DIRECTORY ? IGNORE_FOLDER : IGNORE_FILE,
                           &change->is_ignored, err));
    }
    char mark[24];
    snprintf(mark, sizeof mark, "%" PRIx64, update->header.mark);
    return recording_put_memo(baseline->recording, &(struct memo){.name = MEMO, .text = mark}, err);
}

enum subtx_status baseline_update_within(struct subtx_journal *journal, struct recording *recording,
                                         struct baseline_limits limits, struct baseline **baseline,
                                         struct subtx_error *err)
{
    AUTO(baseline_close_pointer) struct baseline *made = calloc(1, sizeof *made);
    if (!made)
        return error_memory(err);
    made->recording = recording;
    made->limits = limits;
    made->comparison =
        (struct comparison){.tree = &journal->tree,
                            .sources = {.root = journal->tree.path, .arena = &made->arena},
                            .update.arena = &made->arena};
    made->fd = folder_make(journal->store.fd, FOLDER);
    made->path = arena_format(&made->arena, "%s/" FOLDER "/" RECORDS, journal->store.path);
    if (made->fd < 0 || !made->path)
        return error_io(err, made->path ? made->fd : -ENOMEM, "open the store",
                        journal->store.path);
    TRY(lock_take(&made->lock, made->fd, journal->store.path, LOCK_UPKEEP, NULL, err));
    TRY(get_adopted_mark(made, err));
    TRY(update_or_replace(made, err));
    TRY(hand_over(made, err));
    *baseline = take_pointer(&made);
    return SUBTX_OK;
}

enum subtx_status baseline_update(struct subtx_journal *journal, struct recording *recording,
                                  struct baseline **baseline, struct subtx_error *err)
{
    struct baseline_limits limits = {BASELINE_ENTRY_LIMIT, BASELINE_STORED_LIMIT_BYTES,
                                     BASELINE_FILE_LIMIT_BYTES, BASELINE_IGNORED_LIMIT_BYTES};
    return baseline_update_within(journal, recording, limits, baseline, err);
}

bool baseline_is_new(const struct baseline *baseline)
{
    return baseline->is_new;
}

const struct list *baseline_changes(const struct baseline *baseline)
{
    return &baseline->comparison.update.changes;
}

enum subtx_status baseline_import(struct baseline *baseline, const struct baseline_change *change,
                                  struct recorded_change *imported, const char **gap,
                                  struct subtx_error *err)
{
    return import_change(&baseline->comparison, baseline->recording, (const struct change *)change,
                         imported, gap, err);
}

enum subtx_status baseline_remove(struct subtx_journal *journal, uint64_t *freed_bytes,
                                  struct subtx_error *err)
{
    const char *path = journal->store.path;
    *freed_bytes = 0;
    AUTO_CLOSE int fd = os_open_directory(journal->store.fd, FOLDER);
    if (fd < 0)
        return fd == -ENOENT ? SUBTX_OK : error_io(err, fd, "open the store", path);
    AUTO(lock_release) struct lock lock = {0};
    TRY(lock_take(&lock, fd, path, LOCK_UPKEEP, NULL, err));
    struct os_info info;
    AUTO_CLOSE int records_fd = os_open_directory(fd, RECORDS);
    if (records_fd >= 0 && os_stat(records_fd, "data.mdb", &info) == 0)
        *freed_bytes = info.disk_bytes;
    return remove_database(fd, path, err);
}
