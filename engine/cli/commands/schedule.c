#include "engine/agent/scope_json.h"
#include "engine/api/access.h"
#include "engine/chat/chats.h"
#include "engine/cli/print.h"
#include "engine/cli/signals.h"
#include "engine/request/summary.h"
#include "engine/text/utf8.h"

#include <string.h>

struct add_flags {
    const char *name;
    const char *schedule;
    const char *channel;
    const char *chat;
    struct list verify;
    bool dry_run;
    bool disabled;
};

#define ROW(name, type, field, value, help) FLAG(name, type, struct add_flags, field, value, help)

static const struct flag add_flags[] = {
    {ROW("name", FLAG_TEXT, name, "NAME", "what to call the task; required")},
    {ROW("schedule", FLAG_TEXT, schedule, "CRON", "five cron fields, in local time; required")},
    {ROW("cron", FLAG_TEXT, schedule, "CRON", "the same as --schedule")},
    {ROW("channel", FLAG_TEXT, channel, "NAME",
         "send results to feishu, dingtalk, wecom, slack, telegram, discord or weixin")},
    {ROW("chat", FLAG_TEXT, chat, "ID", "to this chat of the config, and not to all")},
    {ROW("verify", FLAG_TEXTS, verify, "CMD", "commit only if this shell command succeeds")},
    {ROW("dry-run", FLAG_SWITCH, dry_run, NULL, "roll every run back; `redo` applies one")},
    {ROW("disabled", FLAG_SWITCH, disabled, NULL, "run it only when asked to")},
    {0},
};

static void describe_task(const struct invocation *invocation, const cJSON *task,
                          struct buffer *text)
{
    (void)invocation;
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

static void describe_added(const struct invocation *invocation, const cJSON *task,
                           struct buffer *text)
{
    describe_task(invocation, task, text);
    buffer_append_text(text, "It runs on time while `subtx serve` is up in this project.\n");
}

static void describe_tasks(const struct invocation *invocation, const cJSON *tasks,
                           struct buffer *text)
{
    const cJSON *task = NULL;
    cJSON_ArrayForEach (task, tasks)
        describe_task(invocation, task, text);
    if (!tasks->child)
        buffer_append_text(text, "No task is scheduled in this project.\n");
}

/* The body that POST would have been sent, so that both are checked alike. */
static enum subtx_status read_fields(const struct invocation *invocation, cJSON **fields,
                                     struct subtx_error *err)
{
    const struct add_flags *given = invocation->flags;
    const char *prompt = invocation_argument(invocation, 0);
    const char *verify = given->verify.count ? given->verify.items[0] : NULL;
    if (!given->name || !given->schedule)
        return error_set(
            err, SUBTX_INVALID, "usage",
            "a task needs --name and --schedule, as in: subtx schedule add --name lint "
            "--schedule '0 9 * * *' PROMPT");
    if (given->chat && !given->channel)
        return error_set(err, SUBTX_INVALID, "usage", "--chat needs --channel");
    if (given->verify.count > 1)
        return error_set(err, SUBTX_INVALID, "usage",
                         "a task has one --verify; join the commands with &&");
    if (!utf8_is_valid(bytes_of(prompt)) || (verify && !utf8_is_valid(bytes_of(verify))))
        return error_set(err, SUBTX_INVALID, "usage", "the prompt and --verify must be UTF-8 text");

    AUTO(buffer_release) struct buffer text = {0};
    json_open_object(&text, NULL);
    json_put_string(&text, "name", given->name);
    json_put_string(&text, "schedule", given->schedule);
    json_put_string(&text, "prompt", prompt);
    json_put_string(&text, "verify", verify);
    json_put_bool(&text, "dryRun", given->dry_run);
    json_put_bool(&text, "enabled", !given->disabled);
    scope_put_json(&text, "scope", invocation->request.scope);
    if (given->channel) {
        json_open_object(&text, "target");
        json_put_string(&text, "channel", given->channel);
        json_put_string(&text, "chatId", given->chat);
        json_close_object(&text);
    }
    json_close_object(&text);
    return text.failed ? error_memory(err) : json_parse(buffer_bytes(&text), fields, err);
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

static enum subtx_status add(struct invocation *invocation, struct subtx_error *err)
{
    AUTO_JSON cJSON *fields = NULL;
    TRY(read_fields(invocation, &fields, err));
    /* The scope flags are the task's here, and no ceiling. */
    struct request project = {.root = invocation->request.root};
    struct scheduler_options options = {.role = SCHEDULER_SHELL, .defaults = &project};
    AUTO(scheduler_close_pointer) struct scheduler *scheduler = NULL;
    TRY(scheduler_open(&options, &scheduler, err));
    struct scheduled task;
    TRY(scheduler_add(scheduler, fields, &invocation->request.arena, &task, err));
    invocation->has_outcome = true;
    warn_of_target(&invocation->config, &task);
    AUTO(result_release) struct result document = {0};
    scheduled_put_json(&document.json, NULL, &task);
    return print_document(invocation, &document, describe_added, err);
}

static enum subtx_status list(struct invocation *invocation, struct subtx_error *err)
{
    AUTO(timetable_close_pointer) struct timetable *timetable = NULL;
    TRY(timetable_open(&invocation->request, STORE_EXISTING, &timetable, err));
    AUTO(result_release) struct result document = {0};
    TRY(api_put_tasks(&document.json, timetable, err));
    return print_document(invocation, &document, describe_tasks, err);
}

/* The one task that the argument means: by its name, else by the start of its id. */
static enum subtx_status choose_task(struct invocation *invocation, struct timetable *timetable,
                                     const struct scheduled **chosen, struct subtx_error *err)
{
    const char *wanted = invocation_argument(invocation, 0);
    struct list tasks = {0};
    if (timetable)
        TRY(timetable_list(timetable, &invocation->request.arena, &tasks, err));
    size_t matches = 0;
    for (int by_id = 0; by_id <= 1 && matches == 0 && *wanted; by_id++) {
        for (size_t i = 0; i < tasks.count; i++) {
            const struct scheduled *task = tasks.items[i];
            if (by_id ? bytes_start_with(bytes_of(task->id), bytes_of(wanted))
                      : strcmp(task->name, wanted) == 0) {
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

static enum subtx_status remove_task(struct invocation *invocation, struct subtx_error *err)
{
    AUTO(timetable_close_pointer) struct timetable *timetable = NULL;
    const struct scheduled *task = NULL;
    TRY(timetable_open(&invocation->request, STORE_EXISTING, &timetable, err));
    TRY(choose_task(invocation, timetable, &task, err));
    TRY(timetable_remove(timetable, task->id, err));
    invocation->has_outcome = true;
    if (invocation->json)
        print_raw(STDOUT_FILENO, bytes_of(API_DONE "\n"));
    else
        print_format(STDOUT_FILENO, STYLE_PLAIN, "Removed %s (%s).\n", task->name, task->id);
    return SUBTX_OK;
}

static void print_run(void *context, const struct firing_report *report)
{
    struct invocation *invocation = context;
    if (invocation->json) {
        AUTO(buffer_release) struct buffer document = {0};
        firing_report_put_json(&document, report);
        print_json(&document);
    } else if (report->last.status == LAST_REFUSED) {
        print_format(STDERR_FILENO, STYLE_PLAIN, "subtx: %s\n", report->last.error);
    } else {
        print_result(invocation, &report->result);
        if (report->delivery_error)
            print_format(STDERR_FILENO, STYLE_WARNING, "subtx: delivery failed: %s\n",
                         report->delivery_error);
    }
    invocation->exit_status = (int)report->result.exit_status;
    invocation->has_outcome = true;
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    unsetenv(ACCESS_TOKEN_VARIABLE); /* the worker inherits the environment */
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    struct scheduler_options options = {
        .role = SCHEDULER_SHELL, .defaults = &invocation->request, .cancel = cancel};
    AUTO(scheduler_close_pointer) struct scheduler *scheduler = NULL;
    TRY(scheduler_open(&options, &scheduler, err));
    const struct scheduled *task = NULL;
    TRY(choose_task(invocation, scheduler_timetable(scheduler), &task, err));
    TRY(scheduler_run(scheduler, task->id, print_run, invocation, err));
    scheduler_finish(scheduler);
    return SUBTX_OK;
}

static const struct command command_add = {
    .name = "add",
    .synopsis = "--name NAME --schedule CRON [FLAGS] PROMPT",
    .summary = "schedule a task",
    .description =
        "Stores a task for `subtx serve` to run. With no scope flag it gets the server's "
        "scope; one that passes the server's is refused when it is due.",
    .examples = {"subtx schedule add --name lint --schedule '0 3 * * *' --scope src \\\n"
                 "      --verify 'make test' --channel slack \"fix the lint warnings\""},
    .flags = add_flags,
    .flags_size = sizeof(struct add_flags),
    .request_flags = {&request_scope_flags},
    .min_arguments = 1,
    .max_arguments = 1,
    .run = add,
};

static const struct command command_list = {
    .name = "list",
    .synopsis = "",
    .summary = "list the tasks, with their next and last runs",
    .examples = {"subtx schedule list --json"},
    .skips_config = true,
    .run = list,
};

static const struct command command_remove = {
    .name = "rm",
    .synopsis = "ID|NAME",
    .summary = "remove a task",
    .description = "Removes a task. A run that has begun goes on; `subtx stop` ends it.",
    .examples = {"subtx schedule rm lint"},
    .min_arguments = 1,
    .max_arguments = 1,
    .skips_config = true,
    .run = remove_task,
};

static const struct command command_run_now = {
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
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};

const struct command command_schedule = {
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
    .subcommands = (const struct command *const[]){&command_add, &command_list, &command_remove,
                                                   &command_run_now, NULL},
};
