#include "engine/cli/print.h"
#include "engine/runs/runs.h"

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const char *id = invocation_argument(invocation, 0);
    AUTO(result_release) struct result answer = {0};
    TRY(runs_send(&invocation->request, id, invocation_argument(invocation, 1), &answer, err));
    invocation->exit_status = (int)answer.exit_status;
    invocation->has_outcome = true;
    if (invocation->json) {
        print_json(&answer.json);
        return SUBTX_OK;
    }
    if (answer.exit_status == EXIT_DONE) {
        print_format(STDOUT_FILENO, STYLE_PLAIN, "sent to %s\n", id);
        return SUBTX_OK;
    }
    struct request *project = &invocation->request;
    TRY(runs_identify(project, id, &project->arena, &id, err));
    return error_set(err, SUBTX_INVALID, "terminal",
                     "the run %s has ended or is in its last step, so the message was not sent; "
                     "start a new run",
                     id);
}

const struct command command_send = {
    .name = "send",
    .group = GROUP_BACKGROUND,
    .order = 40,
    .synopsis = "ID MESSAGE",
    .summary = "send a message to a background child or a teammate",
    .description = "The child reads the message before its next request to the model, even if it "
                   "was just finishing. An idle teammate starts a new transaction with it. ID may "
                   "also be a teammate's name.",
    .examples = {"subtx send last \"leave the tests alone\"",
                 "subtx send reviewer@core \"now look at src/net\""},
    .min_arguments = 2,
    .max_arguments = 2,
    .skips_config = true,
    .run = run,
};
