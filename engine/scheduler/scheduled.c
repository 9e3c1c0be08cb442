#include "engine/scheduler/scheduled.h"

#include "engine/agent/scope_json.h"
#include "engine/chat/chats.h"
#include "engine/json/print.h"
#include "engine/request/projects.h"
#include "engine/text/space.h"

#include <string.h>

/* The last moment that RFC 3339 can write. */
#define LATEST_MS UINT64_C(253402300799999)

#define invalid(err, ...) error_set(err, SUBTX_INVALID, "invalid_argument", __VA_ARGS__)

/* Puts the field's name before an error about its value. Passes other statuses through. */
static enum subtx_status blame(const char *key, enum subtx_status status, struct subtx_error *err)
{
    if (status == SUBTX_OK || status == SUBTX_IO)
        return status;
    char code[sizeof err->code];
    memcpy(code, err->code, sizeof code);
    return error_set(err, SUBTX_INVALID, code, "`%s`: %s", key, err->message);
}

static bool is_given(const cJSON *fields, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(fields, key) != NULL;
}

static enum subtx_status change_text(const cJSON *fields, const char *key, enum json_need need,
                                     struct arena *arena, const char **text,
                                     struct subtx_error *err)
{
    if (*text && !is_given(fields, key))
        return SUBTX_OK;
    const char *given = NULL;
    TRY(json_get_string(fields, key, need, &given, err));
    if (given ? text_is_blank(given) : need == JSON_REQUIRED)
        return invalid(err, "`%s` must not be blank", key);
    *text = given ? arena_text(arena, given) : NULL;
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

static enum subtx_status read_target(struct scheduled *schedule, const cJSON *target,
                                     struct arena *arena, struct subtx_error *err)
{
    TRY(json_check_fields(target, (const char *const[]){"channel", "chatId", NULL}, err));
    const char *name = NULL;
    const struct channel *channel = NULL;
    TRY(json_get_string(target, "channel", JSON_REQUIRED, &name, err));
    TRY(channel_find(name, &channel, err));
    schedule->channel = channel->name;
    TRY(chats_read_id(target, "chatId", arena, &schedule->chat, err));
    if (schedule->chat && text_is_blank(schedule->chat))
        return invalid(err, "`chatId` must not be blank; leave it out to mean every known chat");
    if (schedule->chat && strstr(schedule->chat, "://"))
        return invalid(err, "`chatId` is the name or id of a chat in the config, not an address");
    return SUBTX_OK;
}

static enum subtx_status read_scope(const cJSON *object, const struct scheduled_rules *rules,
                                    struct subtx_scope **scope, struct subtx_error *err)
{
    AUTO(subtx_scope_free_pointer) struct subtx_scope *parsed = NULL;
    TRY(blame("scope", scope_from_json(object, rules->root, &parsed, err), err));
    if (rules->has_ceiling) {
        enum subtx_status status = scope_check_within(parsed, rules->ceiling, err);
        if (status == SUBTX_DENIED)
            return error_set(err, SUBTX_INVALID, "scope_too_wide",
                             "`scope` passes the server's: %s", err->message);
        TRY(status);
    }
    *scope = take_pointer(&parsed);
    return SUBTX_OK;
}

static enum subtx_status change_scope(struct scheduled *schedule, const cJSON *fields,
                                      const struct scheduled_rules *rules, struct arena *arena,
                                      struct subtx_error *err)
{
    const cJSON *object = NULL;
    TRY(json_get_object(fields, "scope", JSON_OPTIONAL, &object, err));
    schedule->scope = NULL;
    if (!object)
        return SUBTX_OK;
    AUTO(subtx_scope_free_pointer) struct subtx_scope *scope = NULL;
    TRY(read_scope(object, rules, &scope, err));
    schedule->scope = json_print_in(arena, object);
    return schedule->scope ? SUBTX_OK : error_memory(err);
}

enum subtx_status scheduled_change(struct scheduled *schedule, const cJSON *fields,
                                   const struct scheduled_rules *rules, int64_t now_ms,
                                   struct arena *arena, struct subtx_error *err)
{
    static const char *const known[] = {"name",  "schedule", "prompt", "enabled", "target",
                                        "scope", "verify",   "dryRun", "review",  NULL};
    TRY(json_check_fields(fields, known, err));
    const struct scheduled before = *schedule;
    if (!before.name) {
        schedule->enabled = true;
        schedule->created_ms = now_ms;
    }
    TRY(change_text(fields, "name", JSON_REQUIRED, arena, &schedule->name, err));
    if (strlen(schedule->name) > SCHEDULED_NAME_LIMIT_BYTES || strpbrk(schedule->name, "\r\n"))
        return invalid(err, "`name` must be one line of at most %d bytes",
                       SCHEDULED_NAME_LIMIT_BYTES);
    TRY(change_text(fields, "schedule", JSON_REQUIRED, arena, &schedule->expression, err));
    TRY(blame("schedule", cron_parse(schedule->expression, &schedule->cron, err), err));
    TRY(change_text(fields, "prompt", JSON_REQUIRED, arena, &schedule->prompt, err));
    TRY(change_text(fields, "verify", JSON_OPTIONAL, arena, &schedule->verify, err));
    TRY(json_get_bool(fields, "enabled", JSON_OPTIONAL, &schedule->enabled, err));
    TRY(json_get_bool(fields, "dryRun", JSON_OPTIONAL, &schedule->dry_run, err));
    TRY(json_get_bool(fields, "review", JSON_OPTIONAL, &schedule->review, err));

    if (is_given(fields, "target")) {
        const cJSON *target = NULL;
        TRY(json_get_object(fields, "target", JSON_OPTIONAL, &target, err));
        schedule->channel = schedule->chat = NULL;
        if (target)
            TRY(blame("target", read_target(schedule, target, arena, err), err));
    }
    if (is_given(fields, "scope"))
        TRY(change_scope(schedule, fields, rules, arena, err));

    /* Times that went by under another expression, or while it was off, were not missed. */
    if (!before.enabled || strcmp(before.expression, schedule->expression) != 0)
        schedule->since_ms = now_ms;
    return SUBTX_OK;
}

int64_t scheduled_next_ms(const struct scheduled *schedule)
{
    return schedule->enabled ? cron_next_ms(&schedule->cron, schedule->since_ms) : 0;
}

static enum subtx_status take_scope(const struct scheduled *schedule,
                                    const struct scheduled_rules *rules, struct request *request,
                                    struct subtx_error *err)
{
    /* Checked again, since the schedule may come from a shell or from a server with a wider scope.
     */
    AUTO_JSON cJSON *object = NULL;
    TRY(json_parse(bytes_of(schedule->scope), &object, err));
    struct subtx_scope *scope = NULL;
    TRY(read_scope(object, rules, &scope, err));
    struct subtx_scope *outer = request->scope;
    request->scope = scope;
    if (rules->has_ceiling) {
        request->ceiling = outer;
        return SUBTX_OK;
    }
    /* Flags that only protect or hide set no ceiling, and still hold. */
    AUTO(subtx_scope_free_pointer) struct subtx_scope *guards = outer;
    for (size_t i = 0; guards && i < scope_rule_count(guards); i++) {
        struct scope_rule guard = scope_rule_at(guards, i);
        TRY(subtx_scope_add(scope, guard.rule, *guard.pattern ? guard.pattern : ".", err));
    }
    return SUBTX_OK;
}

enum subtx_status scheduled_request(const struct scheduled *schedule,
                                    const struct request *defaults,
                                    const struct scheduled_rules *rules, struct request *request,
                                    struct subtx_error *err)
{
    TRY(request_copy(defaults, request, err));
    request->kind = REQUEST_RUN;
    request->folder = NULL;
    request->instruction = schedule->prompt;
    request->description = arena_format(&request->arena, "schedule %s", schedule->name);
    request->invocation = schedule->last.transaction;
    request->dry_run |= schedule->dry_run;
    request->review |= schedule->review;
    request_prefer_draft(request);
    if (schedule->verify)
        list_add(&request->verify, &request->arena, schedule->verify);
    if (request->arena.failed)
        return error_memory(err);
    if (schedule->scope)
        TRY(take_scope(schedule, rules, request, err));
    return projects_fit_request(request, err);
}

const char *last_status_name(enum last_status status)
{
    static const char *const names[] = {NULL,      "running",     "committed",
                                        "dry_run", "rolled_back", "unrecovered",
                                        "refused", "interrupted", "waiting"};
    return names[status];
}

cJSON *scheduled_json(const struct scheduled *schedule)
{
    static const char *const deliveries[] = {NULL, "sending", "sent", "failed"};
    cJSON *out = cJSON_CreateObject();
    json_add_string(out, "id", schedule->id);
    json_add_string(out, "name", schedule->name);
    json_add_string(out, "schedule", schedule->expression);
    json_add_string(out, "prompt", schedule->prompt);
    json_add_bool(out, "enabled", schedule->enabled);
    if (schedule->channel) {
        cJSON *target = json_add_object(out, "target");
        json_add_string(target, "channel", schedule->channel);
        if (schedule->chat)
            json_add_string(target, "chatId", schedule->chat);
    } else {
        json_add_null(out, "target");
    }
    json_add_stored(out, "scope", schedule->scope ? schedule->scope : "null");
    json_add_string(out, "verify", schedule->verify);
    json_add_bool(out, "dryRun", schedule->dry_run);
    json_add_bool(out, "review", schedule->review);
    json_add_time(out, "createdAt", schedule->created_ms);
    json_add_time(out, "nextRun", scheduled_next_ms(schedule));
    json_add_time(out, "lastRun", schedule->last.started_ms);
    json_add_string(out, "lastStatus", last_status_name(schedule->last.status));
    json_add_string(out, "lastError", schedule->last.error);
    json_add_string(out, "lastDelivery", deliveries[schedule->last.delivery]);
    json_add_string(out, "lastTransaction", schedule->last.transaction);
    return out;
}

static void list_fields(struct fields *fields, void *item)
{
    struct scheduled *schedule = item;
    field_text(fields, &schedule->id);
    field_text(fields, &schedule->name);
    field_text(fields, &schedule->expression);
    field_text(fields, &schedule->prompt);
    FIELD_NUMBER(fields, schedule->enabled, true);
    field_optional(fields, &schedule->channel);
    field_optional(fields, &schedule->chat);
    field_optional(fields, &schedule->scope);
    field_optional(fields, &schedule->verify);
    FIELD_NUMBER(fields, schedule->dry_run, true);
    FIELD_NUMBER(fields, schedule->created_ms, LATEST_MS);
    FIELD_NUMBER(fields, schedule->since_ms, LATEST_MS);
    FIELD_NUMBER(fields, schedule->last.started_ms, LATEST_MS);
    FIELD_NUMBER(fields, schedule->last.status, LAST_WAITING);
    FIELD_NUMBER(fields, schedule->last.delivery, DELIVERY_FAILED);
    field_optional(fields, &schedule->last.error);
    field_optional(fields, &schedule->last.transaction);
    size_t tail = field_tail_start(fields);
    FIELD_NUMBER(fields, schedule->review, true);
    field_tail_end(fields, tail);
}

const struct record_type scheduled_record = {"a task is malformed", sizeof(struct scheduled),
                                             list_fields};
