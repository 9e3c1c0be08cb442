#include "engine/board/board.h"
#include "engine/cli/print.h"

#include <string.h>

struct task_flags {
    const char *session;
    const char *subject;
    const char *description;
    const char *active_form;
    const char *status;
    const char *owner;
    uint64_t position;
    struct list blocks;
    struct list blocked_by;
    struct list unlink;
    const char *metadata;
};

#define ROW(name, type, field, value, help) FLAG(name, type, struct task_flags, field, value, help)
#define SESSION_ROW ROW("session", FLAG_TEXT, session, "NAME", "the board's session (default)")

static const struct flag session_flags[] = {{SESSION_ROW}, {0}};

static const struct flag field_flags[] = {
    {SESSION_ROW},
    {ROW("subject", FLAG_TEXT, subject, "TEXT", "what is to be done, in one line")},
    {ROW("description", FLAG_TEXT, description, "TEXT", "the details")},
    {ROW("active-form", FLAG_TEXT, active_form, "TEXT", "what to show while it is in progress")},
    {ROW("status", FLAG_CHOICE, status, "pending|in_progress|completed|deleted", "its status")},
    {ROW("owner", FLAG_TEXT, owner, "NAME", "take the task; an empty name releases it")},
    {ROW("position", FLAG_COUNT, position, "N", "its place in the list (the end)")},
    {ROW("blocks", FLAG_TEXTS, blocks, "ID", "that task must wait for this one")},
    {ROW("blocked-by", FLAG_TEXTS, blocked_by, "ID", "this task must wait for that one")},
    {ROW("unlink", FLAG_TEXTS, unlink, "ID", "remove the link with that task")},
    {ROW("metadata", FLAG_TEXT, metadata, "JSON", "an object to merge in; null removes a key")},
    {0},
};

static enum subtx_status read_fields(const struct task_flags *given, cJSON **fields,
                                     struct subtx_error *err)
{
    AUTO_JSON cJSON *metadata = NULL;
    if (given->metadata && json_parse(bytes_of(given->metadata), &metadata, err) != SUBTX_OK)
        return error_set(err, SUBTX_INVALID, "invalid_json", "--metadata: %s", err->message);
    if (metadata && !cJSON_IsObject(metadata))
        return error_set(err, SUBTX_INVALID, "usage", "--metadata takes an object, and not %s",
                         json_type_name(metadata));
    AUTO(buffer_release) struct buffer json = {0};
    json_open_object(&json, NULL);
    json_put_string(&json, "subject", given->subject);
    json_put_string(&json, "description", given->description);
    json_put_string(&json, "active_form", given->active_form);
    json_put_string(&json, "status", given->status);
    json_put_string(&json, "owner", given->owner);
    if (given->position)
        json_put_integer(&json, "position", (int64_t)given->position);
    json_put_strings(&json, "blocks", &given->blocks);
    json_put_strings(&json, "blocked_by", &given->blocked_by);
    json_put_strings(&json, "unlink", &given->unlink);
    json_put_value(&json, "metadata", metadata);
    json_close_object(&json);
    return json.failed ? error_memory(err) : json_parse(buffer_bytes(&json), fields, err);
}

/* In words */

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

static void task_in_words(const struct invocation *invocation, const cJSON *task,
                          struct buffer *text)
{
    (void)invocation;
    append_line(task, text);
    if (*json_string(task, "description"))
        buffer_printf(text, "     %s\n", json_string(task, "description"));
    AUTO(buffer_release) struct buffer metadata = {0};
    json_put_value(&metadata, NULL, json_member(task, "metadata"));
    if (json_member(task, "metadata")->child)
        buffer_printf(text, "     %s\n", buffer_text(&metadata));
}

static void list_in_words(const struct invocation *invocation, const cJSON *tasks,
                          struct buffer *text)
{
    (void)invocation;
    const cJSON *task = NULL;
    cJSON_ArrayForEach (task, tasks)
        append_line(task, text);
    if (!tasks->child)
        buffer_append_text(text, "There is no task in this session.\n");
}

/* The subcommands */

static enum subtx_status run_create(struct invocation *invocation, struct subtx_error *err)
{
    struct task_flags *given = invocation->flags;
    const char *subject = invocation_argument(invocation, 0);
    if (!subject == !given->subject)
        return error_set(err, SUBTX_INVALID, "usage",
                         "a task needs one subject; usage: subtx task create SUBJECT");
    given->subject = subject ? subject : given->subject;
    AUTO_JSON cJSON *fields = NULL;
    TRY(read_fields(given, &fields, err));
    AUTO(result_release) struct result task = {0};
    TRY(board_create(&invocation->request, given->session, fields, &task, err));
    invocation->has_outcome = true;
    return print_document(invocation, &task, task_in_words, err);
}

static enum subtx_status run_update(struct invocation *invocation, struct subtx_error *err)
{
    const struct task_flags *given = invocation->flags;
    AUTO_JSON cJSON *fields = NULL;
    TRY(read_fields(given, &fields, err));
    AUTO(result_release) struct result task = {0};
    TRY(board_update(&invocation->request, given->session, invocation_argument(invocation, 0),
                     fields, &task, err));
    invocation->has_outcome = true;
    return print_document(invocation, &task, task_in_words, err);
}

static enum subtx_status run_get_or_stop(struct invocation *invocation, struct subtx_error *err)
{
    const struct task_flags *given = invocation->flags;
    bool stops = strcmp(invocation->command->name, "stop") == 0;
    AUTO(result_release) struct result task = {0};
    TRY((stops ? board_stop : board_get)(&invocation->request, given->session,
                                         invocation_argument(invocation, 0), &task, err));
    invocation->has_outcome = stops;
    return print_document(invocation, &task, task_in_words, err);
}

static enum subtx_status run_list(struct invocation *invocation, struct subtx_error *err)
{
    const struct task_flags *given = invocation->flags;
    AUTO(result_release) struct result list = {0};
    TRY(board_list(&invocation->request, given->session, &list, err));
    return print_document(invocation, &list, list_in_words, err);
}

static const struct command create_command = {
    .name = "create",
    .order = 10,
    .synopsis = "SUBJECT [FLAGS]",
    .summary = "add a task",
    .examples = {"subtx task create \"Write the tests\" --blocked-by 1"},
    .flags = field_flags,
    .max_arguments = 1,
    .skips_config = true,
    .run = run_create,
};

static const struct command get_command = {
    .name = "get",
    .order = 20,
    .synopsis = "ID",
    .summary = "show a task",
    .examples = {"subtx task get 2 --json"},
    .flags = session_flags,
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = run_get_or_stop,
};

static const struct command list_command = {
    .name = "list",
    .order = 30,
    .synopsis = "",
    .summary = "list the tasks, by position",
    .examples = {"subtx task list --session release"},
    .flags = session_flags,
    .skips_config = true,
    .run = run_list,
};

static const struct command update_command = {
    .name = "update",
    .order = 40,
    .synopsis = "ID [FLAGS]",
    .summary = "change a task: all of the flags, or none",
    .examples = {"subtx task update 2 --owner reviewer --status in_progress",
                 "subtx task update 2 --metadata '{\"priority\":null}'"},
    .flags = field_flags,
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = run_update,
};

static const struct command stop_command = {
    .name = "stop",
    .order = 50,
    .synopsis = "ID",
    .summary = "delete a task and its links, and tell the status it had",
    .examples = {"subtx task stop 2"},
    .flags = session_flags,
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = run_get_or_stop,
};

static const struct command *const subcommands[] = {
    &create_command, &get_command, &list_command, &update_command, &stop_command, NULL,
};

const struct command command_task = {
    .name = "task",
    .group = GROUP_BACKGROUND,
    .order = 60,
    .synopsis = "create|get|list|update|stop ...",
    .summary = "keep a task board that several agents can share",
    .description = "A durable list of tasks for each project and session. A task cannot start "
                   "while one that blocks it is unfinished, and of two that take the same task at "
                   "once, one wins.",
    .examples = {"subtx task create \"Rename foo to bar\"",
                 "subtx task update 1 --owner me --status in_progress", "subtx task list"},
    .flags = session_flags,
    .flags_size = sizeof(struct task_flags),
    .subcommands = subcommands,
};
