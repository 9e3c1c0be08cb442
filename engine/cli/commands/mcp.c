#include "engine/cli/parse.h"
#include "engine/cli/signals.h"
#include "engine/mcp/server.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {OPTION("max-wait", SECONDS, "S",
            "answer every call within this time; slower work goes on in the background (48)")},
    {OPTION("session", TEXT, "NAME", "the task board's session (default)")},
    {OPTION("default-model", TEXT, "PROTOCOL/NAME",
            "the model if neither --model, $SUBTX_MODEL nor the config names one")},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)result;
    AUTO(request_release) struct request flags = {0};
    TRY(request_copy(call->project, &flags, err));
    flags.session = argument_text(call, "session");
    if (!flags.model || !*flags.model)
        flags.model = argument_text(call, "default_model");
    const cJSON *seconds = json_member(call->arguments, "max_wait");
    /* Rounded up, because zero would mean "not given". */
    uint64_t wait_ms = seconds ? (uint64_t)(seconds->valuedouble * 1000 + 0.999) : 0;
    struct mcp_settings settings;
    TRY(mcp_settings_make(&flags, wait_ms, &settings, err));
    struct subtx_cancel *cancel = NULL;
    TRY(signals_cancel(&cancel, err));
    if (isatty(STDIN_FILENO))
        print_text(STDERR_FILENO, STYLE_DIM,
                   "Waiting for an MCP client's messages; Ctrl-D ends. To set this up in an agent, "
                   "run `subtx setup`.\n");

    /* A forked query that meets a damaged store then says so as a document, to the server. */
    struct invocation *invocation = call->context;
    invocation->json = true;
    enum subtx_status status = mcp_serve(&settings, cancel, err);
    invocation->json = false;
    return status;
}

const struct verb verb_mcp = {
    .name = "mcp",
    .group = GROUP_SERVERS,
    .order = 10,
    .synopsis = "[FLAGS]",
    .summary = "serve a parent agent over MCP, on standard input and output",
    .description =
        "Gives a parent agent, such as Claude Code, Codex or opencode, tools to delegate, edit and "
        "run commands in transactions. The flags are a ceiling that no call can widen; with no "
        "scope it is the whole project. Only `delegate` needs a model. `subtx setup` adds this "
        "server to the agents.\n\n"
        "When the server ends, however it ends, its unfinished work rolls back.",
    .examples =
        {
            "subtx mcp --scope src --protect src/vendor --verify 'make test'",
            "subtx mcp --default-model cli/claude",
        },
    .parameters = parameters,
    .request_flags = {&request_scope_flags, &request_model_flags, &request_transaction_flags,
                      &request_command_flags},
    .handle = handle,
};
