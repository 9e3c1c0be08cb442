#include "engine/hooks/watch.h"

#include "engine/hooks/dialect.h"
#include "engine/json/print.h"
#include "engine/text/name.h"
#include "journal/base/path.h"
#include "journal/os/clock.h"

#include <inttypes.h>
#include <string.h>

/* The names of memos. The first holds `known` and `place`, for as long as there is a call. */
#define WATCH_MEMO "hooks/watch"
#define CALL_MEMOS "hooks/call/"

enum {
    WAIT_MS = 10000, /* for the hook of another call */
};

/* A call as the text of a memo */

static const char *print_call(struct arena *arena, const struct pending *call)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    json_add_integer(json, "state", call->state);
    json_add_string(json, "session", call->session);
    json_add_string(json, "sub_agent", call->sub_agent);
    json_add_string(json, "id", call->id);
    json_add_string(json, "key", call->work.key);
    json_add_string(json, "agent", call->work.agent);
    json_add_string(json, "description", call->work.description);
    json_add_string(json, "task", call->task);
    json_add_string(json, "tool", call->tool);
    json_add_string(json, "summary", call->summary);
    json_add_integer(json, "started_ms", call->started_ms);
    json_add_bool(json, "is_command", call->is_command);
    json_add_bool(json, "has_missed", call->has_missed);
    json_add_bool(json, "is_listed", call->is_listed);
    cJSON *files = json_add_array(json, "files");
    for (size_t i = 0; i < call->files.count; i++) {
        const struct pending_file *file = call->files.items[i];
        cJSON *entry = json_add_object(files, NULL);
        json_add_path(entry, "path", file->path);
        json_add_bool(entry, "is_outdated", file->is_outdated);
        json_add_bool(entry, "is_taken", file->is_taken);
        json_add_bool(entry, "is_doubtful", file->is_doubtful);
        json_add_bool(entry, "removes", file->intent.removes);
        json_add_bool(entry, "edits", file->intent.edits);
        json_add_integer(entry, "result", file->intent.result);
        json_add_integer(entry, "sum_before", file->intent.sum_before);
        json_add_integer(entry, "sum_added", file->intent.sum_added);
        cJSON *lines = json_add_array(entry, "lines");
        for (size_t j = 0; j < INTENT_LINES && file->intent.lines[j]; j++)
            json_add_integer(json_add_object(lines, NULL), "digest", file->intent.lines[j]);
    }
    return json_print_in(arena, json);
}

static void parse_file(struct arena *arena, const cJSON *entry, struct list *files)
{
    struct pending_file *file = arena_alloc(arena, sizeof *file);
    if (!list_add(files, arena, file))
        return;
    *file = (struct pending_file){
        .path = name_parse(arena, dialect_text(entry, "path")),
        .intent = {dialect_is_true(entry, "removes"), dialect_is_true(entry, "edits"),
                   .result = json_integer(entry, "result", 0),
                   .sum_before = json_integer(entry, "sum_before", 0),
                   .sum_added = json_integer(entry, "sum_added", 0)},
        .is_outdated = dialect_is_true(entry, "is_outdated"),
        .is_taken = dialect_is_true(entry, "is_taken"),
        .is_doubtful = dialect_is_true(entry, "is_doubtful"),
    };
    size_t count = 0;
    const cJSON *line = NULL;
    cJSON_ArrayForEach (line, json_member(entry, "lines"))
        if (count < INTENT_LINES)
            file->intent.lines[count++] = json_integer(line, "digest", 0);
}

static enum subtx_status parse_call(struct arena *arena, const struct memo *memo,
                                    struct pending *call, struct subtx_error *err)
{
    AUTO_JSON cJSON *json = NULL;
    TRY(json_parse(bytes_of(memo->text), &json, err));
    int64_t state = json_integer(json, "state", CALL_LAPSED);
    *call = (struct pending){
        .name = memo->name,
        .session = arena_text(arena, dialect_text(json, "session")),
        .sub_agent = arena_text(arena, dialect_text(json, "sub_agent")),
        .id = arena_text(arena, dialect_text(json, "id")),
        .work = {arena_text(arena, dialect_text(json, "key")),
                 arena_text(arena, dialect_text(json, "agent")),
                 arena_text(arena, dialect_text(json, "description"))},
        .task = arena_text(arena, dialect_text(json, "task")),
        .tool = arena_text(arena, dialect_text(json, "tool")),
        .summary = arena_text(arena, dialect_text(json, "summary")),
        .started_ms = json_integer(json, "started_ms", 0),
        .state =
            state == CALL_OPEN || state == CALL_BACKGROUND ? (enum call_state)state : CALL_LAPSED,
        .is_command = dialect_is_true(json, "is_command"),
        .has_missed = dialect_is_true(json, "has_missed"),
        .is_listed = dialect_is_true(json, "is_listed"),
        .kept = memo->kept,
    };
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(json, "files"))
        parse_file(arena, entry, &call->files);
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

/* Opening and saving */

bool watch_has_calls(struct subtx_journal *journal, bool counting_lapsed)
{
    AUTO(arena_release) struct arena arena = {0};
    struct subtx_error ignored;
    struct list memos = {0};
    if (journal_memos(journal, CALL_MEMOS, &arena, &memos, &ignored) != SUBTX_OK)
        return false;
    int64_t oldest_ms = clock_wall_ms() - CALL_KEPT_MS;
    for (size_t i = 0; i < memos.count; i++) {
        struct pending call;
        if (counting_lapsed || (parse_call(&arena, memos.items[i], &call, &ignored) == SUBTX_OK &&
                                (call.state != CALL_LAPSED || call.started_ms < oldest_ms)))
            return true;
    }
    return false;
}

static void know(struct watch *watch, const struct kept_version *given)
{
    struct kept_version *known =
        map_ensure(&watch->known_by_path, &watch->arena, bytes_of(given->path), sizeof *known);
    const char *path = arena_text(&watch->arena, given->path);
    if (!known || !path || (!known->path && !list_add(&watch->known, &watch->arena, known)))
        return;
    *known = (struct kept_version){path, given->version};
}

enum subtx_status watch_open(struct watch *watch, struct subtx_error *err)
{
    TRY(recording_open(watch->journal, WAIT_MS, &watch->recording, err));
    struct list memos = {0};
    TRY(recording_memos(watch->recording, CALL_MEMOS, &memos, err));
    for (size_t i = 0; i < memos.count; i++) {
        struct pending *call = arena_alloc(&watch->arena, sizeof *call);
        if (!list_add(&watch->calls, &watch->arena, call))
            return error_memory(err);
        TRY(parse_call(&watch->arena, memos.items[i], call, err));
    }
    struct list own = {0};
    TRY(recording_memos(watch->recording, WATCH_MEMO, &own, err));
    watch->is_stored = own.count > 0;
    if (!watch->is_stored)
        return recording_ended_since(watch->recording, &watch->place, NULL, err);
    const struct memo *memo = own.items[0];
    watch->place = strtoull(memo->text, NULL, 10);
    for (size_t i = 0; i < memo->kept.count; i++)
        know(watch, memo->kept.items[i]);
    return watch->arena.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status watch_save(struct watch *watch, struct subtx_error *err)
{
    bool has_calls = false;
    for (size_t i = 0; i < watch->calls.count; i++) {
        const struct pending *call = watch->calls.items[i];
        has_calls |= !call->is_dropped;
        if (call->is_dropped) {
            TRY(recording_drop_memo(watch->recording, call->name, err));
        } else if (call->is_changed) {
            struct memo memo = {call->name, print_call(&watch->arena, call), .kept = call->kept};
            TRY(recording_put_memo(watch->recording, &memo, err));
        }
    }
    struct memo own = {WATCH_MEMO, arena_format(&watch->arena, "%" PRIu64, watch->place),
                       .kept = watch_has_command(watch) ? watch->known : (struct list){0}};
    if (has_calls && (watch->is_changed || !watch->is_stored))
        TRY(recording_put_memo(watch->recording, &own, err));
    if (!has_calls && watch->is_stored)
        TRY(recording_drop_memo(watch->recording, WATCH_MEMO, err));
    return watch->arena.failed ? error_memory(err) : recording_save(watch->recording, err);
}

void watch_release(struct watch *watch)
{
    recording_close(watch->recording);
    arena_release(&watch->arena);
}

struct pending *watch_add_call(struct watch *watch)
{
    const struct pending *last =
        watch->calls.count ? watch->calls.items[watch->calls.count - 1] : NULL;
    uint64_t number = last ? strtoull(last->name + strlen(CALL_MEMOS), NULL, 10) + 1 : 0;
    const char *name = arena_format(&watch->arena, CALL_MEMOS "%020" PRIu64, number);
    struct pending *call = arena_alloc(&watch->arena, sizeof *call);
    if (!name || !call || !list_add(&watch->calls, &watch->arena, call))
        return NULL;
    *call = (struct pending){name, .started_ms = watch->now_ms, .is_changed = true};
    return call;
}

bool watch_has_command(const struct watch *watch)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        const struct pending *call = watch->calls.items[i];
        if (call->is_command && !call->is_dropped)
            return true;
    }
    return false;
}

struct pending_file *pending_file_of(const struct pending *call, const char *path)
{
    for (size_t i = 0; i < call->files.count; i++) {
        struct pending_file *file = call->files.items[i];
        if (strcmp(file->path, path) == 0)
            return file;
    }
    return NULL;
}

/* Changes */

enum source {
    SOURCE_TOOL,  /* it is what a tool said that it would write */
    SOURCE_SUBTX, /* it was found where subtx has changed something */
    SOURCE_ANYBODY,
};

static bool casts_doubt(const struct tool_intent *intent, const struct state *state,
                        enum source source)
{
    bool is_nothing = state->kind == KIND_ABSENT || state->size == 0;
    return source == SOURCE_ANYBODY || (source == SOURCE_SUBTX && (is_nothing || intent->edits));
}

/* `versions` are those that a call or subtx has left, by their paths. */
static void move_on(struct watch *watch, const struct map *versions, enum source source)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        for (size_t j = 0; j < call->kept.count; j++) {
            struct kept_version *kept = call->kept.items[j];
            const struct version *version = map_get(versions, bytes_of(kept->path));
            if (!version)
                continue;
            struct pending_file *file = pending_file_of(call, kept->path);
            if (file && !state_equal(&kept->version.state, &version->state))
                file->is_doubtful = casts_doubt(&file->intent, &version->state, source);
            kept->version = *version;
            call->is_changed = true;
        }
    }
}

enum subtx_status watch_adopt(struct watch *watch, struct pending *call, const struct list *changes,
                              enum evidence evidence, struct subtx_error *err)
{
    struct map versions = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct recorded_change *change = changes->items[i];
        map_put(&versions, &watch->arena, bytes_of(change->path), &change->after);
        if (!call->is_command) {
            know(watch, &(struct kept_version){change->path, change->after});
            watch->is_changed = true;
        }
    }
    call->has_adopted |= changes->count > 0;
    move_on(watch, &versions, evidence == EVIDENCE_EXACT ? SOURCE_TOOL : SOURCE_ANYBODY);
    return recording_adopt(watch->recording, &call->work, changes, evidence, err);
}

enum subtx_status watch_compare(struct watch *watch, const struct kept_version *kept,
                                struct list *changes, struct subtx_error *err)
{
    struct version now;
    TRY(recording_observe(watch->recording, kept->path, &now, err));
    if (state_equal(&kept->version.state, &now.state))
        return SUBTX_OK;
    struct recorded_change *change = arena_alloc(&watch->arena, sizeof *change);
    if (!list_add(changes, &watch->arena, change))
        return error_memory(err);
    *change = (struct recorded_change){kept->path, kept->version, now};
    return SUBTX_OK;
}

/* subtx's own work */

void watch_list_paths(const struct subtx_report *report, struct arena *arena, struct list *paths)
{
    list_add_all(paths, arena, report->written);
    list_add_all(paths, arena, report->deleted);
    for (size_t i = 0; i < report->moved.count; i++) {
        list_add(paths, arena, report->moved.items[i]->source);
        list_add(paths, arena, report->moved.items[i]->destination);
    }
}

static void lapse_undone(struct watch *watch, const char *key)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        if (strcmp(call->work.key, key) == 0) {
            call->state = CALL_LAPSED;
            call->is_changed = true;
        }
    }
}

/* A report need not name what is in a folder, or the folders that were made on the way. */
static enum subtx_status observe_landed(struct watch *watch, const struct list *paths,
                                        struct list *landed, struct subtx_error *err)
{
    struct map seen = {0};
    for (size_t i = 0; i < paths->count; i++) {
        TRY(recording_keep(watch->recording, paths->items[i], landed, err));
        for (struct bytes above = bytes_of(paths->items[i]);
             (above = path_parent(above)).size > 0 && !map_get(&seen, above);) {
            struct kept_version *folder = map_ensure(&seen, &watch->arena, above, sizeof *folder);
            if (!folder || !(folder->path = arena_bytes(&watch->arena, above)))
                return error_memory(err);
            TRY(recording_observe(watch->recording, folder->path, &folder->version, err));
            list_add(landed, &watch->arena, folder);
        }
    }
    return SUBTX_OK;
}

enum subtx_status watch_allow_for_subtx(struct watch *watch, struct subtx_error *err)
{
    struct list ended = {0};
    struct list paths = {0};
    TRY(recording_ended_since(watch->recording, &watch->place, &ended, err));
    for (size_t i = 0; i < ended.count; i++) {
        const struct ended_work *work = ended.items[i];
        watch_list_paths(work->report, &watch->arena, &paths);
        if (work->is_undo && work->target_key)
            lapse_undone(watch, work->target_key);
        watch->is_changed = true;
    }
    struct list landed = {0};
    struct map versions = {0};
    list_sort_unique(&paths);
    TRY(observe_landed(watch, &paths, &landed, err));
    for (size_t i = 0; i < landed.count; i++) {
        const struct kept_version *kept = landed.items[i];
        know(watch, kept);
        map_put(&versions, &watch->arena, bytes_of(kept->path), &kept->version);
    }
    move_on(watch, &versions, SOURCE_SUBTX);
    return watch->arena.failed ? error_memory(err) : SUBTX_OK;
}
