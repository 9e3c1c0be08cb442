#include "engine/board/task.h"

#include "engine/json/print.h"
#include "engine/text/space.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FIELD_LIMIT_BYTES = 256 << 10,
};

static const char *const status_names[] = {"pending", "in_progress", "completed", "deleted"};

const char *task_status_name(enum task_status status)
{
    return status_names[status];
}

bool task_link(struct task *task, enum link_side side, uint64_t other, struct arena *arena)
{
    struct list *links = &task->links[side];
    size_t place = links->count;
    while (place > 0 && task_linked(task, side, place - 1) > other)
        place--;
    if (place > 0 && task_linked(task, side, place - 1) == other)
        return false;
    uint64_t *id = arena_alloc(arena, sizeof *id);
    if (!list_add(links, arena, id))
        return false;
    *id = other;
    for (size_t i = links->count - 1; i > place; i--)
        links->items[i] = links->items[i - 1];
    links->items[place] = id;
    return true;
}

bool task_unlink(struct task *task, uint64_t other)
{
    bool changed = false;
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        struct list *links = &task->links[side];
        size_t kept = 0;
        for (size_t i = 0; i < links->count; i++)
            if (task_linked(task, side, i) != other)
                links->items[kept++] = links->items[i];
        changed |= kept < links->count;
        links->count = kept;
    }
    return changed;
}

/* Editing */

static enum subtx_status keep_text(const char *key, const char *text, struct arena *arena,
                                   const char **field, struct subtx_error *err)
{
    if (strlen(text) > FIELD_LIMIT_BYTES)
        return error_set(
            err, SUBTX_LIMIT, "too_large",
            "`%s` is over the limit of 256 KiB; put the material in a file and name it", key);
    const char *copy = arena_text(arena, text);
    if (!copy)
        return error_memory(err);
    *field = copy;
    return SUBTX_OK;
}

static enum subtx_status edit_text(const cJSON *fields, const char *key, struct arena *arena,
                                   const char **field, struct subtx_error *err)
{
    const char *text = NULL;
    TRY(json_get_string(fields, key, JSON_OPTIONAL, &text, err));
    return text ? keep_text(key, text, arena, field, err) : SUBTX_OK;
}

static enum subtx_status edit_status(struct task *task, const cJSON *fields,
                                     struct subtx_error *err)
{
    const char *name = task_status_name(task->status);
    TRY(json_get_string(fields, "status", JSON_OPTIONAL, &name, err));
    for (size_t i = 0; i < COUNT_OF(status_names); i++) {
        if (strcmp(name, status_names[i]) == 0) {
            task->status = (enum task_status)i;
            return SUBTX_OK;
        }
    }
    return error_set(err, SUBTX_INVALID, "invalid_argument",
                     "`status` must be pending, in_progress, completed or deleted");
}

static enum subtx_status merge_metadata(struct task *task, const cJSON *fields, struct arena *arena,
                                        struct subtx_error *err)
{
    const cJSON *given = NULL;
    TRY(json_get_object(fields, "metadata", JSON_OPTIONAL, &given, err));
    if (!given)
        return SUBTX_OK;
    AUTO_JSON cJSON *present = NULL;
    TRY(json_parse(bytes_of(task->metadata), &present, err));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, given) {
        cJSON_DeleteItemFromObjectCaseSensitive(present, member->string);
        if (!cJSON_IsNull(member))
            json_add_copy(present, member->string, member);
    }
    AUTO(buffer_release) struct buffer merged = {0};
    json_print(&merged, present);
    if (merged.failed)
        return error_memory(err);
    return keep_text("metadata", buffer_text(&merged), arena, &task->metadata, err);
}

enum subtx_status task_edit(struct task *task, const cJSON *fields, struct arena *arena,
                            struct subtx_error *err)
{
    const char *owner = task->owner;
    TRY(edit_text(fields, "subject", arena, &task->subject, err));
    TRY(edit_text(fields, "description", arena, &task->description, err));
    TRY(edit_text(fields, "active_form", arena, &task->active_form, err));
    TRY(edit_text(fields, "owner", arena, &task->owner, err));
    TRY(edit_status(task, fields, err));
    TRY(merge_metadata(task, fields, arena, err));
    int64_t position = (int64_t)task->position;
    TRY(json_get_integer(fields, "position", JSON_OPTIONAL, 0, INT32_MAX, &position, err));
    task->position = (uint64_t)position;

    if (text_is_blank(task->subject))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "a task needs a `subject` that is not blank");
    if (*owner && *task->owner && strcmp(owner, task->owner) != 0)
        return error_set(err, SUBTX_CONFLICT, "owned",
                         "task %" PRIu64 " belongs to %.200s; take another, or first release it "
                         "with an empty owner",
                         task->id, owner);
    return SUBTX_OK;
}

/* Records and JSON */

static void list_fields(struct fields *fields, void *item)
{
    struct task *task = item;
    FIELD_NUMBER(fields, task->id, UINT64_MAX);
    field_text(fields, &task->subject);
    field_text(fields, &task->description);
    field_text(fields, &task->active_form);
    field_text(fields, &task->owner);
    field_text(fields, &task->metadata);
    FIELD_NUMBER(fields, task->status, TASK_COMPLETED);
    FIELD_NUMBER(fields, task->position, UINT64_MAX);
    FIELD_NUMBER(fields, task->created_ms, UINT64_MAX);
    FIELD_NUMBER(fields, task->updated_ms, UINT64_MAX);
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        for (size_t i = 0, count = field_count(fields, task->links[side].count); i < count; i++) {
            if (fields->arena)
                task_link(task, side, decode_number(&fields->in), fields->arena);
            else
                encode_number(fields->out, task_linked(task, side, i));
        }
    }
}

const struct record_type task_record = {"a task's record is malformed", sizeof(struct task),
                                        list_fields};

static void add_id(cJSON *out, const char *key, uint64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, id);
    json_add_string(out, key, text);
}

cJSON *task_json(const struct task *task, const char *session)
{
    cJSON *out = cJSON_CreateObject();
    add_id(out, "id", task->id);
    json_add_string(out, "session", session);
    json_add_string(out, "subject", task->subject);
    json_add_string(out, "description", task->description);
    json_add_string(out, "active_form", task->active_form);
    json_add_string(out, "status", task_status_name(task->status));
    json_add_string(out, "owner", *task->owner ? task->owner : NULL);
    json_add_integer(out, "position", (int64_t)task->position);
    for (enum link_side side = 0; side < LINK_SIDES; side++) {
        cJSON *ids = json_add_array(out, side == LINK_BLOCKS ? "blocks" : "blocked_by");
        for (size_t i = 0; i < task->links[side].count; i++)
            add_id(ids, NULL, task_linked(task, side, i));
    }
    json_add_stored(out, "metadata", task->metadata);
    json_add_time(out, "created_at", (int64_t)task->created_ms);
    json_add_time(out, "updated_at", (int64_t)task->updated_ms);
    return out;
}
