#include "engine/request/shell.h"
#include "engine/text/space.h"
#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("words", TEXTS, OPTIONAL)},
    {TOOL_ONLY("command", TEXT, ""), .required = true},
    {SCOPE_ROW(SCOPE_FORM ". Default: none, or those of `id`")},
    {VERIFY_ROW},
    {JOIN_ROW},
    {BACKGROUND_ROW},
    {DRY_RUN_ROW},
    {REVIEW_ROW},
    {LIVE_ROW},
    {0},
};

enum {
    SHELL_TIMEOUT_MS = 24 * 60 * 60 * 1000,
};

/* A person at a prompt is not held to the time that a command gets. */
static enum subtx_status prepare_shell(struct request *request, struct subtx_error *err)
{
    if (request->timeout_ms == 0)
        request->timeout_ms = SHELL_TIMEOUT_MS;
    if (request->command_timeout_ms == 0)
        request->command_timeout_ms = SHELL_TIMEOUT_MS;
    return list_add(&request->arguments, &request->arena, shell_program()) ? SUBTX_OK
                                                                           : error_memory(err);
}

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_EXEC;
    if (request->in && !json_member(call->arguments, "words") && isatty(STDIN_FILENO))
        return prepare_shell(request, err);
    if (call->front == FRONT_COMMAND_LINE)
        return json_get_strings(call->arguments, "words", JSON_OPTIONAL, &request->arena,
                                &request->arguments, err);
    if (text_is_blank(argument_text(call, "command")))
        return error_set(err, SUBTX_INVALID, "invalid_argument", "`command` is empty");
    request->description = argument_copy(call, "command", request);
    const char *words[] = {shell_program(), "-c", "--", request->description};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        list_add(&request->arguments, &request->arena, words[i]);
    return SUBTX_OK;
}

const struct verb verb_exec = {
    .parameters = parameters,
    .role = ROLE_JOINS,
    .prepare = prepare,
    .name = "exec",
    .group = GROUP_WORK,
    .order = 30,
    .synopsis = "[FLAGS] -- CMD [ARG...]",
    .summary = "run a command in the sandbox as one transaction",
    .description =
        "Runs a command on an overlay of the project, and commits its changes if it exits 0 and "
        "all of them are in the scope. Without a scope it may change nothing. What git ignores is "
        "discarded if it is outside the scope, and so is what --scratch names.\n\n"
        "The rest of the system is read-only, with no network, keys or credential files. Input "
        "and output stream through; under --json the output goes to standard error.\n\n"
        "With --in it runs on a draft that waits for review, and without a command it opens a "
        "shell there.\n\n"
        "If a command with --in fails, the draft stays as it was; a `redo` of the failed work "
        "would land all of it, without review or verify. Changes that join the draft are verified "
        "when it is accepted.",
    .examples =
        {
            "subtx exec --scope src -- clang-format -i src/main.c",
            "subtx exec --scope . --verify 'npm test' -- ./codemod.sh",
            "subtx exec --scope . --dry-run -- sh -c 'rm -r old && mv new old'",
            "subtx exec --in 3f9c -- make test",
        },
    .request_flags = {&request_scope_flags, &request_transaction_flags, &request_command_flags,
                      &request_exec_flags, &request_background_flags},
    .effect = EFFECT_REPLACES,
    .tool = {.name = "exec",
             .order = 30,
             .reach = REACH_RUNS_COMMANDS,
             .description =
                 "Run shell text in a sandbox at the project root. Changes land only if it exits 0 "
                 "and all are in `scope`; git-ignored output outside it is dropped."},
};
