/* schedule.c: scheduled tasks. Over HTTP the scheduler is the server's; a command opens its own. */
#include "engine/agent/scope_json.h"
#include "engine/chat/chats.h"
#include "engine/request/summary.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/base/utf8.h"

#include <string.h>

static const struct flag add_parameters[] = {
    {ARGUMENT("prompt", TEXT, REQUIRED)},
    {OPTION("name", TEXT, "NAME", "what to call the task; required")},
    {OPTION("schedule", TEXT, "CRON", "five cron fields, in local time; required")},
    {OPTION("cron", TEXT, "CRON", "the same as --schedule")},
    {OPTION("channel", TEXT, "NAME",
            "send results to feishu, dingtalk, wecom, slack, telegram, discord or weixin")},
    {OPTION("chat", TEXT, "ID", "to this chat of the config, and not to all")},
    {OPTION("verify", TEXTS, "CMD", "commit only if this shell command succeeds")},
    {OPTION("dry-run", SWITCH, NULL, "roll every run back; `redo` applies one")},
    {OPTION("review", SWITCH, NULL, "let every run wait for `accept` or `reject`")},
    {OPTION("disabled", SWITCH, NULL, "run it only when asked to")},
    {0},
};

static const struct flag id_parameters[] = {{ARGUMENT("id", TEXT, REQUIRED)}, {0}};

static void describe_task(const cJSON *task, struct buffer *text)
{
    buffer_printf(text, "%s  %s  (%s)\n    ", json_string(task, "id"), json_string(task, "name"),
                  json_string(task, "schedule"));
    bool is_enabled = json_string(task, "nextRun") != NULL;
    buffer_append_text(text, is_enabled ? "next " : "disabled");
    if (is_enabled)
        summary_time(task, "nextRun", text);
    if (json_string(task, "lastStatus")) {
        buffer_append_text(text, ", last ");
        summary_time(task, "lastRun", text);
        buffer_printf(text, " %s", json_string(task, "lastStatus"));
    }
    if (json_string(task, "lastError"))
        buffer_printf(text, "\n    %s", json_string(task, "lastError"));
    buffer_append_byte(text, '\n');
}

static void show_added(const struct call *call, const cJSON *task)
{
    (void)call;
    print_summary(STDOUT_FILENO, STYLE_PLAIN, describe_task, task);
    print_text(STDOUT_FILENO, STYLE_PLAIN,
               "It runs on time while `subtx serve` is up in this project.\n");
}

static void show_tasks(const struct call *call, const cJSON *tasks)
{
    (void)call;
    for (const cJSON *task = tasks->child; task; task = task->next)
        print_summary(STDOUT_FILENO, STYLE_PLAIN, describe_task, task);
    if (!tasks->child)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "No task is scheduled in this project.\n");
}

/* The body that POST would have been sent, so that both are checked alike. */
static enum subtx_status make_body(const struct call *call, cJSON *body, struct subtx_error *err)
{
    const char *prompt = argument_text(call, "prompt");
    const char *schedule = argument_text(call, argument_text(call, "cron") ? "cron" : "schedule");
    const cJSON *commands = json_member(call->arguments, "verify");
    const char *verify = commands ? commands->child->valuestring : NULL;
    if (!argument_text(call, "name") || !schedule)
        return error_set(
            err, SUBTX_INVALID, "usage",
            "a task needs --name and --schedule, as in: subtx schedule add --name lint "
            "--schedule '0 9 * * *' PROMPT");
    if (argument_text(call, "chat") && !argument_text(call, "channel"))
        return error_set(err, SUBTX_INVALID, "usage", "--chat needs --channel");
    if (cJSON_GetArraySize(commands) > 1)
        return error_set(err, SUBTX_INVALID, "usage",
                         "a task has one --verify; join the commands with &&");
    if (!utf8_is_valid(bytes_of(prompt)) || (verify && !utf8_is_valid(bytes_of(verify))))
        return error_set(err, SUBTX_INVALID, "usage", "the prompt and --verify must be UTF-8 text");

    json_add_string(body, "name", argument_text(call, "name"));
    json_add_string(body, "schedule", schedule);
    json_add_string(body, "prompt", prompt);
    json_add_string(body, "verify", verify);
    json_add_bool(body, "review", argument_is_true(call, "review"));
    json_add_bool(body, "dryRun", argument_is_true(call, "dry_run"));
    json_add_bool(body, "enabled", !argument_is_true(call, "disabled"));
    scope_add_json(body, "scope", call->project->scope);
    if (argument_text(call, "channel")) {
        cJSON *target = json_add_object(body, "target");
        json_add_string(target, "channel", argument_text(call, "channel"));
        json_add_string(target, "chatId", argument_text(call, "chat"));
    }
    return json_check(body, err);
}

static void warn_of_target(const struct config *config, const struct scheduled *task)
{
    AUTO(arena_release) struct arena arena = {0};
    const struct channel *channel = NULL;
    struct list chats = {0};
    struct subtx_error err;
    if (task->channel &&
        (channel_find(task->channel, &channel, &err) != SUBTX_OK ||
         chats_find(config, channel, task->chat, &arena, &chats, &err) != SUBTX_OK))
        print_format(STDERR_FILENO, STYLE_WARNING, "subtx: delivery will fail: %s\n", err.message);
}

static enum subtx_status add_task(struct call *call, struct result *result, struct subtx_error *err)
{
    struct scheduled task;
    if (call->scheduler) {
        TRY(scheduler_add(call->scheduler, call->body, call->arena, &task, err));
    } else {
        AUTO_JSON cJSON *body = cJSON_CreateObject();
        TRY(make_body(call, body, err));
        /* The scope flags are the task's here, and no ceiling. */
        struct request project = {.root = call->project->root};
        struct scheduler_options options = {.role = SCHEDULER_SHELL, .defaults = &project};
        AUTO(scheduler_close_pointer) struct scheduler *scheduler = NULL;
        TRY(scheduler_open(&options, &scheduler, err));
        TRY(scheduler_add(scheduler, body, call->arena, &task, err));
        warn_of_target(call->config, &task);
    }
    result->value = scheduled_json(&task);
    return SUBTX_OK;
}

/* Creates no schedules where there is none. */
static enum subtx_status read_tasks(const struct call *call, struct list *tasks,
                                    struct subtx_error *err)
{
    if (call->scheduler)
        return schedules_list(scheduler_schedules(call->scheduler), call->arena, tasks, err);
    AUTO(schedules_close_pointer) struct schedules *schedules = NULL;
    TRY(schedules_open(call->project, STORE_EXISTING, &schedules, err));
    return schedules ? schedules_list(schedules, call->arena, tasks, err) : SUBTX_OK;
}

static enum subtx_status list_tasks(struct call *call, struct result *result,
                                    struct subtx_error *err)
{
    struct list tasks = {0};
    TRY(read_tasks(call, &tasks, err));
    result->value = cJSON_CreateArray();
    for (size_t i = 0; i < tasks.count; i++)
        json_add(result->value, NULL, scheduled_json(tasks.items[i]));
    return json_check(result->value, err);
}

static enum subtx_status get_task(struct call *call, struct result *result, struct subtx_error *err)
{
    struct scheduled task;
    TRY(schedules_get(scheduler_schedules(call->scheduler), argument_text(call, "id"), call->arena,
                      &task, err));
    result->value = scheduled_json(&task);
    return SUBTX_OK;
}

static enum subtx_status give_ok(struct result *result)
{
    result->value = cJSON_CreateObject();
    json_add_bool(result->value, "ok", true);
    return SUBTX_OK;
}

static enum subtx_status change_task(struct call *call, struct result *result,
                                     struct subtx_error *err)
{
    TRY(scheduler_change(call->scheduler, argument_text(call, "id"), call->body, err));
    return give_ok(result);
}

/* The one task that a command's argument means: by its name, else by the start of its id. */
static enum subtx_status choose_task(const struct call *call, const struct scheduled **chosen,
                                     struct subtx_error *err)
{
    const char *wanted = argument_text(call, "id");
    struct list tasks = {0};
    TRY(read_tasks(call, &tasks, err));
    size_t matches = 0;
    for (int by_id = 0; by_id <= 1 && matches == 0 && *wanted; by_id++) {
        for (size_t i = 0; i < tasks.count; i++) {
            const struct scheduled *task = tasks.items[i];
            if (by_id ? text_starts_with(task->id, wanted) : strcmp(task->name, wanted) == 0) {
                *chosen = task;
                matches++;
            }
        }
    }
    if (matches == 0)
        return error_set(err, SUBTX_NOT_FOUND, "not_found",
                         "no scheduled task has the id or name %s; see `subtx schedule list`",
                         wanted);
    if (matches > 1)
        return error_set(err, SUBTX_INVALID, "ambiguous_id",
                         "%s fits %zu tasks; take a whole id from `subtx schedule list`", wanted,
                         matches);
    return SUBTX_OK;
}

static enum subtx_status remove_task(struct call *call, struct result *result,
                                     struct subtx_error *err)
{
    if (call->scheduler) {
        TRY(schedules_remove(scheduler_schedules(call->scheduler), argument_text(call, "id"), err));
        return give_ok(result);
    }
    const struct scheduled *task = NULL;
    TRY(choose_task(call, &task, err));
    AUTO(schedules_close_pointer) struct schedules *schedules = NULL;
    TRY(schedules_open(call->project, STORE_CREATE, &schedules, err));
    TRY(schedules_remove(schedules, task->id, err));
    if (call->in_words)
        print_format(STDOUT_FILENO, STYLE_PLAIN, "Removed %s (%s).\n", task->name, task->id);
    return give_ok(result);
}

struct awaited_run {
    const struct call *call;
    struct result *result;
};

static void take_report(void *context, const struct occurrence_report *report)
{
    const struct awaited_run *run = context;
    *run->result = (struct result){occurrence_report_json(report), report->result.exit_status};
    if (!run->call->in_words)
        return;
    if (report->last.status == LAST_REFUSED) {
        print_format(STDERR_FILENO, STYLE_PLAIN, "subtx: %s\n", report->last.error);
        return;
    }
    print_result(run->call, report->result.value);
    if (report->delivery_error)
        print_format(STDERR_FILENO, STYLE_WARNING, "subtx: delivery failed: %s\n",
                     report->delivery_error);
}

static enum subtx_status run_task(struct call *call, struct result *result, struct subtx_error *err)
{
    if (call->scheduler)
        return scheduler_run(call->scheduler, argument_text(call, "id"), call->reply_later,
                             call->context, err);
    unsetenv(ACCESS_TOKEN_VARIABLE); /* the worker inherits the environment */
    struct subtx_cancel *cancel = NULL;
    TRY(call->catch_signals(&cancel, err));
    struct scheduler_options options = {
        .role = SCHEDULER_SHELL, .defaults = call->project, .cancel = cancel};
    AUTO(scheduler_close_pointer) struct scheduler *scheduler = NULL;
    TRY(scheduler_open(&options, &scheduler, err));
    const struct scheduled *task = NULL;
    TRY(choose_task(call, &task, err));
    struct awaited_run run = {call, result};
    TRY(scheduler_run(scheduler, task->id, take_report, &run, err));
    scheduler_finish(scheduler);
    return SUBTX_OK;
}

static const struct verb add = {
    .parameters = add_parameters,
    .effect = EFFECT_ADDS,
    .handle = add_task,
    .show = show_added,
    .name = "add",
    .synopsis = "--name NAME --schedule CRON [FLAGS] PROMPT",
    .summary = "schedule a task",
    .description =
        "Stores a task for `subtx serve` to run. With no scope flag it gets the server's "
        "scope; one that passes the server's is refused when it is due.\n\n"
        "CRON is minute, hour, day of the month, month and day of the week, in the server's time "
        "zone. Each takes *, values, ranges, steps and lists, such as 9-17/2 or mon-fri; Sunday is "
        "0 or 7. If neither day field starts with *, either may match. There are also @hourly, "
        "@daily, @weekly, @monthly and @yearly.\n\n"
        "A time that daylight saving skips or repeats runs once, but with * for the hour the task "
        "follows the clock. If the clock is set back by up to three hours, nothing runs twice.",
    .examples = {"subtx schedule add --name lint --schedule '0 3 * * *' --scope src \\\n"
                 "      --verify 'make test' --channel slack \"fix the lint warnings\""},
    .request_flags = {&request_scope_flags},
    .stores_flags = true,
    .route = {.method = "POST", .path = "/api/tasks", .has_body = true},
};

static const struct verb list = {
    .effect = EFFECT_READS,
    .handle = list_tasks,
    .show = show_tasks,
    .name = "list",
    .synopsis = "",
    .summary = "list the tasks, with their next and last runs",
    .examples = {"subtx schedule list --json"},
    .skips_config = true,
    .route = {.method = "GET", .path = "/api/tasks"},
};

static const struct verb get = {
    .effect = EFFECT_READS,
    .handle = get_task,
    .route = {.method = "GET", .path = "/api/tasks/ID"},
};

static const struct verb change = {
    .handle = change_task,
    .route = {.method = "PATCH", .path = "/api/tasks/ID", .has_body = true},
};

static const struct verb rm = {
    .parameters = id_parameters,
    .handle = remove_task,
    .name = "rm",
    .synopsis = "ID|NAME",
    .summary = "remove a task",
    .description = "Removes a task. A run that has begun goes on; `subtx stop` ends it.",
    .examples = {"subtx schedule rm lint"},
    .skips_config = true,
    .route = {.method = "DELETE", .path = "/api/tasks/ID"},
};

static const struct verb run = {
    .parameters = id_parameters,
    .handle = run_task,
    .name = "run",
    .synopsis = "[FLAGS] ID|NAME",
    .summary = "run a task now, and deliver its result",
    .description =
        "Runs a task with the flags given here, whether or not a server is up, and exits "
        "as `subtx run` would. Scope flags are a ceiling, and the scope of a task that "
        "has none. The next scheduled run stays as it was.",
    .examples = {"subtx schedule run lint --model openai-responses/gpt-6.1-sol"},
    .request_flags = {&request_scope_flags, &request_model_flags, &request_transaction_flags,
                      &request_command_flags},
    .route = {.method = "POST", .path = "/api/tasks/ID/run", .replies_later = true},
};

const struct verb verb_schedule = {
    .subcommands = (const struct verb *const[]){&add, &list, &get, &change, &rm, &run, NULL},
    .name = "schedule",
    .group = GROUP_SERVERS,
    .order = 30,
    .synopsis = "add|list|rm|run ...",
    .summary = "manage scheduled tasks from a shell",
    .description = "Manages the tasks that `subtx serve` runs, whether or not it is up.",
    .examples =
        {
            "subtx schedule add --name news --schedule @daily \"summarise yesterday's changes\"",
            "subtx schedule list",
        },
};
