#include "engine/request/shell.h"

#include "engine/request/projects.h"
#include "engine/request/scope_advice.h"
#include "engine/request/secrecy.h"
#include "engine/request/trail.h"
#include "engine/text/name.h"
#include "journal/base/glob.h"
#include "journal/interface/transaction.h"
#include "journal/os/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_COMMAND_TIMEOUT_MS = 10 * 60 * 1000,
    DISCARDED_LIMIT = 1000,
    LOST_LIMIT = 10,
    LIST_LIMIT_BYTES = 2000, /* of each list of paths that a model is shown */
};

static struct policy policy_of(const struct request *request)
{
    return (struct policy){
        .root = request->root,
        .sandbox = confine_wish(request->sandbox),
        .can_leak = request_can_leak(request),
        .net = request->net,
        .hosts = request->net ? (struct list){0} : request->allow_hosts,
        .key_variables = request->key_variables,
        .env = request->env,
        .expose = request->expose,
        .share = request->share,
    };
}

enum subtx_status shell_check(const struct request *request, bool has_command,
                              struct subtx_error *err)
{
    for (size_t i = 0; i < request->env.count; i++) {
        const char *name = request->env.items[i];
        if (!*name || strchr(name, '='))
            return error_set(err, SUBTX_INVALID, "usage",
                             "--env takes only a name; write `NAME=VALUE subtx ... --env NAME`");
        for (size_t j = 0; j < request->key_variables.count; j++)
            if (strcmp(name, request->key_variables.items[j]) == 0)
                return error_set(err, SUBTX_INVALID, "usage",
                                 "--env %.100s would give commands the model's key (--key-env); "
                                 "give them a variable of their own",
                                 name);
    }
    for (size_t i = 0; i < request->verify.count; i++) {
        const char *text = request->verify.items[i];
        if (!text[strspn(text, " \t\r\n")])
            return error_set(err, SUBTX_INVALID, "usage",
                             "--verify is empty, and so would pass anything; give a command");
    }
    AUTO(arena_release) struct arena arena = {0};
    for (size_t i = 0; i < request->scratch.count; i++)
        TRY(glob_compile(&arena, request->scratch.items[i], &(struct glob){0}, err));
    if (request->kind != REQUEST_EXEC && !request->commands && request->verify.count == 0 &&
        !has_command)
        return SUBTX_OK;
    struct policy policy = policy_of(request);
    return confine_check(&policy, err);
}

/* Models and people write for bash, even where that is not the system's shell. */
const char *shell_program(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

/* Running */

/* A child goes on after a refused command, and so does a transaction after one of its calls. */
static bool ends_work(void *context)
{
    struct work *work = context;
    return work->request->kind == REQUEST_RUN
               ? work_interrupted(work)
               : work->request->in || !transaction_is_nested(work->transaction);
}

/* A linter that mends some things and exits 1 has still done what a child asked. */
static bool accepts_exit(void *context, int exit_code)
{
    const struct request *request = ((const struct work *)context)->request;
    bool accepts = false;
    struct subtx_error checked_before;
    return request->kind == REQUEST_RUN ||
           (request_accepts_exit(request, exit_code, &accepts, &checked_before) == SUBTX_OK &&
            accepts);
}

static struct sandbox_command command_for(struct work *work, enum workspace_use use)
{
    const struct request *request = work->request;
    uint64_t timeout_ms =
        request->command_timeout_ms ? request->command_timeout_ms : DEFAULT_COMMAND_TIMEOUT_MS;
    int64_t deadline_ms = clock_monotonic_ms() + (int64_t)timeout_ms;
    bool of_child = request->kind == REQUEST_RUN;
    int64_t latest_ms = work->budget.deadline_ms;
    return (struct sandbox_command){
        .confined = {policy_of(request),
                     .folder = request->folder ? request->folder : request->root,
                     .deadline_ms = deadline_ms < latest_ms ? deadline_ms : latest_ms,
                     .caps = {request->max_memory_bytes, request->max_processes},
                     .cancel = work->hooks.cancel},
        .scratch = request->scratch,
        .use = use,
        .ignored = of_child ? IGNORED_WORK_IF_NAMED : IGNORED_WORK_IF_IN_SCOPE,
        .accepts = accepts_exit,
        .ends_work = ends_work,
        .context = work,
    };
}

static void account_for_scratch(struct work *work, const struct sandbox_outcome *outcome)
{
    struct account *account = &work->account;
    AUTO(arena_release) struct arena arena = {0};
    struct map listed = {0};
    for (size_t i = 0; i < account->discarded.count; i++)
        map_put(&listed, &arena, bytes_of(account->discarded.items[i]), account);
    for (size_t i = 0; i < outcome->report.scratch.count; i++) {
        const char *path = outcome->report.scratch.items[i];
        if (map_get(&listed, bytes_of(path)))
            continue;
        if (account->discarded.count == DISCARDED_LIMIT) {
            transaction_note(work->transaction, "only the first %d discarded paths are listed",
                             DISCARDED_LIMIT);
            break;
        }
        list_add(&account->discarded, &account->arena, arena_text(&account->arena, path));
    }
    if (outcome->report.scratch.count > 0)
        transaction_note(work->transaction,
                         "discarded paths are scratch: ignored by git's rules, or named by "
                         "--scratch; to keep an ignored one, name it in the scope");
    for (size_t i = 0; i < outcome->report.named.count; i++)
        transaction_note(work->transaction, "%s is ignored, and is kept because the scope names it",
                         (const char *)outcome->report.named.items[i]);
}

/* Appends each as a note, for a model, and puts it in the result's notes, for the person. */
static void pass_on_hints(struct work *work, const struct command_result *result,
                          struct buffer *text)
{
    for (const char *line = buffer_text(&result->hints), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        transaction_note(work->transaction, "%.*s", (int)(end - line), line);
        if (text)
            buffer_printf(text, "note: %.*s\n", (int)(end - line), line);
    }
}

/* Appends to `output` what may be kept of the command's. */
static enum subtx_status run(struct shell *shell, const struct sandbox_command *command,
                             struct sandbox_outcome *outcome, struct buffer *output,
                             struct subtx_error *err)
{
    struct work *work = shell->work;
    TRY(budget_check(&work->budget, work->hooks.cancel, err));
    AUTO(blanking_release) struct blanking blanking = {.work = work};
    struct sandbox_command relayed = *command;
    TRY(blanking_start(&blanking, &relayed.confined, err));
    enum subtx_status status = sandbox_run(&shell->sandbox, &relayed, outcome, err);

    AUTO(buffer_release) struct buffer text = {0};
    transcript_render(&outcome->result.transcript, &text);
    blanking_finish(&blanking, buffer_bytes(&text), output);
    /* The name of a refused host is the command's own text too. */
    AUTO(buffer_release) struct buffer hints = outcome->result.hints;
    outcome->result.hints = (struct buffer){0};
    redactor_blank(&blanking.redactor, buffer_bytes(&hints), &outcome->result.hints);
    account_for_scratch(work, outcome);
    if (outcome->result.ran)
        work->account.sandbox = confine_name(shell->sandbox.kind);
    work->last_command =
        (struct command_record){outcome->result.ran, outcome->result.exit_code, NULL};
    for (size_t i = 0; i < outcome->report.lost.count && i < LOST_LIMIT; i++)
        transaction_note(work->transaction, "the change of %s is refused, so redo will lack it",
                         (const char *)outcome->report.lost.items[i]);
    if (outcome->report.lost.count > LOST_LIMIT)
        transaction_note(work->transaction, "so are %zu more",
                         outcome->report.lost.count - LOST_LIMIT);
    work->account.arena.failed |= text.failed || output->failed || outcome->report.arena.failed;
    if (status == SUBTX_TIMEOUT) /* it may be the whole run's time that is up */
        TRY(budget_check(&work->budget, work->hooks.cancel, err));
    bool refused = outcome->result.ran && (status == SUBTX_DENIED || status == SUBTX_CONFLICT ||
                                           status == SUBTX_CLAIMED || status == SUBTX_INVALID);
    if (refused && !ends_work(work)) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used,
                 ". None of the command's changes were kept");
    }
    return status;
}

static enum subtx_status run_text(struct shell *shell, struct sandbox_command command,
                                  const char *text, struct sandbox_outcome *outcome,
                                  struct buffer *output, struct subtx_error *err)
{
    void *words[] = {(void *)shell_program(), "-c", "--", (void *)text};
    command.confined.arguments = (struct list){words, COUNT_OF(words), COUNT_OF(words)};
    return run(shell, &command, outcome, output, err);
}

static struct command_record record_of(struct work *work, const struct command_result *result,
                                       const struct buffer *output)
{
    return (struct command_record){result->ran, result->exit_code,
                                   arena_text(&work->account.arena, buffer_text(output))};
}

static enum subtx_status check_exit(const struct command_result *result, struct subtx_error *err)
{
    if (result->exit_code == 0)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "command_failed", "the command exited with status %d",
                     result->exit_code);
}

enum subtx_status shell_exec(struct shell *shell, struct subtx_error *err)
{
    struct work *work = shell->work;
    const struct run_hooks *hooks = &work->hooks;
    struct sandbox_command command = command_for(work, WORKSPACE_WORK);
    command.confined.arguments = work->request->arguments;
    command.confined.streams = (struct streams){hooks->attachment, hooks->output, hooks->context};
    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    AUTO(buffer_release) struct buffer output = {0};
    trail_command_started(work, TRAIL_EXEC, NULL);
    enum subtx_status status = run(shell, &command, &outcome, &output, err);
    trail_command(work, TRAIL_EXEC, NULL, buffer_text(&output),
                  status == SUBTX_OK && accepts_exit(work, outcome.result.exit_code));
    work->account.command = record_of(work, &outcome.result, &output);
    pass_on_hints(work, &outcome.result, NULL);
    const char *note = scope_missing_note(work->request);
    if (note && status == SUBTX_DENIED && strcmp(err->code, "out_of_scope") == 0)
        transaction_note(work->transaction, "%s", note);
    TRY(status);
    return accepts_exit(work, outcome.result.exit_code) ? SUBTX_OK
                                                        : check_exit(&outcome.result, err);
}

/* The tool */

/* With a `joint`, the paths are pairs. */
static void show_paths(struct buffer *text, const char *label, const struct list *paths,
                       const char *joint)
{
    AUTO(arena_release) struct arena arena = {0};
    size_t stride = joint ? 2 : 1;
    size_t start = text->size;
    for (size_t i = 0; i < paths->count; i++) {
        const char *shown = name_show(&arena, paths->items[i], NAME_IN_LINE);
        buffer_append_text(text, i == 0 ? label : i % stride ? joint : ", ");
        if (!shown || text->size - start + strlen(shown) > LIST_LIMIT_BYTES) {
            buffer_printf(text, "and %zu more", (paths->count - i + stride - 1) / stride);
            break;
        }
        buffer_append_text(text, shown);
    }
    if (paths->count > 0)
        buffer_append_text(text, "\n");
}

static void show_outcome(const struct sandbox_outcome *outcome, struct buffer *text)
{
    if (text->size > 0 && text->data[text->size - 1] != '\n')
        buffer_append_text(text, "\n");
    if (outcome->result.ran)
        buffer_printf(text, "[exit status %d]\n", outcome->result.exit_code);
    show_paths(text, "written: ", &outcome->report.written, NULL);
    show_paths(text, "deleted: ", &outcome->report.deleted, NULL);
    show_paths(text, "moved: ", &outcome->report.moved, " -> ");
    if (!outcome->scratch_dropped)
        show_paths(text, "scratch (ignored; later commands see it, and then it is discarded): ",
                   &outcome->report.scratch, NULL);
    else if (outcome->report.scratch.count > 0)
        buffer_append_text(text, "any ignored files that it wrote were dropped with its changes\n");
}

static enum subtx_status call_command(void *context, struct toolbox *toolbox,
                                      const cJSON *arguments, struct buffer *result,
                                      struct subtx_error *err)
{
    struct shell *shell = context;
    struct work *work = shell->work;
    if (work->request->kind == REQUEST_RUN && !work->request->commands)
        return error_set(err, SUBTX_DENIED, "commands_off",
                         "you cannot run commands, because --commands was not given; use the file "
                         "tools");
    const char *text = NULL;
    TRY(json_check_fields(arguments, (const char *const[]){"command", "tool", NULL}, err));
    TRY(json_get_string(arguments, "command", JSON_REQUIRED, &text, err));

    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    struct sandbox_command command = command_for(work, WORKSPACE_WORK);
    command.confined.folder = work->request->root;
    enum subtx_status status = run_text(shell, command, text, &outcome, result, err);
    show_outcome(&outcome, result);
    pass_on_hints(work, &outcome.result, result);
    const struct list *changed[] = {&outcome.report.written, &outcome.report.deleted,
                                    &outcome.report.moved};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        for (size_t j = 0; j < changed[i]->count; j++)
            toolbox_forget(toolbox, changed[i]->items[j]);
    TRY(status);
    return check_exit(&outcome.result, err);
}

struct extra_tool shell_tool(struct shell *shell)
{
    static const struct subtx_tool tool = {
        "command",
        "Run a shell command in the project's root, in a sandbox, and get its output and exit "
        "status. Its changes to the project are kept if all of them are in your scope, and "
        "otherwise none are. Files that git ignores, such as build products, last for your later "
        "commands but never reach the project, verify or the file tools. It has no input and "
        "usually no "
        "network, .git is read-only, and /tmp and background processes end with it.",
        "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"description\":"
        "\"Shell text\"}},\"required\":[\"command\"],\"additionalProperties\":false}",
    };
    return (struct extra_tool){tool, call_command, shell,
                               .withheld = !shell->work->request->commands};
}

/* Verifying */

enum subtx_status shell_try(struct shell *shell, size_t index, struct subtx_error *err)
{
    struct work *work = shell->work;
    const char *text = work->request->verify.items[index];
    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    AUTO(buffer_release) struct buffer output = {0};
    struct sandbox_command command =
        command_for(work, index == 0 ? WORKSPACE_TRIAL : WORKSPACE_TRIAL_GOING_ON);
    bool is_configured = projects_gave_verify(work->request, text);
    if (is_configured) /* it means the same wherever the caller stands */
        command.confined.folder = work->request->root;
    trail_command_started(work, TRAIL_VERIFY, text);
    enum subtx_status status = run_text(shell, command, text, &outcome, &output, err);
    if (outcome.result.hints.size > 0 && output.size > 0 && output.data[output.size - 1] != '\n')
        buffer_append_text(&output, "\n");
    pass_on_hints(work, &outcome.result, &output);
    trail_command(work, TRAIL_VERIFY, text, buffer_text(&output),
                  status == SUBTX_OK && outcome.result.exit_code == 0);
    work->account.verify = record_of(work, &outcome.result, &output);
    if (status == SUBTX_TIMEOUT && strcmp(err->code, "command_timeout") == 0)
        return error_set(err, SUBTX_TIMEOUT, "verify_failed",
                         "`%.500s` ran out of time; mend what hangs, or raise --command-timeout",
                         text);
    if (status == SUBTX_LIMIT && caps_were_passed(err))
        return error_set(err, SUBTX_LIMIT, "verify_failed", "`%.500s`: %s", text, err->message);
    TRY(status);
    if (outcome.result.exit_code == 0)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "verify_failed", "`%.500s`%s exited with status %d", text,
                     is_configured ? ", the config's verify command (see --no-verify)," : "",
                     outcome.result.exit_code);
}
