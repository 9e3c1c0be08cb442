#include "engine/mcp/catalog.h"

#include "journal/scope/scope.h"

#include <string.h>

#define REQUIRED(name, type, description)                   \
    {                                                       \
#name, MCP_##type, JSON_REQUIRED, description, NULL \
    }
#define OPTIONAL(name, type, description)                   \
    {                                                       \
#name, MCP_##type, JSON_OPTIONAL, description, NULL \
    }
#define CHOICE(name, choices, description)                     \
    {                                                          \
#name, MCP_CHOICE, JSON_OPTIONAL, description, choices \
    }

#define SCOPE_FORM "Paths or globs from the project root; a path covers all under it. "
#define VERIFY \
    OPTIONAL(verify, TEXT, "Shell command, such as the tests, that must pass for the work to stay")
#define DRY_RUN \
    OPTIONAL(dry_run, SWITCH, "Do it, then roll back; `diff` shows it, `redo` applies it")
#define BACKGROUND OPTIONAL(background, SWITCH, "Return the id at once; see `task_wait`")
#define INSIDE OPTIONAL(id, TEXT, "Work inside this transaction from `begin`, and do not commit")
#define OPEN_ID REQUIRED(id, TEXT, "From `begin`")
#define RUN_ID REQUIRED(id, TEXT, "A run's id, or a teammate's name")
#define TASK_ID REQUIRED(id, TEXT, "A board task's id, a run's id, or a teammate's name")
#define SESSION OPTIONAL(session, TEXT, "Another board than the server's")
#define PAGE                                                        \
    OPTIONAL(offset, OFFSET, "The `next_offset` of the last page"), \
        OPTIONAL(limit, COUNT, "Bytes in a page (10000, at most 262144)")
#define TASK_FIELDS                                                                             \
    OPTIONAL(description, TEXT, "What is to be done, in full"),                                 \
        OPTIONAL(active_form, TEXT, "Shown while in progress, such as \"Fixing the parser\""),  \
        CHOICE(status, task_statuses, "A task cannot start while a blocker is unfinished"),     \
        OPTIONAL(owner, TEXT, "Who takes it; fails if another has it. \"\" gives it up."),      \
        OPTIONAL(position, OFFSET, "Its place in the list; last by default"),                   \
        OPTIONAL(blocks, TEXTS, "Ids of tasks that must wait for this one; adds to the links"), \
        OPTIONAL(blocked_by, TEXTS, "Ids of tasks that this one waits for; adds to the links"), \
        OPTIONAL(metadata, OBJECT, "Merged into what is there; null removes a key"), SESSION

static const char *const task_statuses[] = {"pending", "in_progress", "completed", "deleted", NULL};
static const char *const recovery_choices[] = {"keep", "restore", "merge", "defer", NULL};

static const struct mcp_parameter delegate_parameters[] = {
    REQUIRED(instruction, TEXT,
             "The whole task: goal, files, constraints and what to report. The child sees nothing "
             "of your conversation."),
    REQUIRED(scope, SCOPE,
             "What the child may change, such as {\"all\":[\"src/parser\"]}. " SCOPE_FORM
             "{} is read-only."),
    OPTIONAL(max_steps, COUNT, "Cap on model requests (12), never above the server's own"),
    VERIFY,
    BACKGROUND,
    OPTIONAL(name, TEXT,
             "Make a teammate: it runs in the background, keeps its conversation, and starts a new "
             "transaction for each `task_send`"),
    OPTIONAL(team, TEXT, "The teammate's team"),
    DRY_RUN,
    {0},
};

static const struct mcp_parameter apply_parameters[] = {
    REQUIRED(changes, CHANGES,
             "Calls, run in order, such as "
             "[{\"tool\":\"edit\",\"path\":\"a.c\",\"old\":\"foo\",\"new\":\"bar\"}]"),
    OPTIONAL(scope, SCOPE, SCOPE_FORM "By default, just the paths that the calls name."),
    VERIFY,
    INSIDE,
    DRY_RUN,
    {0},
};

static const struct mcp_parameter exec_parameters[] = {
    REQUIRED(command, TEXT, "Shell text, run in the project root"),
    OPTIONAL(scope, SCOPE,
             "What the command may change. " SCOPE_FORM
             "By default nothing, or with `id` the transaction's scope."),
    VERIFY,
    INSIDE,
    BACKGROUND,
    DRY_RUN,
    {0},
};

static const struct mcp_parameter begin_parameters[] = {
    REQUIRED(scope, SCOPE, "What its calls may change, such as {\"all\":[\"src\"]}. " SCOPE_FORM),
    OPTIONAL(description, TEXT, "One line for `status` and `log`"),
    {0},
};

static const struct mcp_parameter commit_parameters[] = {OPEN_ID, VERIFY, {0}};
static const struct mcp_parameter rollback_parameters[] = {OPEN_ID, {0}};
static const struct mcp_parameter no_parameters[] = {{0}};

static const struct mcp_parameter log_parameters[] = {
    OPTIONAL(limit, COUNT, "How many (10)"),
    {0},
};

static const struct mcp_parameter diff_parameters[] = {
    OPTIONAL(id, TEXT, "A transaction's id or a prefix of it; by default the one that ended last"),
    PAGE,
    {0},
};

static const struct mcp_parameter undo_parameters[] = {
    OPTIONAL(id, TEXT, "By default the newest commit not yet undone, whoever made it"),
    VERIFY,
    DRY_RUN,
    {0},
};

static const struct mcp_parameter redo_parameters[] = {
    OPTIONAL(id, TEXT, "By default the newest work that was rolled back or undone"),
    VERIFY,
    DRY_RUN,
    {0},
};

static const struct mcp_parameter recover_parameters[] = {
    CHOICE(choice, recovery_choices,
           "For held paths: keep what is there, restore the snapshot over the other writer's "
           "edit, merge (take out only the transaction's lines), or defer (the default)"),
    OPTIONAL(paths, TEXTS, "Answer for these paths only"),
    OPTIONAL(dry_run, SWITCH, "Only tell what would be done"),
    {0},
};

static const struct mcp_parameter task_create_parameters[] = {
    REQUIRED(subject, TEXT, "A short title"),
    TASK_FIELDS,
    {0},
};

static const struct mcp_parameter task_update_parameters[] = {
    REQUIRED(id, TEXT, "A board task's id, such as \"1\""),
    OPTIONAL(subject, TEXT, "A new title"),
    TASK_FIELDS,
    OPTIONAL(unlink, TEXTS, "Ids of tasks whose links with this one go"),
    {0},
};

static const struct mcp_parameter task_parameters[] = {TASK_ID, SESSION, {0}};
static const struct mcp_parameter task_list_parameters[] = {SESSION, {0}};
static const struct mcp_parameter task_output_parameters[] = {RUN_ID, PAGE, {0}};

static const struct mcp_parameter task_wait_parameters[] = {
    RUN_ID,
    OPTIONAL(timeout, SECONDS, "Seconds to wait at most; 0 only looks"),
    {0},
};

static const struct mcp_parameter task_send_parameters[] = {
    RUN_ID,
    REQUIRED(message, TEXT, "What to tell it"),
    {0},
};

static const struct mcp_tool tools[] = {
    {MCP_DELEGATE, "delegate", MCP_REPLACES, MCP_ASKS_MODEL,
     "Give a self-contained task to a child agent that reads the project and edits it inside "
     "`scope`, as one transaction. If it finishes and `verify` passes, `outcome` is \"committed\"; "
     "otherwise every change is taken back and `reason` says why. Trust `outcome`, not the child's "
     "`reply`. Several may run at once on different files. A slow one returns `status` "
     "\"running\" and an `id` for `task_wait`.",
     delegate_parameters},
    {MCP_APPLY, "apply", MCP_REPLACES, MCP_RUNS_COMMANDS,
     "Run a list of file calls (read, list, search, write, edit, delete, move, mkdir, command) as "
     "one transaction, with no model: all take effect or none. `results` holds what each returned. "
     "With `id` they join that open transaction, and a failure undoes only this call. To `write` "
     "over a file, give as `if_hash` the hash that ends a whole `read` of it; `edit` needs none.",
     apply_parameters},
    {MCP_EXEC, "exec", MCP_REPLACES, MCP_RUNS_COMMANDS,
     "Run a shell command, such as a formatter, a codemod or the tests, in a sandbox. Its changes "
     "land only if it exits 0 and all are inside `scope`; git-ignored output is discarded. Gives "
     "`exit_code` and `output`. With `id` it joins that open transaction, and a failure undoes "
     "only this call.",
     exec_parameters},
    {MCP_BEGIN, "begin", MCP_ADDS, MCP_LOCAL,
     "Open a transaction that spans several calls, for you or a sub-agent of your own. Pass its "
     "`id` to `apply` and `exec`, then `commit` or `rollback`. Only calls that carry the `id` are "
     "covered: edits made with other tools are not. If left open it rolls back.",
     begin_parameters},
    {MCP_COMMIT, "commit", MCP_REPLACES, MCP_RUNS_COMMANDS,
     "End a transaction from `begin` and keep its work. If `verify` fails, or somebody else "
     "changed one of its files, all of it rolls back; to test and go on, use `exec` with the `id` "
     "first.",
     commit_parameters},
    {MCP_ROLLBACK, "rollback", MCP_REPLACES, MCP_LOCAL,
     "End a transaction from `begin` and take back all its work. `redo` can still bring it back.",
     rollback_parameters},
    {MCP_STATUS, "status", MCP_READS, MCP_LOCAL,
     "List the project's transactions that are open, have crashed or wait for `recover`.",
     no_parameters},
    {MCP_LOG, "log", MCP_READS, MCP_LOCAL, "List the results of ended transactions, newest first.",
     log_parameters},
    {MCP_DIFF, "diff", MCP_READS, MCP_LOCAL,
     "Show a transaction's work as a patch, whether it is open, committed or rolled back. A long "
     "patch comes in pages: call again with `next_offset` until that is null.",
     diff_parameters},
    {MCP_UNDO, "undo", MCP_REPLACES, MCP_RUNS_COMMANDS,
     "Take back a committed transaction, as a new one. Later edits are merged around; if they are "
     "in the way, nothing changes and they are named.",
     undo_parameters},
    {MCP_REDO, "redo", MCP_REPLACES, MCP_RUNS_COMMANDS,
     "Apply work that was rolled back, undone or a dry run, as a new transaction, without asking "
     "the model again.",
     redo_parameters},
    {MCP_RECOVER, "recover", MCP_REPLACES, MCP_LOCAL,
     "Take back crashed transactions, and answer for held paths: those that a rollback left alone "
     "because somebody else had changed them. Ask the user before choosing \"restore\".",
     recover_parameters},
    {MCP_TASK_CREATE, "task_create", MCP_ADDS, MCP_LOCAL,
     "Add a task to the project's durable board, which agents share for planning. It runs nothing.",
     task_create_parameters},
    {MCP_TASK_GET, "task_get", MCP_READS, MCP_LOCAL,
     "Get a board task, or the state and usage of a background run.", task_parameters},
    {MCP_TASK_LIST, "task_list", MCP_READS, MCP_LOCAL,
     "List the board's `tasks` in order, and the live and recent background `runs`.",
     task_list_parameters},
    {MCP_TASK_UPDATE, "task_update", MCP_REPLACES, MCP_LOCAL,
     "Change the given fields of a board task. To take one, set `owner` and `status` together.",
     task_update_parameters},
    {MCP_TASK_STOP, "task_stop", MCP_REPLACES, MCP_LOCAL,
     "Stop a background run and roll back its unfinished work, or delete a board task.",
     task_parameters},
    {MCP_TASK_WAIT, "task_wait", MCP_READS, MCP_LOCAL,
     "Wait for a background run to end, or a teammate to go idle, and get its result. While it "
     "returns `status` \"running\", call it again.",
     task_wait_parameters},
    {MCP_TASK_OUTPUT, "task_output", MCP_READS, MCP_LOCAL,
     "Read what a background run has printed or done so far, a page at a time.",
     task_output_parameters},
    {MCP_TASK_SEND, "task_send", MCP_REPLACES, MCP_ASKS_MODEL,
     "Send a message to a running child, which gets it before its next step, or give an idle "
     "teammate its next task. `status` is \"ok\", \"not_found\" or \"terminal\" (it has ended).",
     task_send_parameters},
};

const struct mcp_tool *catalog_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(tools[i].name, name) == 0)
            return &tools[i];
    return NULL;
}

void catalog_put_tools(struct buffer *out, const char *key, const struct mcp_settings *settings)
{
    json_open_array(out, key);
    for (const struct mcp_tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        json_open_object(out, NULL);
        json_put_string(out, "name", tool->name);
        json_put_string(out, "description", tool->description);
        parameters_put_schema(out, "inputSchema", tool->parameters);
        json_open_object(out, "annotations");
        json_put_bool(out, "readOnlyHint", tool->effect == MCP_READS);
        json_put_bool(out, "destructiveHint", tool->effect == MCP_REPLACES);
        json_put_bool(out, "idempotentHint", tool->effect == MCP_READS);
        json_put_bool(out, "openWorldHint",
                      tool->reach == MCP_ASKS_MODEL ||
                          (tool->reach == MCP_RUNS_COMMANDS && settings->base->net));
        json_close_object(out);
        json_close_object(out);
    }
    json_close_array(out);
}

void catalog_put_instructions(struct buffer *out, const char *key,
                              const struct mcp_settings *settings)
{
    const struct request *base = settings->base;
    AUTO(buffer_release) struct buffer text = {0};
    buffer_printf(
        &text,
        "subtx changes files in %s as transactions: work stands whole or is taken back whole, and "
        "other people's edits are never lost. Use `delegate` for a child agent, `apply` for your "
        "own edits to several files, `exec` for a command that rewrites files, and `begin` and "
        "`commit` to span calls. Paths are relative to that folder. Work stands only if `outcome` "
        "is \"committed\"; \"unrecovered\" needs `recover`. Any result may carry `notifications` "
        "of background work that has ended. Unfinished work rolls back when this server ends.\n",
        base->root);
    if (!base->model)
        buffer_append_text(&text, "No model is set, so `delegate` is unavailable.\n");
    else if (!base->commands)
        buffer_append_text(&text, "Children cannot run commands; give `verify` to test work.\n");
    if (base->dry_run)
        buffer_append_text(&text, "Every transaction is a dry run, and ends in rollback.\n");
    for (size_t i = 0; i < base->verify.count; i++)
        buffer_printf(&text, "Every commit must pass: %s\n", (const char *)base->verify.items[i]);
    if (settings->narrowed) {
        buffer_append_text(&text, "Every scope must lie within this one:\n");
        scope_describe(base->ceiling, &text);
    }
    json_put_string(out, key, buffer_text(&text));
    out->failed |= text.failed;
}
