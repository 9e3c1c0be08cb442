#include "engine/hooks/session.h"

#include "engine/hooks/dialect.h"
#include "engine/hooks/places.h"
#include "engine/hooks/state_files.h"
#include "engine/hooks/words.h"
#include "engine/json/print.h"
#include "engine/text/name.h"
#include "journal/os/clock.h"
#include "journal/os/file.h"
#include "journal/os/os.h"

#include <string.h>

/*
 * The state's members:
 *   parent       the session of which this one is a sub-agent; then there is nothing else
 *   folder, roots
 *   turn         random; with `given_turn` and `earlier_turn`, the agent's own latest two ids
 *   prompt       with `continued`, and `earlier_prompt`, which is that of the turn before
 *   sub_agents   their prompts by their ids
 *   delegations  the prompts that no sub-agent is yet known to have, by a digest of the call's id
 */

enum {
    ROOTS_MAX = 16,
    SUB_AGENTS_MAX = 64,
    KEPT_DAYS = 30,
};

static void set_text(cJSON *object, const char *key, const char *text)
{
    cJSON *former = cJSON_DetachItemFromObjectCaseSensitive(object, key);
    json_add_string(object, key, text); /* which may be the former one */
    cJSON_Delete(former);
}

static void drop(struct session *session, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(session->state, key);
}

static cJSON *table(struct session *session, const char *key)
{
    cJSON *found = cJSON_GetObjectItemCaseSensitive(session->state, key);
    if (cJSON_IsObject(found))
        return found;
    drop(session, key);
    return json_add_object(session->state, key);
}

static void enter(struct session *session, const char *key, const char *id, const char *prompt)
{
    cJSON *entries = table(session, key);
    set_text(entries, id, prompt);
    if (cJSON_GetArraySize(entries) > SUB_AGENTS_MAX)
        cJSON_DeleteItemFromArray(entries, 0);
}

/* The file */

static void prune(const struct session *session)
{
    struct list entries = {0};
    if (os_list(session->folder_fd, session->arena, &entries) < 0)
        return;
    int64_t oldest_ms = clock_wall_ms() - (int64_t)KEPT_DAYS * 24 * 3600 * 1000;
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = ((const struct os_entry *)entries.items[i])->name;
        struct os_info info;
        if (strcmp(name, "locks") != 0 && os_stat(session->folder_fd, name, &info) == 0 &&
            info.modified_ns / 1000000 < oldest_ms && os_unlink(session->folder_fd, name) < 0)
            return;
    }
}

static enum subtx_status load(struct session *session, const char *id, struct subtx_error *err)
{
    struct arena *arena = session->arena;
    const char *folder = state_files_path(arena, "sessions");
    const char *whole_id = arena_format(arena, "%s %s", session->agent, id);
    session->name = whole_id ? state_files_name(arena, whole_id) : NULL;
    if (!folder || !session->name)
        return error_memory(err);
    struct bytes text = file_read(arena, arena_format(arena, "%s/%s", folder, session->name), 0);
    cJSON_Delete(take_pointer(&session->state));
    if (text.data && json_parse(text, &session->state, err) == SUBTX_OK &&
        cJSON_IsObject(session->state))
        return SUBTX_OK;
    prune(session);
    cJSON_Delete(session->state);
    session->state = cJSON_CreateObject();
    return json_check(session->state, err);
}

enum subtx_status session_open(struct session *session, struct arena *arena, const char *agent,
                               const struct hook_event *event, struct subtx_error *err)
{
    *session = (struct session){.arena = arena,
                                .agent = agent,
                                .sub_agent = event->sub_agent,
                                .folder_fd = state_files_open("sessions")};
    if (session->folder_fd < 0)
        return error_io(err, session->folder_fd, "open", "the folder of agents' sessions");
    TRY(lock_take(&session->lock, session->folder_fd, "of agents' sessions", LOCK_WRITING, NULL,
                  err));
    TRY(load(session, event->session, err));
    if (*event->parent_session) {
        set_text(session->state, "parent", event->parent_session);
        TRY(session_save(session, err));
    }
    const char *parent = arena_text(arena, dialect_text(session->state, "parent"));
    if (parent && *parent) {
        session->sub_agent = event->session;
        TRY(load(session, parent, err));
    }

    /* An agent's folder follows its `cd`, but a session can also be resumed somewhere else. */
    const char *first = name_parse(arena, dialect_text(session->state, "folder"));
    bool has_moved = first && *first && event->kind == HOOK_TURN_STARTS && !*session->sub_agent &&
                     (!path_within(event->folder, first) || !places_project(arena, first, first));
    session->first_folder = first && *first && !has_moved ? first : event->folder;
    const cJSON *root = NULL;
    cJSON_ArrayForEach (root, json_member(session->state, "roots"))
        if (cJSON_IsString(root))
            list_add(&session->roots, arena, name_parse(arena, root->valuestring));
    return arena->failed ? error_memory(err) : SUBTX_OK;
}

void session_add_root(struct session *session, const char *root)
{
    if (!list_has(&session->roots, root))
        list_add(&session->roots, session->arena, root);
}

enum subtx_status session_save(struct session *session, struct subtx_error *err)
{
    drop(session, "folder");
    drop(session, "roots");
    json_add_path(session->state, "folder", session->first_folder);
    cJSON *roots = json_add_array(session->state, "roots");
    for (size_t i = 0; i < session->roots.count; i++)
        if (session->roots.count - i <= ROOTS_MAX)
            json_add_path(roots, NULL, session->roots.items[i]);
    const char *text = json_print_in(session->arena, session->state);
    if (!text)
        return error_memory(err);
    int fd = session->folder_fd;
    int rc = state_files_write(fd, "new", O_TRUNC, bytes_of(text));
    if (rc == 0)
        rc = os_rename(fd, "new", fd, session->name, OS_RENAME_REPLACE);
    return rc < 0 ? error_io(err, rc, "write", "an agent's session") : SUBTX_OK;
}

void session_close(struct session *session)
{
    lock_release(&session->lock);
    drop_fd(&session->folder_fd);
    cJSON_Delete(take_pointer(&session->state));
}

/* Turns */

static void start_turn(struct session *session, const char *given, const char *prompt)
{
    char turn[17];
    random_hex(turn, sizeof turn);
    set_text(session->state, "turn", turn);
    set_text(session->state, "earlier_turn", dialect_text(session->state, "given_turn"));
    set_text(session->state, "given_turn", given);
    set_text(session->state, "earlier_prompt", dialect_text(session->state, "prompt"));
    set_text(session->state, "prompt", prompt);
    drop(session, "continued");
    drop(session, "delegations");
}

static void continue_turn(struct session *session)
{
    set_text(session->state, "prompt", dialect_text(session->state, "earlier_prompt"));
    set_text(session->state, "continued", "");
}

static void follow_turn(struct session *session, const struct hook_event *event)
{
    /* A prompt that is typed during a turn need not change the id that its calls have. */
    bool is_known = !*event->turn || json_string_is(session->state, "given_turn", event->turn) ||
                    json_string_is(session->state, "earlier_turn", event->turn);
    bool has_missed_start =
        !json_string(session->state, "turn") || (event->kind == HOOK_CALL_STARTS && !is_known);
    if (event->kind == HOOK_TURN_STARTS || has_missed_start)
        start_turn(session, event->turn, event->kind == HOOK_TURN_STARTS ? event->prompt : "");
    if (event->continues)
        continue_turn(session);
    if (event->kind == HOOK_CALLS_OVER && event->sub_agents_unmarked)
        drop(session, "delegations");
}

/* Sub-agents */

/* The sub-agent whose prompt this tells, or NULL. */
static const char *follow_delegation(struct session *session, const struct hook_event *event)
{
    const struct hook_call *call = &event->call;
    const char *id = state_files_name(session->arena, call->id);
    if (id && event->kind == HOOK_CALL_STARTS) {
        enter(session, "delegations", id, call->text);
    } else if (id && (*call->sub_agent || call->failed || event->sub_agents_unmarked)) {
        cJSON_DeleteItemFromObjectCaseSensitive(table(session, "delegations"), id);
    }
    if (!*call->sub_agent)
        return NULL;
    enter(session, "sub_agents", call->sub_agent, call->text);
    return call->sub_agent;
}

/* They start in the order in which they were asked for, but their first calls come in any. */
static void follow_sub_agent(struct session *session, const struct hook_event *event)
{
    cJSON *delegations = table(session, "delegations");
    const cJSON *oldest = delegations ? delegations->child : NULL;
    if (event->kind == HOOK_TURN_STARTS) {
        enter(session, "sub_agents", session->sub_agent, event->prompt);
    } else if (oldest && cJSON_IsString(oldest) &&
               (event->kind == HOOK_SUB_AGENT_STARTS || !oldest->next) &&
               !json_member(table(session, "sub_agents"), session->sub_agent)) {
        enter(session, "sub_agents", session->sub_agent, oldest->valuestring);
        cJSON_DeleteItemFromArray(delegations, 0);
    }
}

static void describe(struct session *session, const char *sub_agent, const char *prompt,
                     struct actor *actor)
{
    struct arena *arena = session->arena;
    const char *of_turn = dialect_text(session->state, "prompt");
    const char *task = prompt ? prompt : of_turn;
    actor->task = arena_text(arena, *sub_agent && !prompt ? "" : task);
    actor->work.description =
        arena_format(arena, "%s%s%s", *sub_agent && !prompt ? "a sub-agent of: " : "",
                     *task ? words_headline(arena, task) : "(no prompt was seen)",
                     !*sub_agent && json_member(session->state, "continued") ? " (continued)" : "");
    actor->work.key = arena_format(arena, "%s %s", session->name,
                                   *sub_agent ? sub_agent : dialect_text(session->state, "turn"));
}

enum subtx_status session_follow(struct session *session, const struct hook_event *event,
                                 struct actor *actor, struct subtx_error *err)
{
    *actor = (struct actor){session->name, session->sub_agent, .work.agent = session->agent,
                            .is_renamed = event->continues && event->kind != HOOK_TURN_STARTS};
    const char *sub_agent = session->sub_agent;
    if (*sub_agent)
        follow_sub_agent(session, event);
    else
        follow_turn(session, event);
    bool delegates = hook_is_of_call(event) && event->call.kind == TOOL_DELEGATION;
    const char *named = delegates ? follow_delegation(session, event) : NULL;
    if (named) {
        sub_agent = named;
        actor->is_renamed = true;
    }
    const char *prompt = json_string(table(session, "sub_agents"), sub_agent);

    /* While just one such sub-agent is at work, its parent waits for it. */
    const cJSON *only = event->sub_agents_unmarked ? table(session, "delegations") : NULL;
    if (only && cJSON_GetArraySize(only) == 1 && cJSON_IsString(only->child)) {
        sub_agent = arena_format(session->arena, "%s %s", dialect_text(session->state, "turn"),
                                 only->child->string);
        prompt = only->child->valuestring;
    }
    if (sub_agent)
        describe(session, sub_agent, prompt, actor);

    static const char *const texts[] = {"prompt", "earlier_prompt", "sub_agents", "delegations"};
    for (size_t i = 0; event->kind == HOOK_SESSION_ENDS && i < COUNT_OF(texts); i++)
        drop(session, texts[i]);
    return session->arena->failed ? error_memory(err) : json_check(session->state, err);
}
