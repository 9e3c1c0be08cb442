#include "engine/request/shell.h"

#include "engine/confine/confine.h"
#include "engine/request/sandbox.h"
#include "engine/request/secrecy.h"
#include "engine/request/work.h"
#include "engine/text/name.h"
#include "journal/base/glob.h"
#include "journal/interface/transaction.h"
#include "journal/os/clock.h"
#include "journal/transaction/siblings.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_COMMAND_TIMEOUT_MS = 10 * 60 * 1000,
    DISCARDED_LIMIT = 1000,
    LIST_LIMIT_BYTES = 2000, /* of each list of paths that a model is shown */
    DOUBTS_MAX = 3,          /* reruns of a failure that another transaction may have caused */
    VERIFY_RERUN_LIMIT = 100,
    VERIFY_PAUSE_MS = 10, /* longer by this much before each rerun */
};

static const char disturbed_notice[] =
    "another transaction began changing files while the command ran, so it may have seen "
    "unfinished work";

struct shell {
    struct sandbox *sandbox;
    uint64_t verified_commits;  /* the project's, when verify last passed */
    struct hash verified_files; /* see look_at_own_files() */
    bool edited;                /* they have changed since verify began */
    int reruns;                 /* of verify, since it last failed */
};

static struct policy policy_of(const struct request *request)
{
    return (struct policy){
        .root = request->root,
        .can_leak = request_can_leak(request),
        .net = request->net,
        .key_variables = request->key_variables,
        .env = request->env,
        .expose = request->expose,
        .share = request->share,
    };
}

enum subtx_status shell_check(const struct request *request, struct subtx_error *err)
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
        !apply_has_command(request))
        return SUBTX_OK;
    struct policy policy = policy_of(request);
    TRY(policy_check(&policy, err));
    return sandbox_probe(request->root, err);
}

/* Models and people write for bash, even where that is not the system's shell. */
const char *shell_program(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

void shell_close(struct runner *runner)
{
    if (runner->shell)
        sandbox_close(runner->shell->sandbox);
    free(take_pointer(&runner->shell));
}

/* Running */

static enum subtx_status start_shell(struct runner *runner, struct subtx_error *err)
{
    if (!runner->shell)
        runner->shell = calloc(1, sizeof *runner->shell);
    return runner->shell ? SUBTX_OK : error_memory(err);
}

static struct sandbox_command command_for(const struct runner *runner, enum sandbox_keeping keeping)
{
    const struct request *request = runner->request;
    uint64_t timeout_ms =
        request->command_timeout_ms ? request->command_timeout_ms : DEFAULT_COMMAND_TIMEOUT_MS;
    int64_t deadline_ms = clock_monotonic_ms() + (int64_t)timeout_ms;
    int64_t latest_ms = runner->budget.deadline_ms;
    return (struct sandbox_command){
        .fence = {policy_of(request), .folder = request->folder ? request->folder : request->root},
        .scratch = request->scratch,
        .keeping = keeping,
        .deadline_ms = deadline_ms < latest_ms ? deadline_ms : latest_ms,
        .cancel = runner->hooks.cancel,
    };
}

static void account_for_scratch(struct runner *runner, const struct sandbox_outcome *outcome)
{
    struct account *account = &runner->account;
    AUTO(arena_release) struct arena arena = {0};
    struct map listed = {0};
    for (size_t i = 0; i < account->discarded.count; i++)
        map_put(&listed, &arena, bytes_of(account->discarded.items[i]), account);
    for (size_t i = 0; i < outcome->scratch.count; i++) {
        const char *path = outcome->scratch.items[i];
        if (map_get(&listed, bytes_of(path)))
            continue;
        if (account->discarded.count == DISCARDED_LIMIT) {
            transaction_note(runner->transaction, "only the first %d discarded paths are listed",
                             DISCARDED_LIMIT);
            break;
        }
        list_add(&account->discarded, &account->arena, arena_text(&account->arena, path));
    }
    if (outcome->scratch.count > 0)
        transaction_note(runner->transaction,
                         "discarded paths are scratch: ignored by git's rules, or named by "
                         "--scratch; to keep an ignored one, name it in the scope");
    for (size_t i = 0; i < outcome->named.count; i++)
        transaction_note(runner->transaction,
                         "%s is ignored, and was published because the scope names it",
                         (const char *)outcome->named.items[i]);
}

/* Appends each as a note, for a model, and puts it in the result's notes, for the person. */
static void pass_on_hints(struct runner *runner, const struct ending *ending, struct buffer *text)
{
    for (const char *line = buffer_text(&ending->hints), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        transaction_note(runner->transaction, "%.*s", (int)(end - line), line);
        if (text)
            buffer_printf(text, "note: %.*s\n", (int)(end - line), line);
    }
}

/* Appends to `output` what may be kept of the command's. */
static enum subtx_status run(struct runner *runner, const struct sandbox_command *command,
                             struct sandbox_outcome *outcome, struct buffer *output,
                             struct subtx_error *err)
{
    TRY(budget_check(&runner->budget, runner->hooks.cancel, err));
    TRY(start_shell(runner, err));
    if (!runner->shell->sandbox)
        TRY(sandbox_open(runner->transaction, &runner->shell->sandbox, err));
    const struct subtx_cancel *cancel = runner->hooks.cancel;
    int64_t deadline_ms = runner->budget.deadline_ms;
    AUTO(blanking_release) struct blanking blanking = {.runner = runner};
    struct sandbox_command relayed = *command;
    TRY(blanking_start(&blanking, &relayed, err));
    enum subtx_status status = sandbox_run(runner->shell->sandbox, &relayed, outcome, err);
    runner->hooks.cancel = cancel; /* see let_rescue_finish() */
    runner->budget.deadline_ms = deadline_ms;

    AUTO(buffer_release) struct buffer text = {0};
    transcript_render(&outcome->ending.transcript, &text);
    blanking_finish(&blanking, buffer_bytes(&text), output);
    if (outcome->ending.ran && outcome->ending.exit_code != 0)
        secrecy_explain_failure(runner, NULL);
    account_for_scratch(runner, outcome);
    runner->account.arena.failed |= text.failed || output->failed || outcome->arena.failed;
    if (status == SUBTX_TIMEOUT) /* it may be the whole run's time that is up */
        TRY(budget_check(&runner->budget, runner->hooks.cancel, err));
    bool refused = outcome->ending.ran && (status == SUBTX_DENIED || status == SUBTX_CONFLICT ||
                                           status == SUBTX_CLAIMED || status == SUBTX_INVALID);
    if (refused) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used,
                 ". None of the command's changes were kept");
    }
    return status;
}

static enum subtx_status run_text(struct runner *runner, struct sandbox_command command,
                                  const char *text, struct sandbox_outcome *outcome,
                                  struct buffer *output, struct subtx_error *err)
{
    void *words[] = {(void *)shell_program(), "-c", "--", (void *)text};
    command.fence.arguments = (struct list){words, COUNT_OF(words), COUNT_OF(words)};
    return run(runner, &command, outcome, output, err);
}

static struct command_record record_of(struct runner *runner, const struct ending *ending,
                                       const struct buffer *output)
{
    return (struct command_record){ending->ran, ending->exit_code,
                                   arena_text(&runner->account.arena, buffer_text(output))};
}

static enum subtx_status check_exit(const struct ending *ending, struct subtx_error *err)
{
    if (ending->exit_code == 0)
        return SUBTX_OK;
    return error_set(err, SUBTX_INVALID, "command_failed", "the command exited with status %d",
                     ending->exit_code);
}

/* The very signal or time limit that stopped the command would stop its rescue. */
static void let_rescue_finish(void *context)
{
    struct runner *runner = context;
    runner->hooks.cancel = NULL;
    runner->budget.deadline_ms = INT64_MAX;
}

enum subtx_status shell_exec(struct runner *runner, struct subtx_error *err)
{
    const struct run_hooks *hooks = &runner->hooks;
    struct sandbox_command command = command_for(runner, KEEP_IF_SUCCESSFUL);
    command.fence.arguments = runner->request->arguments;
    command.streams = (struct relay_options){hooks->attachment, hooks->output, hooks->context};
    command.rescuing = let_rescue_finish;
    command.context = runner;
    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    AUTO(buffer_release) struct buffer output = {0};
    enum subtx_status status = run(runner, &command, &outcome, &output, err);
    runner->account.command = record_of(runner, &outcome.ending, &output);
    pass_on_hints(runner, &outcome.ending, NULL);
    if (outcome.disturbed)
        transaction_note(runner->transaction, "%s", disturbed_notice);
    for (size_t i = 0; i < outcome.lost.count; i++)
        transaction_note(runner->transaction, "the change of %s is refused, so redo will lack it",
                         (const char *)outcome.lost.items[i]);
    TRY(status);
    return check_exit(&outcome.ending, err);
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
    if (outcome->ending.ran)
        buffer_printf(text, "[exit status %d]\n", outcome->ending.exit_code);
    show_paths(text, "written: ", &outcome->written, NULL);
    show_paths(text, "deleted: ", &outcome->deleted, NULL);
    show_paths(text, "moved: ", &outcome->moved, " -> ");
    if (!outcome->spoiled)
        show_paths(text, "scratch (ignored; later commands see it, and then it is discarded): ",
                   &outcome->scratch, NULL);
    else if (outcome->scratch.count > 0)
        buffer_append_text(text, "any ignored files that it wrote were dropped with its changes\n");
    if (outcome->disturbed)
        buffer_printf(text, "note: %s\n", disturbed_notice);
}

/* With no network and nothing exposed or shared, a command leaves no trace, and can run twice. */
static enum subtx_status run_for_tool(struct runner *runner, const char *text,
                                      struct sandbox_outcome *outcome, struct buffer *output,
                                      struct subtx_error *err)
{
    const struct request *request = runner->request;
    /* A linter that mends some things and exits 1 has still done what the child asked. */
    enum sandbox_keeping keeping =
        request->kind == REQUEST_RUN ? KEEP_IF_FINISHED : KEEP_IF_SUCCESSFUL;
    size_t start = output->size;
    for (int doubts = 0;; doubts++) {
        struct sandbox_command command = command_for(runner, keeping);
        command.fence.folder = request->root;
        command.repeatable = doubts < DOUBTS_MAX && !request->net &&
                             request->expose.count + request->share.count == 0;
        TRY(run_text(runner, command, text, outcome, output, err));
        if (!outcome->annulled)
            return SUBTX_OK;
        sandbox_outcome_release(outcome);
        *outcome = (struct sandbox_outcome){0};
        buffer_resize(output, start);
    }
}

static enum subtx_status call_command(void *context, struct toolbox *toolbox,
                                      const cJSON *arguments, struct buffer *result,
                                      struct subtx_error *err)
{
    struct runner *runner = context;
    if (runner->request->kind == REQUEST_RUN && !runner->request->commands)
        return error_set(err, SUBTX_DENIED, "commands_off",
                         "you cannot run commands, because --commands was not given; use the file "
                         "tools");
    const char *text = NULL;
    TRY(json_check_fields(arguments, (const char *const[]){"command", "tool", NULL}, err));
    TRY(json_get_string(arguments, "command", JSON_REQUIRED, &text, err));

    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    enum subtx_status status = run_for_tool(runner, text, &outcome, result, err);
    show_outcome(&outcome, result);
    if (outcome.ending.ran && outcome.ending.exit_code != 0)
        secrecy_explain_failure(runner, result);
    pass_on_hints(runner, &outcome.ending, result);
    const struct list *changed[] = {&outcome.written, &outcome.deleted, &outcome.moved};
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        for (size_t j = 0; j < changed[i]->count; j++)
            toolbox_forget(toolbox, changed[i]->items[j]);
    TRY(status);
    return check_exit(&outcome.ending, err);
}

struct extra_tool shell_tool(struct runner *runner)
{
    static const struct subtx_tool tool = {
        "command",
        "Run a shell command in the project's root, in a sandbox, and get its output and exit "
        "status. Its changes to the project are kept if all of them are in your scope, and "
        "otherwise none are. Files that git ignores, such as build products, last for your later "
        "commands but never reach the project or the file tools. It has no input and usually no "
        "network, .git is read-only, and /tmp and background processes end with it.",
        "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"description\":"
        "\"Shell text\"}},\"required\":[\"command\"],\"additionalProperties\":false}",
    };
    return (struct extra_tool){tool, call_command, runner, .withheld = !runner->request->commands};
}

/* Verifying */

/* Under `accept` somebody's save does not stop the commit, so it has to make verify run again. */
static enum subtx_status look_at_own_files(struct runner *runner, struct subtx_error *err)
{
    const char *on_conflict = runner->request->on_conflict;
    struct hash now = {{0}};
    if (on_conflict && strcmp(on_conflict, "accept") == 0)
        TRY(transaction_fingerprint(runner->transaction, &now, err));
    runner->shell->edited = !hash_equal(&now, &runner->shell->verified_files);
    runner->shell->verified_files = now;
    return SUBTX_OK;
}

/* `stale` is set if the verdict is not about this work on the project as it has been committed. */
static enum subtx_status verify_one(struct runner *runner, size_t index, bool *stale,
                                    struct subtx_error *err)
{
    const char *text = runner->request->verify.items[index];
    AUTO(sandbox_outcome_release) struct sandbox_outcome outcome = {0};
    AUTO(buffer_release) struct buffer output = {0};
    enum subtx_status status =
        run_text(runner, command_for(runner, KEEP_NOTHING), text, &outcome, &output, err);
    if (outcome.ending.hints.size > 0 && output.size > 0 && output.data[output.size - 1] != '\n')
        buffer_append_text(&output, "\n");
    pass_on_hints(runner, &outcome.ending, &output);
    runner->account.verify = record_of(runner, &outcome.ending, &output);
    if (status == SUBTX_TIMEOUT && strcmp(err->code, "command_timeout") == 0)
        return error_set(err, SUBTX_TIMEOUT, "verify_failed",
                         "`%.500s` ran out of time; mend what hangs, or raise --command-timeout",
                         text);
    TRY(status);
    if (index == 0)
        runner->shell->verified_commits = outcome.commits;
    TRY(look_at_own_files(runner, err));
    *stale = outcome.disturbed || outcome.overtaken || runner->shell->edited ||
             outcome.commits != runner->shell->verified_commits;
    bool passed = outcome.ending.exit_code == 0;
    *stale |= !passed && outcome.crowded && runner->shell->reruns < DOUBTS_MAX;
    if (passed || *stale)
        return SUBTX_OK;
    runner->shell->reruns = 0;
    return error_set(err, SUBTX_INVALID, "verify_failed", "`%.500s` exited with status %d", text,
                     outcome.ending.exit_code);
}

/* Each rerun's cover holds all that siblings have touched so far, so reruns do come to an end. */
static enum subtx_status allow_rerun(struct runner *runner, struct subtx_error *err)
{
    if (++runner->shell->reruns > VERIFY_RERUN_LIMIT)
        return error_set(err, SUBTX_CONFLICT, "conflict",
                         "others changed the project during each of %d runs of "
                         "--verify; try again when it is quieter",
                         VERIFY_RERUN_LIMIT);
    transaction_note(runner->transaction, "verify ran again, because %s meanwhile",
                     runner->shell->edited ? "somebody changed one of the work's files"
                                           : "another transaction changed the project");
    clock_sleep_ms((int64_t)runner->shell->reruns * VERIFY_PAUSE_MS);
    return SUBTX_OK;
}

enum subtx_status shell_verify(struct runner *runner, struct subtx_error *err)
{
    for (size_t next = 0; next < runner->request->verify.count;) {
        bool stale = false;
        TRY(start_shell(runner, err));
        if (next == 0)
            TRY(look_at_own_files(runner, err));
        TRY(verify_one(runner, next, &stale, err));
        if (stale)
            TRY(allow_rerun(runner, err));
        next = stale ? 0 : next + 1;
    }
    return SUBTX_OK;
}

enum subtx_status shell_commit(struct runner *runner, struct subtx_error *err)
{
    for (;;) {
        TRY(runner_attach(runner, err));
        if (runner->request->verify.count == 0)
            return subtx_transaction_commit(runner->transaction, err);
        TRY(look_at_own_files(runner, err));
        if (!runner->shell->edited) {
            enum subtx_status status = transaction_commit_unless_overtaken(
                runner->transaction, runner->shell->verified_commits, err);
            if (status != SUBTX_CONFLICT || strcmp(err->code, "overtaken") != 0)
                return status;
        }
        TRY(allow_rerun(runner, err));
        TRY(shell_verify(runner, err));
    }
}
