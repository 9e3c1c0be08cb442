#include "engine/scheduler/schedules.h"

#include "engine/request/side_store.h"
#include "journal/base/hash.h"
#include "journal/interface/project.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "schedules"

enum {
    FORMAT = 1,
    TABLE_REVISION = 'R', /* one number */
    TABLE_SCHEDULE = 'T', /* by the revision that added it: a struct scheduled */
    TABLE_ID = 'I',       /* by id: that revision */
};

struct schedules {
    struct store store;
    struct subtx_journal *journal;
};

/* The arguments of whichever work is being done on the database. */
struct visit {
    const struct schedules *schedules;
    const char *id;
    struct arena *arena;
    struct scheduled *schedule;
    struct list *all;
    schedules_edit *edit;
    void *context;
};

enum subtx_status schedules_open(const struct request *project, enum store_mode mode,
                                 struct schedules **schedules, struct subtx_error *err)
{
    AUTO(schedules_close_pointer) struct schedules *opened = malloc(sizeof *opened);
    if (!opened)
        return error_memory(err);
    *opened = (struct schedules){.store = STORE_CLOSED};
    TRY(side_store_open(&opened->store, project, (struct side_folder){FOLDER, FORMAT, "turns"},
                        mode, &opened->journal, err));
    *schedules = take_pointer(&opened);
    return SUBTX_OK;
}

void schedules_close(struct schedules *schedules)
{
    if (!schedules)
        return;
    store_close(&schedules->store);
    subtx_journal_close(schedules->journal);
    free(schedules);
}

const char *schedules_path(const struct schedules *schedules)
{
    return schedules->store.path;
}

enum subtx_status schedules_check_project(const struct schedules *schedules,
                                          struct subtx_error *err)
{
    const char *root = subtx_journal_root(schedules->journal);
    struct stat opened;
    struct stat now;
    if (fstat(journal_root_fd(schedules->journal), &opened) == 0 && stat(root, &now) == 0 &&
        opened.st_dev == now.st_dev && opened.st_ino == now.st_ino)
        return SUBTX_OK;
    return error_set(err, SUBTX_CONFLICT, "project_moved",
                     "%s is no longer the project's folder, so no task can run; start "
                     "`subtx serve` again where the project is now",
                     root);
}

int schedules_fd(const struct schedules *schedules)
{
    return schedules->store.fd;
}

int schedules_lock(const struct schedules *schedules, const struct scheduled *schedule)
{
    return store_own(&schedules->store, SCHEDULES_SLOTS + schedule->number);
}

int schedules_lock_slot(const struct schedules *schedules)
{
    int fd = -EAGAIN;
    for (uint64_t slot = 0; slot < SCHEDULES_SLOTS && fd == -EAGAIN; slot++)
        fd = store_own(&schedules->store, slot);
    return fd;
}

static enum subtx_status notice_interruption(struct records *records,
                                             const struct schedules *schedules,
                                             struct scheduled *schedule, struct subtx_error *err)
{
    struct last_run *last = &schedule->last;
    struct key key = key_numbered(TABLE_SCHEDULE, schedule->number);
    bool lives = true;
    if (last->status == LAST_RUNNING || last->delivery == DELIVERY_SENDING)
        TRY(store_is_owned(&schedules->store, records, key, SCHEDULES_SLOTS + schedule->number,
                           &lives, err));
    if (lives)
        return SUBTX_OK;
    if (last->status == LAST_RUNNING) {
        last->status = LAST_INTERRUPTED;
        last->error = "subtx was killed during the run; `subtx log` tells what became of it";
    } else {
        last->delivery = DELIVERY_FAILED;
        if (!last->error)
            last->error = "subtx was killed during the delivery";
    }
    return SUBTX_OK;
}

/* Works out what the record does not hold. */
static enum subtx_status complete(struct records *records, const struct schedules *schedules,
                                  struct scheduled *schedule, struct subtx_error *err)
{
    if (strlen(schedule->id) != SCHEDULED_ID_DIGITS ||
        cron_parse(schedule->expression, &schedule->cron, err) != SUBTX_OK)
        return records_damaged(records, scheduled_record.malformed, err);
    TRY(records_count(records, key_named(TABLE_ID, schedule->id), 0, &schedule->number, err));
    return notice_interruption(records, schedules, schedule, err);
}

static enum subtx_status get_schedule(struct records *records, void *context,
                                      struct subtx_error *err)
{
    const struct visit *visit = context;
    uint64_t number = 0;
    if (strlen(visit->id) == SCHEDULED_ID_DIGITS)
        TRY(records_count(records, key_named(TABLE_ID, visit->id), 0, &number, err));
    if (number == 0)
        return error_set(err, SUBTX_NOT_FOUND, "not_found", "no scheduled task has the id %s",
                         visit->id);
    TRY(record_load(records, &scheduled_record, key_numbered(TABLE_SCHEDULE, number), visit->arena,
                    visit->schedule, NULL, err));
    return complete(records, visit->schedules, visit->schedule, err);
}

static enum subtx_status get_revision(struct records *records, void *revision,
                                      struct subtx_error *err)
{
    return records_count(records, key_of(TABLE_REVISION), 0, revision, err);
}

static enum subtx_status add_schedule(struct records *records, void *context,
                                      struct subtx_error *err)
{
    struct scheduled *schedule = context;
    struct scan scan = {.prefix = key_of(TABLE_ID), .keys_only = true};
    size_t count = 0;
    while (records_next(records, &scan, err))
        count++;
    TRY(scan.status);
    if (count >= SCHEDULES_LIMIT)
        return error_set(err, SUBTX_LIMIT, "too_many_tasks",
                         "a project may have %d scheduled tasks; remove one first",
                         SCHEDULES_LIMIT);
    TRY(records_count(records, key_of(TABLE_REVISION), 1, &schedule->number, err));
    struct key id = key_named(TABLE_ID, schedule->id);
    TRY(records_put_number(records, &id, schedule->number, err));
    return record_save(records, &scheduled_record, key_numbered(TABLE_SCHEDULE, schedule->number),
                       schedule, err);
}

enum subtx_status schedules_add(struct schedules *schedules, struct scheduled *schedule,
                                struct arena *arena, struct subtx_error *err)
{
    char *id = arena_alloc(arena, SCHEDULED_ID_DIGITS + 1);
    if (!id)
        return error_memory(err);
    random_hex(id, SCHEDULED_ID_DIGITS + 1);
    schedule->id = id;
    return database_write(schedules->store.database, add_schedule, schedule, err);
}

static enum subtx_status list_schedules(struct records *records, void *context,
                                        struct subtx_error *err)
{
    const struct visit *visit = context;
    struct scan scan = {.prefix = key_of(TABLE_SCHEDULE)};
    TRY(record_list(records, &scheduled_record, scan, visit->arena, visit->all, err));
    for (size_t i = 0; i < visit->all->count; i++)
        TRY(complete(records, visit->schedules, visit->all->items[i], err));
    return SUBTX_OK;
}

enum subtx_status schedules_list(struct schedules *schedules, struct arena *arena, struct list *all,
                                 struct subtx_error *err)
{
    struct visit visit = {.schedules = schedules, .arena = arena, .all = all};
    return database_read(schedules->store.database, list_schedules, &visit, err);
}

enum subtx_status schedules_revision(struct schedules *schedules, uint64_t *revision,
                                     struct subtx_error *err)
{
    return database_read(schedules->store.database, get_revision, revision, err);
}

enum subtx_status schedules_get(struct schedules *schedules, const char *id, struct arena *arena,
                                struct scheduled *schedule, struct subtx_error *err)
{
    struct visit visit = {.schedules = schedules, .id = id, .arena = arena, .schedule = schedule};
    return database_read(schedules->store.database, get_schedule, &visit, err);
}

static enum subtx_status remove_schedule(struct records *records, void *context,
                                         struct subtx_error *err)
{
    const struct visit *visit = context;
    TRY(get_schedule(records, context, err));
    struct key id = key_named(TABLE_ID, visit->id);
    struct key key = key_numbered(TABLE_SCHEDULE, visit->schedule->number);
    TRY(records_delete(records, &id, err));
    TRY(records_delete(records, &key, err));
    return records_count(records, key_of(TABLE_REVISION), 1, NULL, err);
}

enum subtx_status schedules_remove(struct schedules *schedules, const char *id,
                                   struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct scheduled schedule = {0};
    struct visit visit = {.schedules = schedules, .id = id, .arena = &arena, .schedule = &schedule};
    return database_write(schedules->store.database, remove_schedule, &visit, err);
}

static enum subtx_status update_schedule(struct records *records, void *context,
                                         struct subtx_error *err)
{
    const struct visit *visit = context;
    TRY(get_schedule(records, context, err));
    TRY(visit->edit(visit->schedule, visit->context, err));
    TRY(records_count(records, key_of(TABLE_REVISION), 1, NULL, err));
    return record_save(records, &scheduled_record,
                       key_numbered(TABLE_SCHEDULE, visit->schedule->number), visit->schedule, err);
}

enum subtx_status schedules_update(struct schedules *schedules, const char *id,
                                   schedules_edit *edit, void *context, struct arena *arena,
                                   struct scheduled *schedule, struct subtx_error *err)
{
    struct scheduled edited = {0};
    struct visit visit = {schedules, id, arena, &edited, NULL, edit, context};
    TRY(database_write(schedules->store.database, update_schedule, &visit, err));
    *schedule = edited;
    return SUBTX_OK;
}
