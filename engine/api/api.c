#include "engine/api/api.h"

#include "engine/request/cure.h"

#include <string.h>

#define COLLECTION "/api/tasks"

struct call {
    struct scheduler *scheduler;
    struct arena arena;
    const char *id;
    cJSON *fields;
    struct api_reply *reply;
};

static void call_release(struct call *call)
{
    cJSON_Delete(call->fields);
    arena_release(&call->arena);
}

void api_refuse(struct api_reply *reply, enum api_status status, const char *message)
{
    buffer_release(&reply->json);
    reply->json = (struct buffer){0};
    reply->status = status;
    json_open_object(&reply->json, NULL);
    json_put_string(&reply->json, "error", message);
    json_close_object(&reply->json);
}

enum subtx_status api_put_tasks(struct buffer *out, struct timetable *timetable,
                                struct subtx_error *err)
{
    AUTO(arena_release) struct arena arena = {0};
    struct list tasks = {0};
    if (timetable)
        TRY(timetable_list(timetable, &arena, &tasks, err));
    json_open_array(out, NULL);
    for (size_t i = 0; i < tasks.count; i++)
        scheduled_put_json(out, NULL, tasks.items[i]);
    json_close_array(out);
    return out->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status list_tasks(struct call *call, struct subtx_error *err)
{
    return api_put_tasks(&call->reply->json, scheduler_timetable(call->scheduler), err);
}

static enum subtx_status add_task(struct call *call, struct subtx_error *err)
{
    struct scheduled task;
    TRY(scheduler_add(call->scheduler, call->fields, &call->arena, &task, err));
    scheduled_put_json(&call->reply->json, NULL, &task);
    return SUBTX_OK;
}

static enum subtx_status get_task(struct call *call, struct subtx_error *err)
{
    struct scheduled task;
    TRY(timetable_get(scheduler_timetable(call->scheduler), call->id, &call->arena, &task, err));
    scheduled_put_json(&call->reply->json, NULL, &task);
    return SUBTX_OK;
}

static enum subtx_status change_task(struct call *call, struct subtx_error *err)
{
    TRY(scheduler_change(call->scheduler, call->id, call->fields, err));
    buffer_append_text(&call->reply->json, API_DONE);
    return SUBTX_OK;
}

static enum subtx_status remove_task(struct call *call, struct subtx_error *err)
{
    TRY(timetable_remove(scheduler_timetable(call->scheduler), call->id, err));
    buffer_append_text(&call->reply->json, API_DONE);
    return SUBTX_OK;
}

static void on_run_ended(void *context, const struct firing_report *report)
{
    struct api_reply *reply = context;
    if (report->was_dropped) {
        api_refuse(reply, API_NOT_FOUND, report->last.error);
    } else {
        reply->status = API_OK;
        firing_report_put_json(&reply->json, report);
    }
    reply->ready(reply);
}

static enum subtx_status run_task(struct call *call, struct subtx_error *err)
{
    return scheduler_run(call->scheduler, call->id, on_run_ended, call->reply, err);
}

static const struct route {
    const char *method;
    const char *after_id; /* NULL if the path has no id */
    bool has_body;
    enum api_status success; /* 0 if the reply comes later */
    enum subtx_status (*handle)(struct call *call, struct subtx_error *err);
} routes[] = {
    {"GET", NULL, false, API_OK, list_tasks},   {"POST", NULL, true, API_CREATED, add_task},
    {"GET", "", false, API_OK, get_task},       {"PATCH", "", true, API_OK, change_task},
    {"DELETE", "", false, API_OK, remove_task}, {"POST", "/run", false, 0, run_task},
};

/* A slash at the end of the path means nothing. */
static const struct route *find_route(const char *method, const char *path, struct bytes *id)
{
    if (!bytes_start_with(bytes_of(path), bytes_of(COLLECTION)))
        return NULL;
    struct bytes rest = bytes_of(path + strlen(COLLECTION));
    if (rest.size > 0 && rest.data[rest.size - 1] == '/')
        rest.size--;
    if (rest.size > 0) {
        if (rest.data[0] != '/')
            return NULL;
        *id = (struct bytes){rest.data + 1, strcspn(rest.data + 1, "/")};
        rest = (struct bytes){id->data + id->size, rest.size - 1 - id->size};
    }
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        const char *after_id = routes[i].after_id;
        if (strcmp(routes[i].method, method) == 0 &&
            (after_id ? id->data && bytes_equal(rest, bytes_of(after_id)) : !id->data))
            return &routes[i];
    }
    return NULL;
}

static enum subtx_status dispatch(struct call *call, const char *method, const char *path,
                                  struct bytes body, struct subtx_error *err)
{
    struct bytes id = {0};
    const struct route *route = find_route(method, path, &id);
    if (!route)
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "there is no such route; use GET or POST " COLLECTION
                         ", GET, PATCH or DELETE " COLLECTION "/ID, or POST " COLLECTION "/ID/run");
    call->id = arena_bytes(&call->arena, id);
    if (!call->id)
        return error_memory(err);
    if (route->has_body)
        TRY(json_parse_saved(body, &call->fields, err));
    TRY(route->handle(call, err));
    call->reply->status = route->success;
    return SUBTX_OK;
}

void api_handle(struct scheduler *scheduler, const char *method, const char *path,
                struct bytes body, struct api_reply *reply)
{
    AUTO(call_release) struct call call = {.scheduler = scheduler, .reply = reply};
    struct subtx_error err;
    switch (dispatch(&call, method, path, body, &err)) {
    case SUBTX_OK:
        break;
    case SUBTX_INVALID:
        api_refuse(reply, API_BAD_REQUEST, err.message);
        break;
    case SUBTX_NOT_FOUND:
        api_refuse(reply, API_NOT_FOUND, err.message);
        break;
    case SUBTX_CLAIMED:
    case SUBTX_CONFLICT:
    case SUBTX_LIMIT:
        api_refuse(reply, API_CONFLICT, err.message);
        break;
    default:
        api_refuse(reply, API_FAILED, error_with_cure(&err).message);
    }
}
