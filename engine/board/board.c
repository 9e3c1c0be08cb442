#include "engine/board/board.h"

#include "engine/board/task.h"
#include "engine/request/side_store.h"
#include "journal/base/hash.h"
#include "journal/base/map.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

enum {
    BOARD_FORMAT = 1,
    ID_DIGITS_MAX = 9,
    SESSION_LIMIT_BYTES = 200,
};

/* Each key goes on with the hash of the session's name. */
enum table {
    TABLE_LAST_ID = 'N',
    TABLE_LAST_POSITION = 'P',
    TABLE_TASK = 'T', /* id: record */
};

/* One operation, inside one read or write. */
struct visit {
    const char *session;
    const char *id;
    const cJSON *fields;
    enum subtx_status (*operation)(struct visit *visit, struct subtx_error *err);

    struct records *records; /* NULL if the project has no board */
    struct arena arena;
    cJSON *out;
};

bool board_is_id(const char *id)
{
    size_t size = strlen(id);
    return size > 0 && size <= ID_DIGITS_MAX && strspn(id, "0123456789") == size;
}

static struct key session_key(const struct visit *visit, enum table table)
{
    struct hash hash = hash_of(bytes_of(visit->session));
    struct key key = key_of((char)table);
    key_add(&key, (struct bytes){(const char *)hash.bytes, sizeof hash.bytes});
    return key;
}

static struct key task_key(const struct visit *visit, uint64_t id)
{
    struct key key = session_key(visit, TABLE_TASK);
    key_add_number(&key, id);
    return key;
}

static enum subtx_status load(struct visit *visit, uint64_t id, struct task *task,
                              struct subtx_error *err)
{
    bool found = false;
    TRY(record_load(visit->records, &task_record, task_key(visit, id), &visit->arena, task, &found,
                    err));
    if (!found)
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "there is no task %" PRIu64 " in the session `%s`; see `subtx task list`",
                         id, visit->session);
    return SUBTX_OK;
}

static enum subtx_status load_named(struct visit *visit, const char *id, struct task *task,
                                    struct subtx_error *err)
{
    struct scan newest = {.prefix = session_key(visit, TABLE_TASK), .backwards = true};
    if (strcmp(id, "last") == 0 && records_next(visit->records, &newest, err))
        return load(visit, key_last_number(&newest.key), task, err);
    TRY(newest.status);
    if (!board_is_id(id))
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "there is no task `%.200s` in the session `%s`; see `subtx task list`", id,
                         visit->session);
    return load(visit, strtoull(id, NULL, 10), task, err);
}

static enum subtx_status save(struct visit *visit, struct task *task, struct subtx_error *err)
{
    if (visit->arena.failed)
        return error_memory(err);
    task->updated_ms = (uint64_t)clock_wall_ms();
    struct key key = task_key(visit, task->id);
    if (task->status == TASK_DELETED)
        return records_delete(visit->records, &key, err);
    return record_save(visit->records, &task_record, key, task, err);
}

/* Links */

static enum subtx_status part(struct visit *visit, struct task *task, struct task *other,
                              struct subtx_error *err)
{
    task_unlink(task, other->id);
    return task_unlink(other, task->id) ? save(visit, other, err) : SUBTX_OK;
}

static enum subtx_status join(struct visit *visit, struct task *task, enum link_side side,
                              struct task *other, struct subtx_error *err)
{
    if (other->id == task->id)
        return error_set(err, SUBTX_INVALID, "cycle", "task %" PRIu64 " cannot wait for itself",
                         task->id);
    task_link(task, side, other->id, &visit->arena);
    task_link(other, side == LINK_BLOCKS ? LINK_BLOCKED_BY : LINK_BLOCKS, task->id, &visit->arena);
    return save(visit, other, err);
}

/* A `side` of LINK_SIDES takes links away. */
static enum subtx_status edit_links(struct visit *visit, struct task *task, const char *key,
                                    enum link_side side, struct subtx_error *err)
{
    const cJSON *ids = NULL;
    TRY(json_get_array(visit->fields, key, JSON_OPTIONAL, &ids, err));
    const cJSON *id = NULL;
    cJSON_ArrayForEach (id, ids) {
        struct task other;
        if (cJSON_IsString(id))
            TRY(load_named(visit, id->valuestring, &other, err));
        else if (cJSON_IsNumber(id) && id->valueint >= 0 && id->valuedouble == id->valueint)
            TRY(load(visit, (uint64_t)id->valueint, &other, err));
        else
            return error_set(err, SUBTX_INVALID, "invalid_argument",
                             "`%s` must be an array of task ids", key);
        TRY(side == LINK_SIDES ? part(visit, task, &other, err)
                               : join(visit, task, side, &other, err));
    }
    return SUBTX_OK;
}

/* There was none before, so a new cycle must pass through `task`. */
static enum subtx_status check_cycles(struct visit *visit, const struct task *task,
                                      struct subtx_error *err)
{
    struct map seen = {0};
    struct list queue = {0};
    struct task reached = *task;
    for (size_t next = 0;; next++) {
        for (size_t i = 0; i < reached.links[LINK_BLOCKS].count; i++) {
            const uint64_t *id = reached.links[LINK_BLOCKS].items[i];
            struct bytes key = {(const char *)id, sizeof *id};
            if (*id == task->id)
                return error_set(err, SUBTX_INVALID, "cycle",
                                 "tasks %" PRIu64 " and %" PRIu64 " would each wait for the other, "
                                 "so neither could start; leave out a link",
                                 task->id, reached.id);
            if (!map_get(&seen, key) &&
                !(map_put(&seen, &visit->arena, key, id) && list_add(&queue, &visit->arena, id)))
                return error_memory(err);
        }
        if (next == queue.count)
            return SUBTX_OK;
        TRY(load(visit, *(const uint64_t *)queue.items[next], &reached, err));
    }
}

static enum subtx_status check_blockers(struct visit *visit, const struct task *task,
                                        struct subtx_error *err)
{
    for (size_t i = 0; i < task->links[LINK_BLOCKED_BY].count; i++) {
        struct task blocker;
        TRY(load(visit, task_linked(task, LINK_BLOCKED_BY, i), &blocker, err));
        if (blocker.status != TASK_COMPLETED)
            return error_set(err, SUBTX_CONFLICT, "blocked",
                             "task %" PRIu64 " cannot start until task %" PRIu64
                             " (%.200s) is completed",
                             task->id, blocker.id, blocker.subject);
    }
    return SUBTX_OK;
}

static enum subtx_status drop_links(struct visit *visit, struct task *task, struct subtx_error *err)
{
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        while (task->links[side].count > 0) {
            struct task other;
            TRY(load(visit, task_linked(task, side, 0), &other, err));
            TRY(part(visit, task, &other, err));
        }
    }
    return SUBTX_OK;
}

/* Operations */

static enum subtx_status note_position(struct visit *visit, const struct task *task,
                                       struct subtx_error *err)
{
    struct key key = session_key(visit, TABLE_LAST_POSITION);
    uint64_t last = 0;
    TRY(records_get_number(visit->records, &key, &last, err));
    return task->position > last ? records_put_number(visit->records, &key, task->position, err)
                                 : SUBTX_OK;
}

/* Any failure abandons the whole write, so the checks can come after the changes. */
static enum subtx_status change(struct visit *visit, struct task *task, struct subtx_error *err)
{
    static const char *const known[] = {"subject", "description", "active_form", "status",
                                        "owner",   "position",    "blocks",      "blocked_by",
                                        "unlink",  "metadata",    NULL};
    TRY(json_check_fields(visit->fields, known, err));
    enum task_status before = task->status;
    TRY(task_edit(task, visit->fields, &visit->arena, err));
    TRY(edit_links(visit, task, "unlink", LINK_SIDES, err));
    TRY(edit_links(visit, task, "blocks", LINK_BLOCKS, err));
    TRY(edit_links(visit, task, "blocked_by", LINK_BLOCKED_BY, err));
    if (task->status == TASK_DELETED)
        TRY(drop_links(visit, task, err));
    if (json_member(visit->fields, "blocks") || json_member(visit->fields, "blocked_by"))
        TRY(check_cycles(visit, task, err));
    if (task->status == TASK_IN_PROGRESS && before != TASK_IN_PROGRESS)
        TRY(check_blockers(visit, task, err));
    TRY(note_position(visit, task, err));
    TRY(save(visit, task, err));
    visit->out = task_json(task, visit->session);
    if (task->status == TASK_DELETED)
        json_add_string(visit->out, "previous_status", task_status_name(before));
    return SUBTX_OK;
}

static enum subtx_status create_task(struct visit *visit, struct subtx_error *err)
{
    struct task task = {
        .subject = "",
        .description = "",
        .active_form = "",
        .owner = "",
        .metadata = "{}",
        .created_ms = (uint64_t)clock_wall_ms(),
    };
    TRY(records_count(visit->records, session_key(visit, TABLE_LAST_ID), 1, &task.id, err));
    TRY(records_count(visit->records, session_key(visit, TABLE_LAST_POSITION), 0, &task.position,
                      err));
    task.position++;
    return change(visit, &task, err);
}

static enum subtx_status update_task(struct visit *visit, struct subtx_error *err)
{
    struct task task;
    TRY(load_named(visit, visit->id, &task, err));
    return change(visit, &task, err);
}

static enum subtx_status get_task(struct visit *visit, struct subtx_error *err)
{
    struct task task;
    TRY(load_named(visit, visit->id, &task, err));
    visit->out = task_json(&task, visit->session);
    return SUBTX_OK;
}

static int by_position(const void *left, const void *right)
{
    const struct task *a = *(const struct task *const *)left;
    const struct task *b = *(const struct task *const *)right;
    if (a->position != b->position)
        return a->position < b->position ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static enum subtx_status list_tasks(struct visit *visit, struct subtx_error *err)
{
    struct list tasks = {0};
    struct scan scan = {.prefix = session_key(visit, TABLE_TASK)};
    TRY(record_list(visit->records, &task_record, scan, &visit->arena, &tasks, err));
    list_sort(&tasks, by_position);
    visit->out = cJSON_CreateArray();
    for (size_t i = 0; i < tasks.count; i++)
        json_add(visit->out, NULL, task_json(tasks.items[i], visit->session));
    return SUBTX_OK;
}

static enum subtx_status attempt(struct records *records, void *context, struct subtx_error *err)
{
    struct visit *visit = context;
    visit->records = records;
    cJSON_Delete(take_pointer(&visit->out));
    enum subtx_status status = visit->operation(visit, err);
    arena_release(&visit->arena);
    return status == SUBTX_OK ? json_check(visit->out, err) : status;
}

static enum subtx_status perform(const struct request *project, struct visit visit,
                                 struct result *value, struct subtx_error *err)
{
    visit.session = visit.session ? visit.session : "default";
    if (!*visit.session || strlen(visit.session) > SESSION_LIMIT_BYTES)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a session's name takes 1 to %d bytes", SESSION_LIMIT_BYTES);
    bool writes = visit.operation == create_task || visit.operation == update_task;
    if (writes && !cJSON_IsObject(visit.fields))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a task's fields must be an object");
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    AUTO(store_close) struct store store = STORE_CLOSED;
    enum store_mode mode = visit.operation == create_task ? STORE_CREATE : STORE_EXISTING;
    TRY(side_store_open(&store, project, (struct side_folder){"board", .format = BOARD_FORMAT},
                        mode, &journal, err));
    enum subtx_status status =
        (writes ? database_write : database_read)(store.database, attempt, &visit, err);
    if (status == SUBTX_OK)
        return result_take(value, visit.out, err);
    cJSON_Delete(visit.out);
    return status;
}

enum subtx_status board_create(const struct request *project, const char *session,
                               const cJSON *fields, struct result *task, struct subtx_error *err)
{
    return perform(project, (struct visit){session, NULL, fields, .operation = create_task}, task,
                   err);
}

enum subtx_status board_get(const struct request *project, const char *session, const char *id,
                            struct result *task, struct subtx_error *err)
{
    return perform(project, (struct visit){session, id, .operation = get_task}, task, err);
}

enum subtx_status board_update(const struct request *project, const char *session, const char *id,
                               const cJSON *fields, struct result *task, struct subtx_error *err)
{
    return perform(project, (struct visit){session, id, fields, .operation = update_task}, task,
                   err);
}

enum subtx_status board_stop(const struct request *project, const char *session, const char *id,
                             struct result *task, struct subtx_error *err)
{
    AUTO_JSON cJSON *fields = NULL;
    TRY(json_parse(bytes_of("{\"status\":\"deleted\"}"), &fields, err));
    return board_update(project, session, id, fields, task, err);
}

enum subtx_status board_list(const struct request *project, const char *session,
                             struct result *list, struct subtx_error *err)
{
    return perform(project, (struct visit){session, .operation = list_tasks}, list, err);
}
