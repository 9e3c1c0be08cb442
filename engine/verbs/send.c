#include "engine/runs/runs.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {RUN_ID_ROW},
    {ARGUMENT("message", TEXT, REQUIRED), .required = true, .tool_help = ""},
    {0},
};

/* A run that was started elsewhere may be allowed more, and a message would put that to use. */
static enum subtx_status check_may_steer(const struct call *call, const char **id,
                                         struct subtx_error *err)
{
    enum subtx_status status = argument_run(call, id, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND ? SUBTX_OK : status;
    if (call->may_steer(call->context, *id))
        return SUBTX_OK;
    AUTO(result_release) struct result run = {0};
    TRY(runs_get(call->project, *id, &run, err));
    if (!document_is_live(run.value))
        return SUBTX_OK;
    return error_set(err, SUBTX_DENIED, "out_of_scope",
                     "run %s was not started by this server, whose flags do not bind it; the "
                     "user can reach it with `subtx send`",
                     *id);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    if (call->may_steer)
        TRY(check_may_steer(call, &id, err));
    TRY(runs_send(call->project, id, argument_text(call, "message"), result, err));
    if (result->exit_status == EXIT_DONE || !call->in_words)
        return SUBTX_OK;
    TRY(argument_run(call, &id, err));
    return error_set(err, SUBTX_INVALID, "terminal",
                     "the run %s has ended or is in its last step, so the message was not sent; "
                     "start a new run",
                     id);
}

static void show(const struct call *call, const cJSON *sent)
{
    (void)sent;
    print_format(STDOUT_FILENO, STYLE_PLAIN, "sent to %s\n", argument_text(call, "id"));
}

const struct verb verb_send = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
    .name = "send",
    .group = GROUP_BACKGROUND,
    .order = 40,
    .synopsis = "ID MESSAGE",
    .summary = "send a message to a background child or a teammate",
    .description = "The child reads the message before its next request to the model, even if it "
                   "was just finishing. An idle teammate starts a new transaction with it. ID may "
                   "also be a teammate's name.\n\n"
                   "A child that can make no further request refuses it, with exit status 2. Up to "
                   "64 messages of 256 KiB each can wait.",
    .examples = {"subtx send last \"leave the tests alone\"",
                 "subtx send reviewer@core \"now look at src/net\""},
    .skips_config = true,
    .effect = EFFECT_REPLACES,
    .tool = {.name = "task_send",
             .order = 200,
             .reach = REACH_ASKS_MODEL,
             .description = "Send a running child a message, or an idle teammate its next task."},
};
