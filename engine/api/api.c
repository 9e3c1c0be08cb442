#include "engine/api/api.h"

#include "engine/request/cure.h"
#include "engine/verbs/common/table.h"
#include "engine/verbs/common/verb.h"

#include <string.h>

void api_refuse(struct api_reply *reply, enum api_status status, const char *message)
{
    cJSON_Delete(reply->value);
    reply->status = status;
    reply->value = cJSON_CreateObject();
    json_add_string(reply->value, "error", message);
}

static void on_run_ended(void *context, const struct occurrence_report *report)
{
    struct api_reply *reply = context;
    if (report->was_dropped) {
        api_refuse(reply, API_NOT_FOUND, report->last.error);
    } else {
        reply->status = API_OK;
        reply->value = occurrence_report_json(report);
    }
    reply->ready(reply);
}

/* A slash at the end of the path means nothing. */
static bool path_matches(const char *pattern, const char *path, struct bytes *id)
{
    const char *place = strstr(pattern, "ID");
    size_t fixed = place ? (size_t)(place - pattern) : strlen(pattern);
    if (strncmp(pattern, path, fixed) != 0)
        return false;
    *id = (struct bytes){path + fixed, place ? strcspn(path + fixed, "/") : 0};
    struct bytes rest = bytes_of(id->data + id->size);
    if (rest.size > 0 && rest.data[rest.size - 1] == '/')
        rest.size--;
    return (!place || id->size > 0) && bytes_equal(rest, bytes_of(place ? place + 2 : ""));
}

static enum subtx_status find_route(const char *method, const char *path, const struct verb **verb,
                                    struct bytes *id, struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer known = {0};
    for (size_t i = 0; (*verb = verb_at(i)); i++) {
        if (!(*verb)->route.method)
            continue;
        if (strcmp((*verb)->route.method, method) == 0 &&
            path_matches((*verb)->route.path, path, id))
            return SUBTX_OK;
        buffer_printf(&known, "%s%s %s", known.size ? ", " : "", (*verb)->route.method,
                      (*verb)->route.path);
    }
    return error_set(err, SUBTX_NOT_FOUND, "not_found", "there is no such route; use %s",
                     buffer_text(&known));
}

static enum subtx_status dispatch(struct scheduler *scheduler, const char *method, const char *path,
                                  struct bytes text, struct api_reply *reply,
                                  struct subtx_error *err)
{
    const struct verb *verb = NULL;
    struct bytes id = {0};
    TRY(find_route(method, path, &verb, &id, err));
    AUTO_JSON cJSON *arguments = cJSON_CreateObject();
    json_add_bytes(arguments, "id", id);
    TRY(json_check(arguments, err));
    AUTO_JSON cJSON *body = NULL;
    if (verb->route.has_body)
        TRY(json_parse_saved(text, &body, err));
    AUTO(arena_release) struct arena arena = {0};
    struct call call = {FRONT_HTTP,
                        arguments,
                        .arena = &arena,
                        .body = body,
                        .scheduler = scheduler,
                        .reply_later = on_run_ended,
                        .context = reply};
    AUTO(result_release) struct result result = {0};
    TRY(verb->handle(&call, &result, err));
    if (verb->route.replies_later)
        return SUBTX_OK;
    reply->status = verb->effect == EFFECT_ADDS ? API_CREATED : API_OK;
    reply->value = take_pointer(&result.value);
    return SUBTX_OK;
}

void api_handle(struct scheduler *scheduler, const char *method, const char *path,
                struct bytes body, struct api_reply *reply)
{
    struct subtx_error err;
    switch (dispatch(scheduler, method, path, body, reply, &err)) {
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
