#include "engine/cli/reception.h"
#include "engine/hooks/health.h"
#include "engine/hooks/translate.h"
#include "engine/verbs/common/parameters.h"
#include "journal/os/os.h"

static const struct flag parameters[] = {
    {ARGUMENT("agent", TEXT, REQUIRED)},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    (void)result;
    const char *name = argument_text(call, "agent");
    const struct hooked_agent *agent = hooked_agent_find(name);
    if (!agent)
        return error_set(err, SUBTX_INVALID, "usage",
                         "`%.80s` is not an agent; name claude, codex, opencode or gemini", name);
    if (isatty(STDIN_FILENO))
        return error_set(err, SUBTX_INVALID, "usage",
                         "this reads an agent's event, and is for its hooks; see `subtx setup`");
    AUTO(buffer_release) struct buffer context = {0};
    AUTO(buffer_release) struct buffer answer = {0};
    /* Our own child's work is in a transaction already. */
    if (!os_variable("SUBTX_CHILD"))
        reception_take(agent, STDIN_FILENO, &context);
    if (context.size > 0)
        hook_answer(agent, buffer_text(&context), &answer);
    else
        buffer_append_text(&answer, "{}");
    buffer_append_byte(&answer, '\n');
    /* Not through terminal.h: a lost answer must not give the status with which agents block. */
    if (os_write_all(STDOUT_FILENO, buffer_bytes(&answer)) < 0 && context.size > 0)
        hook_health_note_failure(agent->name, "the model could not be told of an undo");
    return SUBTX_OK;
}

const struct verb verb_hook = {
    .name = "hook",
    .group = GROUP_SETUP,
    .order = 15,
    .synopsis = "AGENT",
    .summary = "record an agent's own edits and commands; its hooks call this",
    .description =
        "Takes one event of claude, codex, opencode or gemini on standard input, so that each turn "
        "or sub-agent becomes a transaction for `log`, `diff` and `undo`. It never allows, denies "
        "or changes a call, and exits with 0 even if recording fails; `log` and `doctor` then "
        "show the gap. A usage error exits with 1, which blocks no agent.",
    .examples = {"subtx hook claude < event.json"},
    .parameters = parameters,
    .has_no_project = true,
    .is_hook = true,
    .handle = handle,
};
