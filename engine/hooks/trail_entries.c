#include "engine/hooks/trail_entries.h"

#include "engine/hooks/state_files.h"
#include "engine/json/print.h"

#include <string.h>

/* One for each work that has not begun: its entries, each on a line. */
#define HELD_MEMOS "hooks/held/"

enum {
    HELD_BYTES = 16 << 10, /* the latest are kept */
    HELD_WORKS = 16,
};

static const char *print_task(struct arena *arena, const char *task)
{
    AUTO_JSON cJSON *entry = cJSON_CreateObject();
    json_add_string(entry, "kind", "task");
    json_add_integer(entry, "depth", 1);
    json_add_string(entry, "text", task);
    return json_print_in(arena, entry);
}

static const char *print_call(struct arena *arena, const struct pending *call)
{
    AUTO_JSON cJSON *entry = cJSON_CreateObject();
    json_add_string(entry, "kind", "call");
    json_add_integer(entry, "depth", 1);
    json_add_string(entry, "tool", call->tool);
    json_add_string(entry, "summary", call->summary);
    if (call->end == END_DONE || call->end == END_FAILED)
        json_add_bool(entry, "ok", call->end == END_DONE);
    else
        json_add_null(entry, "ok");
    json_add_null(entry, "exit_code");
    json_add_string(entry, "output", "");
    return json_print_in(arena, entry);
}

static bool is_due(const struct pending *call)
{
    if (call->state == CALL_BACKGROUND)
        return false;
    bool is_told = call->end == END_DONE || call->end == END_FAILED;
    return is_told || (!call->is_listed && (call->end != END_NONE || call->has_adopted));
}

/* Makes room for one more. */
static enum subtx_status drop_oldest(struct watch *watch, struct subtx_error *err)
{
    struct list all = {0};
    TRY(recording_memos(watch->recording, HELD_MEMOS, &all, err));
    if (all.count < HELD_WORKS)
        return SUBTX_OK;
    const struct memo *oldest = all.items[0];
    for (size_t i = 1; i < all.count; i++) {
        const struct memo *memo = all.items[i];
        oldest = memo->put_ms < oldest->put_ms ? memo : oldest;
    }
    return recording_drop_memo(watch->recording, oldest->name, err);
}

static enum subtx_status hold(struct watch *watch, const char *name, const struct list *entries,
                              struct subtx_error *err)
{
    AUTO(buffer_release) struct buffer lines = {0};
    for (size_t i = 0; i < entries->count; i++)
        buffer_printf(&lines, "%s\n", (const char *)entries->items[i]);
    if (lines.failed)
        return error_memory(err);
    struct bytes kept = buffer_bytes(&lines);
    while (kept.size > HELD_BYTES)
        bytes_take_until(&kept, '\n');
    return recording_put_memo(watch->recording, &(struct memo){name, .text = kept.data}, err);
}

/* `call` is one of that work's, and `due` are the new entries. */
static enum subtx_status tell_work(struct watch *watch, const struct pending *call,
                                   const struct list *due, struct subtx_error *err)
{
    struct arena *arena = &watch->arena;
    enum work_standing standing = WORK_NOT_BEGUN;
    TRY(recording_find_work(watch->recording, call->work.key, &standing, err));
    if (standing != WORK_BEGINS && due->count == 0)
        return SUBTX_OK;
    const char *digest = state_files_name(arena, call->work.key);
    const char *name = digest ? arena_format(arena, HELD_MEMOS "%s", digest) : NULL;
    if (!name)
        return error_memory(err);
    struct list held = {0};
    struct list entries = {0};
    TRY(recording_memos(watch->recording, name, &held, err));
    if (standing == WORK_BEGINS && *call->task)
        list_add(&entries, arena, print_task(arena, call->task));
    const struct memo *memo = held.count > 0 ? held.items[0] : NULL;
    for (struct bytes rest = bytes_of(memo ? memo->text : ""); rest.size > 0;)
        list_add(&entries, arena, arena_bytes(arena, bytes_take_until(&rest, '\n')));
    list_add_all(&entries, arena, *due);
    if (standing == WORK_NOT_BEGUN) {
        TRY(memo ? SUBTX_OK : drop_oldest(watch, err));
        return hold(watch, name, &entries, err);
    }
    TRY(memo ? recording_drop_memo(watch->recording, name, err) : SUBTX_OK);
    return recording_annotate(watch->recording, &call->work, &entries, err);
}

enum subtx_status trail_entries_add(struct watch *watch, struct subtx_error *err)
{
    struct list keys = {0};
    for (size_t i = 0; i < watch->calls.count; i++) {
        const struct pending *first = watch->calls.items[i];
        if (list_has(&keys, first->work.key) || !list_add(&keys, &watch->arena, first->work.key))
            continue;
        struct list due = {0};
        for (size_t j = i; j < watch->calls.count; j++) {
            struct pending *call = watch->calls.items[j];
            if (strcmp(call->work.key, first->work.key) == 0 && is_due(call)) {
                list_add(&due, &watch->arena, print_call(&watch->arena, call));
                call->is_listed = call->is_changed = true;
            }
        }
        TRY(tell_work(watch, first, &due, err));
    }
    return SUBTX_OK;
}
