#include "engine/request/apply.h"

#include "engine/request/events.h"
#include "engine/request/scope_advice.h"
#include "engine/request/trail.h"
#include "engine/text/locate.h"
#include "journal/base/map.h"
#include "journal/base/path.h"
#include "journal/interface/project.h"
#include "journal/interface/trail.h"
#include "journal/interface/transaction.h"
#include "journal/os/os.h"
#include "journal/scope/scope.h"

#include <stdio.h>
#include <string.h>

static bool is_command(const cJSON *change)
{
    return json_string_is(change, "tool", "command");
}

/* Says which change an error is about, keeping its details. */
static enum subtx_status blame(size_t number, enum subtx_status status, struct subtx_error *err)
{
    if (status != SUBTX_OK) {
        char message[sizeof err->message];
        snprintf(message, sizeof message, "change %zu: %s", number, err->message);
        memcpy(err->message, message, sizeof message);
    }
    return status;
}

static enum subtx_status check_change(const struct request *request, const cJSON *change,
                                      struct subtx_error *err)
{
    const char *name = json_string(change, "tool");
    if (!name)
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "it must be an object with a \"tool\", such as "
                         "{\"tool\":\"write\",\"path\":\"a.txt\",\"content\":\"text\"}");
    if (is_command(change)) {
        const char *text = NULL;
        TRY(json_check_fields(change, (const char *const[]){"tool", "command", NULL}, err));
        return json_get_string(change, "command", JSON_REQUIRED, &text, err);
    }
    AUTO(arena_release) struct arena arena = {0};
    struct tool_target target;
    TRY(tool_target(name, change, &arena, &target, err));
    const char *paths[] = {target.path, target.destination};
    for (size_t i = 0; i < COUNT_OF(paths) && target.need != TOOL_NEEDS_READ; i++) {
        AUTO_FREE char *clean = NULL;
        /* An absolute path may reach the root through a link, as $PWD often does. */
        if (paths[i] && paths[i][0] == '/')
            TRY(path_from_folder(request->root, request->root, paths[i], &clean, err));
        else if (paths[i])
            TRY(path_clean(request->root, paths[i], &clean, err));
    }
    return SUBTX_OK;
}

enum subtx_status apply_check(const struct request *request, struct subtx_error *err)
{
    if (!cJSON_IsArray(request->changes))
        return error_set(err, SUBTX_INVALID, "invalid_argument",
                         "the changes must be a JSON array of calls, such as "
                         "[{\"tool\":\"delete\",\"path\":\"a.txt\"}]");
    size_t number = 0;
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, request->changes)
        TRY(blame(++number, check_change(request, change, err), err));
    return SUBTX_OK;
}

bool apply_has_command(const struct request *request)
{
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, request->changes)
        if (is_command(change))
            return true;
    return false;
}

/* An implicit scope in the making. */
struct implied {
    const struct subtx_journal *journal;
    struct subtx_scope *scope;
    struct arena arena;
    struct map vacated; /* the paths that earlier changes delete or move away */
};

static void implied_release(struct implied *implied)
{
    subtx_scope_free(implied->scope);
    arena_release(&implied->arena);
}

static bool is_under_vacated(const struct implied *implied, const char *path)
{
    for (struct bytes at = path_parent(bytes_of(path)); at.size > 0; at = path_parent(at))
        if (map_get(&implied->vacated, at))
            return true;
    return false;
}

/*
 * A path that does not resolve yet may do so once earlier changes have run, and a link on its way
 * may be gone by then, so such a path is allowed as it is written. If it then leads nowhere, or
 * out of the project, its own call says so.
 */
static enum subtx_status resolve(const struct implied *implied, const char *path,
                                 enum follow follow, char **resolved, struct subtx_error *err)
{
    AUTO_FREE char *written = NULL;
    enum subtx_status status =
        path_clean(subtx_journal_root(implied->journal), path, &written, err);
    struct subtx_error unresolved;
    if ((!written || !is_under_vacated(implied, written)) &&
        journal_resolve(implied->journal, path, follow, resolved, &unresolved) == SUBTX_OK)
        return SUBTX_OK;
    TRY(status);
    *resolved = take_pointer(&written);
    return SUBTX_OK;
}

static enum subtx_status allow_target(struct implied *implied, const struct tool_target *target,
                                      struct subtx_error *err)
{
    struct subtx_scope *scope = implied->scope;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *other = NULL;
    TRY(resolve(implied, target->path, FOLLOW_PARENTS, &path, err));
    if (target->need != TOOL_NEEDS_WRITE &&
        !map_put(&implied->vacated, &implied->arena, bytes_of(path), implied))
        return error_memory(err);
    if (target->need == TOOL_NEEDS_DELETE)
        return scope_add_path(scope, SUBTX_RULE_DELETE, path, err);
    if (target->need == TOOL_NEEDS_MOVE) {
        TRY(resolve(implied, target->destination, FOLLOW_PARENTS, &other, err));
        return subtx_scope_add_move(scope, path, other, err);
    }
    /* A link is allowed with its target, since an earlier change may delete it. */
    TRY(scope_add_path(scope, SUBTX_RULE_WRITE, path, err));
    struct stat info;
    if (fstatat(journal_root_fd(implied->journal), path, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISLNK(info.st_mode))
        return SUBTX_OK;
    TRY(resolve(implied, path, FOLLOW_ALL, &other, err));
    return scope_add_path(scope, SUBTX_RULE_WRITE, other, err);
}

enum subtx_status apply_implicit_scope(const struct request *request,
                                       const struct subtx_journal *journal,
                                       struct subtx_scope **scope, struct subtx_error *err)
{
    AUTO(implied_release) struct implied implied = {.journal = journal};
    TRY(scope_copy(request->scope, &implied.scope, err));
    size_t number = 0;
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, request->changes) {
        number++;
        if (is_command(change))
            continue;
        AUTO(arena_release) struct arena arena = {0};
        struct tool_target target;
        TRY(tool_target(json_string(change, "tool"), change, &arena, &target, err));
        if (target.need != TOOL_NEEDS_READ)
            TRY(blame(number, allow_target(&implied, &target, err), err));
    }
    *scope = take_pointer(&implied.scope);
    return SUBTX_OK;
}

static enum subtx_status run_change(struct work *work, const struct subtx_dispatcher *dispatcher,
                                    const cJSON *change, struct subtx_error *err)
{
    TRY(budget_check(&work->budget, work->hooks.cancel, err));
    struct account *account = &work->account;
    const char *name = json_string(change, "tool");
    list_add(&account->tool_names, &account->arena, arena_text(&account->arena, name));
    events_change(work, change);
    trail_change_started(work, change);

    AUTO(buffer_release) struct buffer text = {0};
    enum subtx_status status = dispatcher_call(dispatcher, name, change, &text, err);
    trail_change(work, change, buffer_text(&text), status == SUBTX_OK ? NULL : err);
    if (status == SUBTX_OK || text.size > 0)
        account_add_result(account, buffer_text(&text));
    TRY(status);
    return text.failed ? error_memory(err) : SUBTX_OK;
}

enum subtx_status apply_work(struct work *work, struct extra_tool command, struct subtx_error *err)
{
    struct dispatcher_options options = {
        .toolbox = {.mode = TOOLBOX_BATCH,
                    .caller = request_has_model(work->request) ? TOOLBOX_MODEL : TOOLBOX_PERSON,
                    .cancelled = work_interrupted,
                    .context = work},
        .extras = &command,
        .extra_count = 1,
        .scope_note = scope_missing_note(work->request),
    };
    AUTO(subtx_dispatcher_close_pointer) struct subtx_dispatcher *dispatcher = NULL;
    TRY(dispatcher_open(work->transaction, &options, &dispatcher, err));
    events_changes(work);

    size_t number = 0;
    const cJSON *change = NULL;
    size_t total = (size_t)cJSON_GetArraySize(work->request->changes);
    cJSON_ArrayForEach (change, work->request->changes) {
        TRY(blame(++number, run_change(work, dispatcher, change, err), err));
        if (work->hooks.progress)
            work->hooks.progress(work->hooks.context, PROGRESS_PREPARING, number, total);
    }
    if (transaction_is_nested(work->transaction)) /* it stays open */
        transaction_share_trail(work->transaction);
    return transaction_end_batch(work->transaction, err);
}
