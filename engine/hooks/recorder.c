#include "engine/hooks/recorder.h"

#include "engine/hooks/commands.h"
#include "engine/hooks/edits.h"
#include "engine/hooks/missed.h"
#include "engine/hooks/notice.h"
#include "engine/hooks/state_files.h"
#include "engine/hooks/trail_entries.h"
#include "engine/text/name.h"
#include "journal/os/clock.h"

#include <string.h>

enum {
    SUMMARY_BYTES = 1 << 10,
};

/* Which calls an event ends */

/* The latest with that id that is open, else the latest; or NULL. */
static struct pending *find_call(struct watch *watch, const char *session, const char *id)
{
    const char *digest = state_files_name(&watch->arena, id);
    struct pending *found = NULL;
    for (size_t i = 0; digest && i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        if (strcmp(call->session, session) == 0 && strcmp(call->id, digest) == 0 &&
            (!found || found->state != CALL_OPEN || call->state == CALL_OPEN))
            found = call;
    }
    return found;
}

static bool ends_all(const struct hook_event *event)
{
    return event->kind == HOOK_SESSION_ENDS ||
           (event->kind == HOOK_CALLS_OVER && event->all_is_quiet);
}

static bool is_over(const struct visit *visit, const struct pending *call)
{
    const struct hook_event *event = visit->event;
    if (strcmp(call->session, visit->actor->session) != 0)
        return false;
    if (ends_all(event))
        return true;
    if (call->state != CALL_OPEN || strcmp(call->sub_agent, visit->actor->sub_agent) != 0)
        return false;
    return event->kind == HOOK_TURN_STARTS ||
           (event->kind == HOOK_CALLS_OVER && !(call->is_command && event->commands_run_on));
}

/* `visit` may be NULL. Gives the call whose end it tells, or NULL. */
static struct pending *mark_ends(struct watch *watch, const struct visit *visit)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        if (call->state != CALL_LAPSED &&
            (watch->now_ms - call->started_ms > CALL_OPEN_MS || (visit && is_over(visit, call))))
            call->end = END_UNTOLD;
    }
    if (!visit)
        return NULL;
    const struct hook_event *event = visit->event;
    const char *session = visit->actor->session;
    struct pending *other =
        *event->ended_call ? find_call(watch, session, event->ended_call) : NULL;
    if (other && other->state != CALL_LAPSED)
        other->end = END_UNTOLD;
    struct pending *own =
        event->kind == HOOK_CALL_ENDS ? find_call(watch, session, event->call.id) : NULL;
    if (own)
        own->end = event->call.failed ? END_FAILED : END_DONE;
    return own;
}

/* Comparing */

static bool starts(const struct visit *visit, enum tool_kind kind)
{
    return visit && visit->event->kind == HOOK_CALL_STARTS && visit->event->call.kind == kind;
}

/* A file tool waits for the whole tree only if an open command may have changed its very file. */
static enum subtx_status needs_tree(struct watch *watch, const struct visit *visit, bool *needs,
                                    struct subtx_error *err)
{
    bool is_of_files =
        visit && hook_is_of_call(visit->event) && visit->event->call.kind == TOOL_FILES;
    *needs = starts(visit, TOOL_COMMAND);
    for (size_t i = 0; i < watch->calls.count; i++) {
        const struct pending *call = watch->calls.items[i];
        *needs |= call->is_command &&
                  (call->end != END_NONE || (call->state != CALL_LAPSED && !is_of_files));
    }
    for (size_t i = 0; starts(visit, TOOL_FILES) && !*needs && i < visit->targets.count; i++)
        TRY(commands_may_have_changed(
            watch, ((const struct hook_target *)visit->targets.items[i])->path, needs, err));
    return SUBTX_OK;
}

static bool shares_path(const struct watch *watch, const struct visit *visit,
                        const struct pending *call)
{
    for (size_t i = 0; starts(visit, TOOL_FILES) && i < visit->targets.count; i++) {
        const struct hook_target *target = visit->targets.items[i];
        for (size_t j = 0; j < call->files.count; j++)
            if (strcmp(((const struct pending_file *)call->files.items[j])->path,
                       target->path + strlen(watch->root) + 1) == 0)
                return true;
    }
    return false;
}

static enum subtx_status compare(struct watch *watch, const struct visit *visit,
                                 struct pending *own, struct subtx_error *err)
{
    AUTO(comparison_release) struct comparison comparison = {0};
    bool has_tree = false;
    TRY(needs_tree(watch, visit, &has_tree, err));
    if (has_tree)
        TRY(commands_look(watch, &comparison, err));
    if (own)
        TRY(edits_compare(watch, own, HASTE_NOW, err));
    /* Newest first: one that was refused may be followed by another that writes the same. */
    for (size_t i = watch->calls.count; i-- > 0;) {
        struct pending *call = watch->calls.items[i];
        bool is_urgent =
            !visit || (has_tree && watch_has_command(watch)) || shares_path(watch, visit, call);
        if (call != own && call->state != CALL_LAPSED)
            TRY(edits_compare(watch, call, is_urgent ? HASTE_NOW : HASTE_NONE, err));
    }
    return has_tree ? commands_share_out(watch, &comparison, err) : SUBTX_OK;
}

/* Starting and ending */

static const char *summarise(struct watch *watch, const struct visit *visit)
{
    const struct hook_call *call = &visit->event->call;
    AUTO(buffer_release) struct buffer summary = {0};
    buffer_printf(&summary, "%s%s%s", call->tool, *call->text ? " " : "", call->text);
    for (size_t i = 0; i < visit->targets.count && summary.size < SUMMARY_BYTES; i++) {
        const struct hook_target *target = visit->targets.items[i];
        const char *path =
            name_show(&watch->arena, target->path + strlen(watch->root) + 1, NAME_IN_LINE);
        buffer_printf(&summary, " %s", path ? path : "");
    }
    return arena_buffer(&watch->arena, &summary);
}

static enum subtx_status start_call(struct watch *watch, const struct visit *visit,
                                    struct subtx_error *err)
{
    struct pending *call = watch_add_call(watch);
    if (!call)
        return error_memory(err);
    call->session = visit->actor->session;
    call->sub_agent = visit->actor->sub_agent;
    call->id = state_files_name(&watch->arena, visit->event->call.id);
    call->work = visit->actor->work;
    call->task = visit->actor->task;
    call->tool = visit->event->call.tool;
    call->summary = summarise(watch, visit);
    call->is_command = starts(visit, TOOL_COMMAND);
    TRY(edits_start(watch, call, &visit->targets, err));
    return notice_enrol(watch, call->session, err);
}

static enum subtx_status end_call(struct watch *watch, const struct visit *visit,
                                  struct pending *call, struct subtx_error *err)
{
    if (call->has_missed && call->end == END_DONE)
        TRY(recording_note_gap(watch->recording, &call->work,
                               "a command ran on after it seemed to have ended, and some of its "
                               "changes may not be recorded",
                               err));
    call->is_changed = true;
    if (call->end == END_UNTOLD) {
        call->state = CALL_LAPSED;
    } else if (call->end == END_DONE && visit && visit->event->call.runs_on) {
        call->state = CALL_BACKGROUND;
        call->started_ms = watch->now_ms;
    } else {
        call->is_dropped = true;
    }
    return SUBTX_OK;
}

static enum subtx_status end_calls(struct watch *watch, const struct visit *visit,
                                   struct subtx_error *err)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        if (call->end != END_NONE)
            TRY(end_call(watch, visit, call, err));
        call->is_dropped |= watch->now_ms - call->started_ms > CALL_KEPT_MS ||
                            (visit && ends_all(visit->event) && is_over(visit, call));
    }
    return SUBTX_OK;
}

static enum subtx_status note_unseen_start(struct watch *watch, const struct visit *visit,
                                           struct subtx_error *err)
{
    const struct hook_call *call = &visit->event->call;
    if (!visit->expects_start || call->failed || call->kind == TOOL_DELEGATION)
        return SUBTX_OK;
    const char *what = call->kind == TOOL_COMMAND ? "a command" : summarise(watch, visit);
    const char *gap = arena_format(&watch->arena, "%s was not recorded, as its start was missed",
                                   what ? what : "");
    return gap ? recording_note_gap(watch->recording, &visit->actor->work, gap, err)
               : error_memory(err);
}

static enum subtx_status rename_work(struct watch *watch, const struct actor *actor,
                                     struct subtx_error *err)
{
    for (size_t i = 0; i < watch->calls.count; i++) {
        struct pending *call = watch->calls.items[i];
        if (strcmp(call->work.key, actor->work.key) == 0) {
            call->work = actor->work;
            call->task = actor->task;
            call->is_changed = true;
        }
    }
    return recording_annotate(watch->recording, &actor->work, &(struct list){0}, err);
}

/* `visit` is NULL if there is no event. */
static enum subtx_status record(struct watch *watch, const struct visit *visit,
                                struct buffer *notice, struct subtx_error *err)
{
    TRY(watch_open(watch, err));
    TRY(missed_hand_over(watch->root, watch->recording, err));
    TRY(watch_allow_for_subtx(watch, err));
    if (visit && visit->actor->is_renamed)
        TRY(rename_work(watch, visit->actor, err));
    struct pending *own = mark_ends(watch, visit);
    TRY(compare(watch, visit, own, err));
    TRY(trail_entries_add(watch, err));
    TRY(end_calls(watch, visit, err));
    if (starts(visit, TOOL_FILES) || starts(visit, TOOL_COMMAND))
        TRY(start_call(watch, visit, err));
    if (visit && visit->event->kind == HOOK_CALL_ENDS && !own)
        TRY(note_unseen_start(watch, visit, err));
    if (visit && visit->event->kind == HOOK_TURN_STARTS && !*visit->actor->sub_agent)
        TRY(notice_take(watch, visit->actor->session, notice, err));
    return watch_save(watch, err);
}

enum subtx_status recorder_visit(struct subtx_journal *journal, const struct visit *visit,
                                 struct buffer *notice, struct subtx_error *err)
{
    AUTO(watch_release)
    struct watch watch = {journal, subtx_journal_root(journal), .now_ms = visit->now_ms};
    return record(&watch, visit, notice, err);
}

enum subtx_status recorder_catch_up(struct subtx_journal *journal, struct subtx_error *err)
{
    AUTO(watch_release)
    struct watch watch = {journal, subtx_journal_root(journal), .now_ms = clock_wall_ms()};
    if (!watch_has_calls(journal, false) && !missed_any(watch.root))
        return SUBTX_OK;
    return record(&watch, NULL, NULL, err);
}

static enum subtx_status allow_for_landing(struct watch *watch, struct subtx_error *err)
{
    TRY(watch_open(watch, err));
    TRY(watch_allow_for_subtx(watch, err));
    return watch_save(watch, err);
}

void recorder_note_landing(struct subtx_journal *journal)
{
    AUTO(watch_release)
    struct watch watch = {journal, subtx_journal_root(journal), .now_ms = clock_wall_ms()};
    /* After a failure the next event does it, with the files as they are by then. */
    struct subtx_error ignored;
    if (watch_has_calls(journal, true))
        (void)allow_for_landing(&watch, &ignored);
}
