#include "engine/cli/reception.h"

#include "engine/hooks/health.h"
#include "engine/hooks/missed.h"
#include "engine/hooks/places.h"
#include "engine/hooks/recorder.h"
#include "engine/hooks/subprocess.h"
#include "engine/hooks/translate.h"
#include "engine/hooks/words.h"
#include "engine/request/config.h"
#include "journal/interface/project.h"
#include "journal/os/clock.h"

#include <string.h>

enum {
    READING_MS = 5000,
    OPENING_S = 5,
    FILES_MS = 15000,
    TREES_MS = 40000, /* a first baseline may have to copy much */
    WHOLE_MS = 45000,
    PROMPT_BYTES = 2 << 10,
    COMMAND_BYTES = 1 << 10,
};

struct reception {
    const struct hooked_agent *agent;
    struct bytes text;
    struct arena arena;
    cJSON *json;
    struct hook_event event;
    struct actor actor;
    struct list projects; /* struct project */
};

struct project {
    struct request settings;
    struct visit visit;
    bool is_named; /* the call is made there, so that it may be the first to need a store */
};

static void reception_release(struct reception *reception)
{
    for (size_t i = 0; i < reception->projects.count; i++)
        request_release(&((struct project *)reception->projects.items[i])->settings);
    cJSON_Delete(reception->json);
    arena_release(&reception->arena);
}

/* Which projects */

static enum subtx_status read_settings(const char *root, struct request *settings, bool *records,
                                       struct subtx_error *err)
{
    AUTO(config_release) struct config config = {0};
    settings->root = root;
    TRY(config_load(root, &config, err));
    *records = !cJSON_IsFalse(json_member(config.json, "record"));
    return config_fill_request(&config, settings, err);
}

/* `*project` is NULL if `root` is, or if recording is off there. */
static enum subtx_status add_project(struct reception *reception, const char *root,
                                     struct project **project, struct subtx_error *err)
{
    *project = NULL;
    for (size_t i = 0; root && !*project && i < reception->projects.count; i++) {
        struct project *known = reception->projects.items[i];
        *project = strcmp(known->settings.root, root) == 0 ? known : NULL;
    }
    if (!root || *project)
        return SUBTX_OK;
    AUTO(request_release) struct request settings = {0};
    bool records = false;
    TRY(read_settings(root, &settings, &records, err));
    if (!records)
        return SUBTX_OK;
    *project = arena_alloc(&reception->arena, sizeof **project);
    if (!list_add(&reception->projects, &reception->arena, *project))
        return error_memory(err);
    **project = (struct project){settings,
                                 .visit = {.event = &reception->event, .actor = &reception->actor}};
    settings = (struct request){0};
    return SUBTX_OK;
}

static enum subtx_status add_target(struct reception *reception, const char *own,
                                    struct hook_target target, struct subtx_error *err)
{
    struct arena *arena = &reception->arena;
    struct project *project = NULL;
    TRY(add_project(reception, places_project_of_file(arena, target.path, own), &project, err));
    if (!project)
        return SUBTX_OK;
    struct hook_target *kept = arena_alloc(arena, sizeof *kept);
    if (!list_add(&project->visit.targets, arena, kept))
        return error_memory(err);
    *kept = target;
    project->is_named = project->visit.expects_start = true;
    return SUBTX_OK;
}

/* A tool may write through a link, or replace it. */
static enum subtx_status add_targets(struct reception *reception, const char *own,
                                     struct subtx_error *err)
{
    struct arena *arena = &reception->arena;
    const struct hook_event *event = &reception->event;
    for (size_t i = 0; i < event->call.targets.count; i++) {
        struct hook_target target = *(const struct hook_target *)event->call.targets.items[i];
        const char *real = places_resolve(arena, event->folder, target.path, FOLLOW_ALL);
        target.source = places_resolve(arena, event->folder, target.source, FOLLOW_ALL);
        target.path = places_resolve(arena, event->folder, target.path, FOLLOW_PARENTS);
        if (!target.path)
            continue;
        TRY(add_target(reception, own, target, err));
        if (real && strcmp(real, target.path) != 0 && target.effect != TARGET_REMOVES_FILE) {
            target.path = real;
            TRY(add_target(reception, own, target, err));
        }
    }
    return SUBTX_OK;
}

/* `own` is the project in which the agent stands, or NULL. */
static enum subtx_status find_projects(struct reception *reception, const char *own,
                                       const struct session *session, struct subtx_error *err)
{
    const struct list *earlier = &session->roots;
    const struct hook_event *event = &reception->event;
    struct project *project = NULL;
    if (hook_is_of_call(event) && event->call.kind == TOOL_FILES)
        return add_targets(reception, own, err);
    bool is_command = hook_is_of_call(event) && event->call.kind == TOOL_COMMAND;
    bool starts = event->kind == HOOK_CALL_STARTS;
    /* A command may end in another folder than that in which it started. */
    bool has_stayed = own && path_within(session->first_folder, own) &&
                      (earlier->count == 0 || (earlier->count == 1 && list_has(earlier, own)));
    TRY(add_project(reception, own, &project, err));
    if (project && is_command)
        project->is_named = project->visit.expects_start = starts || has_stayed;
    for (size_t i = 0; !starts && i < earlier->count; i++)
        if (access(earlier->items[i], F_OK) == 0)
            TRY(add_project(reception, earlier->items[i], &project, err));
    return SUBTX_OK;
}

/* The session */

static enum subtx_status blank_texts(struct reception *reception, const char *own,
                                     struct subtx_error *err)
{
    struct hook_event *event = &reception->event;
    AUTO(request_release) struct request settings = {0};
    AUTO(redactor_release) struct redactor redactor = {0};
    bool records = false;
    if (!*event->prompt && !*event->call.text)
        return SUBTX_OK;
    TRY(read_settings(own ? own : event->folder, &settings, &records, err));
    request_add_secrets(&settings, &redactor);
    words_learn_secrets(&redactor, settings.root);
    bool is_command = event->call.kind == TOOL_COMMAND;
    event->prompt =
        records ? words_blank(&redactor, &reception->arena, event->prompt, PROMPT_BYTES) : "";
    event->call.text = records ? words_blank(&redactor, &reception->arena, event->call.text,
                                             is_command ? COMMAND_BYTES : PROMPT_BYTES)
                               : "";
    return SUBTX_OK;
}

static enum subtx_status follow_session(struct reception *reception, struct subtx_error *err)
{
    struct arena *arena = &reception->arena;
    struct hook_event *event = &reception->event;
    AUTO(session_close) struct session session = {.folder_fd = -1};
    TRY(session_open(&session, arena, reception->agent->name, event, err));
    const char *start = places_project(arena, session.first_folder, session.first_folder);
    const char *own = places_project(arena, event->folder, start);
    TRY(blank_texts(reception, own, err));
    TRY(session_follow(&session, event, &reception->actor, err));
    TRY(find_projects(reception, own, &session, err));
    for (size_t i = 0; i < reception->projects.count; i++) {
        const struct project *project = reception->projects.items[i];
        if (project->is_named)
            session_add_root(&session, project->settings.root);
    }
    /* The stores may be on a disk that has room, and the call is then recorded all the same. */
    struct subtx_error unsaved;
    if (session_save(&session, &unsaved) != SUBTX_OK)
        hook_health_note_failure(reception->agent->name, unsaved.message);
    return SUBTX_OK;
}

/* Recording */

static enum subtx_status visit_project(void *context, struct buffer *notice,
                                       struct subtx_error *err)
{
    struct project *project = context;
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    alarm(OPENING_S); /* the journal itself would wait a minute for a lock, at every event */
    enum subtx_status status = request_open_journal(
        &project->settings, project->is_named ? 0 : SUBTX_JOURNAL_EXISTING, &journal, err);
    alarm(0);
    if (status == SUBTX_NOT_FOUND && !project->is_named)
        return SUBTX_OK;
    TRY(status);
    project->visit.now_ms = clock_wall_ms();
    return recorder_visit(journal, &project->visit, notice, err);
}

static void note_gap(struct reception *reception, const char *root,
                     const struct recorded_work *work, const struct subtx_error *err)
{
    const char *gap = arena_format(&reception->arena, "a call of %s may not be recorded: %s",
                                   reception->event.call.tool, err->message);
    if (gap)
        missed_add(root, work, gap);
}

/* Only a call's own event can leave a gap: pending calls wait for the next. */
static void note_failure(struct reception *reception, const struct project *project,
                         const struct subtx_error *err)
{
    const char *root = project->settings.root;
    const char *failure = arena_format(&reception->arena, "in %s: %s", root, err->message);
    if (failure)
        hook_health_note_failure(reception->agent->name, failure);
    if (project->is_named)
        note_gap(reception, root, &reception->actor.work, err);
}

/* As with a broken config, when neither the turn nor the call's projects are known. */
static void note_unfollowed(struct reception *reception, const struct subtx_error *err)
{
    const struct hook_event *event = &reception->event;
    const char *root = places_project(&reception->arena, event->folder, event->folder);
    struct recorded_work work = {event->session, reception->agent->name, MISSED_DESCRIPTION};
    if (root && hook_is_of_call(event))
        note_gap(reception, root, &work, err);
}

static enum subtx_status receive(void *context, struct buffer *notice, struct subtx_error *err)
{
    AUTO(reception_release) struct reception reception = *(const struct reception *)context;
    struct hook_event *event = &reception.event;
    int64_t started_ms = clock_monotonic_ms();
    TRY(hook_translate(reception.agent, reception.text, &reception.arena, &reception.json, event,
                       err));
    hook_health_note_event(reception.agent->name);
    if (event->kind == HOOK_OTHER)
        return SUBTX_OK;
    AUTO_FREE char *current = *event->folder ? NULL : getcwd(NULL, 0);
    event->folder =
        places_resolve(&reception.arena, "/", current ? current : event->folder, FOLLOW_ALL);
    if (!event->folder)
        return error_set(err, SUBTX_INVALID, "bad_event", "an event has no usable folder");
    enum subtx_status status = follow_session(&reception, err);
    if (status != SUBTX_OK) {
        note_unfollowed(&reception, err);
        return status;
    }
    int64_t deadline_ms = started_ms + (event->call.targets.count > 0 ? FILES_MS : TREES_MS);
    for (size_t i = 0; i < reception.projects.count; i++) {
        struct project *project = reception.projects.items[i];
        if (subprocess_run(visit_project, project, deadline_ms, notice, err) != SUBTX_OK)
            note_failure(&reception, project, err);
    }
    return SUBTX_OK;
}

void reception_take(const struct hooked_agent *agent, int fd, struct buffer *context)
{
    AUTO(buffer_release) struct buffer text = {0};
    /* If the input stays open, what has come by then may still be a whole event. */
    subprocess_read(fd, HOOK_EVENT_MAX_BYTES, clock_monotonic_ms() + READING_MS, &text);
    struct subtx_error err;
    struct reception reception = {agent, .text = buffer_bytes(&text)};
    if (subprocess_run(receive, &reception, clock_monotonic_ms() + WHOLE_MS, context, &err) !=
        SUBTX_OK)
        hook_health_note_failure(agent->name, err.message);
}
