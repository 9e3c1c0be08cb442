#include "engine/board/board.h"
#include "engine/json/print.h"
#include "engine/runs/runs.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

#include <string.h>

enum {
    ENDED_RUNS_LISTED = 10,
};

#define SESSION_ROW \
    OPTION("session", TEXT, "NAME", "the board's session (default)"), .tool_help = SESSION_HELP
#define SUBJECT_ROW OPTION("subject", TEXT, "TEXT", "what is to be done, in one line")
#define UNLINK_ROW OPTION("unlink", TEXTS, "ID", "remove the link with that task")
#define METADATA_ROW                                                                 \
    OPTION("metadata", OBJECT, "JSON", "an object to merge in; null removes a key"), \
        .tool_help = "Merged; null removes a key"
/* clang-format off */
#define FIELD_ROWS                                                                       \
    {OPTION("description", TEXT, "TEXT", "the details"),                                 \
     .tool_help = ""},                                        \
    {OPTION("active-form", TEXT, "TEXT", "what to show while it is in progress"),        \
     .tool_help = "Title while in progress"},             \
    {OPTION("status", CHOICE, "pending|in_progress|completed|deleted", "its status"),    \
     .tool_help = ""},                  \
    {OPTION("owner", TEXT, "NAME", "take the task; an empty name releases it"),          \
     .tool_help = "Fails if taken; \"\" releases"},           \
    {OPTION("position", COUNT, "N", "its place in the list (the end)")},                 \
    {TOOL_ONLY("position", COUNT, ""),             \
     .allows_zero = true, .maximum = JSON_EXACT_LIMIT - 1},                              \
    {OPTION("blocks", TEXTS, "ID", "that task must wait for this one"),                  \
     .tool_help = "Ids to add"},        \
    {OPTION("blocked-by", TEXTS, "ID", "this task must wait for that one"),              \
     .tool_help = "Ids to add"}
/* clang-format on */

static const struct flag session_parameters[] = {{SESSION_ROW}, {0}};
static const struct flag id_parameters[] = {
    {ARGUMENT("id", TEXT, REQUIRED), TASK_OR_RUN_ID}, {SESSION_ROW}, {0}};

static const struct flag create_parameters[] = {
    {ARGUMENT("title", TEXT, OPTIONAL)},
    {SESSION_ROW},
    {SUBJECT_ROW, .required = true, .tool_help = ""},
    FIELD_ROWS,
    {UNLINK_ROW},
    {METADATA_ROW},
    {0},
};

static const struct flag update_parameters[] = {
    {ARGUMENT("id", TEXT, REQUIRED), .required = true, .tool_help = ""},
    {SESSION_ROW},
    {SUBJECT_ROW, .tool_help = ""},
    FIELD_ROWS,
    {UNLINK_ROW, .tool_help = "Ids to remove from both"},
    {METADATA_ROW},
    {0},
};

/* Makes a task, or with an id changes one. */
static enum subtx_status write_task(struct call *call, struct result *result,
                                    struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    if (!id && !argument_text(call, "title") == !argument_text(call, "subject"))
        return error_set(err, SUBTX_INVALID, "usage",
                         "a task needs one subject; usage: subtx task create SUBJECT");
    AUTO_JSON cJSON *fields = cJSON_CreateObject();
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, call->arguments)
        if (!cJSON_IsNull(item) && strcmp(item->string, "id") != 0 &&
            strcmp(item->string, "session") != 0)
            json_add_copy(fields, strcmp(item->string, "title") == 0 ? "subject" : item->string,
                          item);
    TRY(json_check(fields, err));
    if (!id)
        return board_create(call->project, argument_session(call), fields, result, err);
    return board_update(call->project, argument_session(call), id, fields, result, err);
}

/* To a parent over MCP, background runs are tasks too. */
static enum subtx_status get_task(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    if (call->front == FRONT_MCP && !board_is_id(id))
        return runs_get(call->project, id, result, err);
    return board_get(call->project, argument_session(call), id, result, err);
}

static enum subtx_status list_tasks(struct call *call, struct result *result,
                                    struct subtx_error *err)
{
    TRY(board_list(call->project, argument_session(call), result, err));
    if (call->front != FRONT_MCP)
        return SUBTX_OK;
    cJSON *tasks = result->value;
    result->value = cJSON_CreateObject();
    json_add(result->value, "tasks", tasks);
    AUTO(result_release) struct result runs = {0};
    TRY(runs_list(call->project, &runs, err));
    cJSON *listed = json_add_array(result->value, "runs");
    size_t ended = 0;
    for (const cJSON *run = runs.value->child; run; run = run->next)
        if (document_is_live(run) || ended++ < ENDED_RUNS_LISTED)
            json_add_copy(listed, NULL, run);
    return json_check(result->value, err);
}

static enum subtx_status stop_task(struct call *call, struct result *result,
                                   struct subtx_error *err)
{
    return board_stop(call->project, argument_session(call), argument_text(call, "id"), result,
                      err);
}

static void append_ids(const cJSON *task, const char *key, const char *label, struct buffer *text)
{
    const cJSON *ids = json_member(task, key);
    const cJSON *id = NULL;
    cJSON_ArrayForEach (id, ids)
        buffer_printf(text, "%s%s%s", id == ids->child ? label : ", ", id->valuestring,
                      id->next ? "" : ")");
}

static void append_line(const cJSON *task, struct buffer *text)
{
    const char *doing = json_string(task, "active_form");
    bool active = *doing && json_string_is(task, "status", "in_progress");
    const char *title = active ? doing : json_string(task, "subject");
    buffer_printf(text, "%3s  %-11s  %.*s", json_string(task, "id"), json_string(task, "status"),
                  (int)strcspn(title, "\n"), title);
    if (json_string(task, "previous_status"))
        buffer_printf(text, "  (was %s)", json_string(task, "previous_status"));
    if (json_string(task, "owner"))
        buffer_printf(text, "  [%s]", json_string(task, "owner"));
    append_ids(task, "blocked_by", "  (after ", text);
    append_ids(task, "blocks", "  (before ", text);
    buffer_append_byte(text, '\n');
}

static void show_task(const struct call *call, const cJSON *task)
{
    (void)call;
    AUTO(buffer_release) struct buffer text = {0};
    append_line(task, &text);
    if (*json_string(task, "description"))
        buffer_printf(&text, "     %s\n", json_string(task, "description"));
    AUTO(buffer_release) struct buffer metadata = {0};
    json_print(&metadata, json_member(task, "metadata"));
    text.failed |= metadata.failed;
    if (strcmp(buffer_text(&metadata), "{}") != 0)
        buffer_printf(&text, "     %s\n", buffer_text(&metadata));
    print_buffer(STDOUT_FILENO, STYLE_PLAIN, &text);
}

static void show_tasks(const struct call *call, const cJSON *tasks)
{
    (void)call;
    for (const cJSON *task = tasks->child; task; task = task->next)
        print_summary(STDOUT_FILENO, STYLE_PLAIN, append_line, task);
    if (!tasks->child)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "There is no task in this session.\n");
}

static const struct verb create = {
    .parameters = create_parameters,
    .handle = write_task,
    .show = show_task,
    .name = "create",
    .order = 10,
    .synopsis = "SUBJECT [FLAGS]",
    .summary = "add a task",
    .examples = {"subtx task create \"Write the tests\" --blocked-by 1"},
    .skips_config = true,
    .effect = EFFECT_ADDS,
    .tool = {.name = "task_create",
             .order = 130,
             .description = "Add a task to the shared planning board. It runs nothing."},
};

static const struct verb get = {
    .parameters = id_parameters,
    .handle = get_task,
    .show = show_task,
    .name = "get",
    .order = 20,
    .synopsis = "ID",
    .summary = "show a task",
    .examples = {"subtx task get 2 --json"},
    .skips_config = true,
    .effect = EFFECT_READS,
    .tool = {.name = "task_get",
             .order = 140,
             .description = "Get a board task, or a run's state and usage."},
};

static const struct verb list = {
    .parameters = session_parameters,
    .handle = list_tasks,
    .show = show_tasks,
    .name = "list",
    .order = 30,
    .synopsis = "",
    .summary = "list the tasks, by position",
    .examples = {"subtx task list --session release"},
    .skips_config = true,
    .effect = EFFECT_READS,
    .tool = {.name = "task_list",
             .order = 150,
             .description = "List board `tasks` and background `runs`."},
};

static const struct verb update = {
    .parameters = update_parameters,
    .handle = write_task,
    .show = show_task,
    .name = "update",
    .order = 40,
    .synopsis = "ID [FLAGS]",
    .summary = "change a task: all of the flags, or none",
    .examples = {"subtx task update 2 --owner reviewer --status in_progress",
                 "subtx task update 2 --metadata '{\"priority\":null}'"},
    .skips_config = true,
    .effect = EFFECT_REPLACES,
    .tool = {.name = "task_update",
             .order = 160,
             .description = "Change a board task. To take it, set `owner` and `status` together. A "
                            "blocked task cannot start."},
};

static const struct verb stop = {
    .parameters = id_parameters,
    .handle = stop_task,
    .show = show_task,
    .name = "stop",
    .order = 50,
    .synopsis = "ID",
    .summary = "delete a task and its links, and tell the status it had",
    .examples = {"subtx task stop 2"},
    .skips_config = true,
};

const struct verb verb_task = {
    .parameters = session_parameters,
    .subcommands = (const struct verb *const[]){&create, &get, &list, &update, &stop, NULL},
    .name = "task",
    .group = GROUP_BACKGROUND,
    .order = 60,
    .synopsis = "create|get|list|update|stop ...",
    .summary = "keep a task board that several agents can share",
    .description =
        "A durable list of tasks for each project and session. A task cannot start "
        "while one that blocks it is unfinished, and of two that take the same task at "
        "once, one wins.\n\n"
        "Ids count from 1 in each session, and are never reused. A text may have 256 KiB.",
    .examples = {"subtx task create \"Rename foo to bar\"",
                 "subtx task update 1 --owner me --status in_progress", "subtx task list"},
};
