#include "engine/board/board.h"
#include "engine/request/overview.h"
#include "engine/request/review.h"
#include "engine/runs/runs.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/interface/project.h"

static const struct flag parameters[] = {
    {RUN_ID_ROW},
    {OPTION("timeout", SECONDS, "S",
            "give up after this long, with exit status 124; the run goes on"),
     .allows_zero = true, .tool_help = "Seconds; 0 only looks"},
    {OPTION("ended", SWITCH, NULL, "wait for a teammate to end, and not just to go idle")},
    {0},
};

/* A slow `apply` or `commit` is no run, but its MCP call was answered with an id all the same. */
static bool find_ended(const struct call *call, struct result *result)
{
    const char *id = argument_text(call, "id");
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    struct subtx_error err;
    if (board_is_id(id) || overview_open_journal(call->project, &journal, &err) != SUBTX_OK ||
        !journal || subtx_history_find(journal, id, &report, &err) != SUBTX_OK ||
        report->outcome == SUBTX_OUTCOME_OPEN)
        return false;
    result->value = result_from_history(report, subtx_journal_store(journal));
    review_add_waiting_draft(journal, result->value);
    result->exit_status = result_exit_status(report->outcome, report->reason);
    return true;
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = NULL;
    enum subtx_status status = argument_run(call, &id, err);
    if (status != SUBTX_OK)
        return status == SUBTX_NOT_FOUND && call->front == FRONT_MCP && find_ended(call, result)
                   ? SUBTX_OK
                   : status;
    bool reached = false;
    enum run_goal goal = argument_is_true(call, "ended") ? RUN_ENDED : RUN_AT_REST;
    TRY(runs_wait(call->project, id, goal, call->deadline_ms, &reached, result, err));
    if (reached)
        return SUBTX_OK;
    if (call->front == FRONT_MCP) {
        result->value = running_json(id);
        return SUBTX_OK;
    }
    return error_set(err, SUBTX_TIMEOUT, "timeout",
                     "the run %s is still going; wait again, or end it with `subtx stop %s`", id,
                     id);
}

const struct verb verb_wait = {
    .parameters = parameters,
    .role = ROLE_WAITS,
    .handle = handle,
    .show = print_result,
    .name = "wait",
    .group = GROUP_BACKGROUND,
    .order = 20,
    .synopsis = "ID [--timeout S]",
    .summary = "wait for a background run, and print its result",
    .description =
        "Waits for the run, prints its result and exits as the run would have. If its process "
        "died, its transaction is recovered first. For a teammate it waits until that is idle "
        "with no message left, and prints the result of its last turn.",
    .examples = {"subtx wait last", "subtx wait 3f9a --timeout 60 --json"},
    .skips_config = true,
    .effect = EFFECT_READS,
    .tool = {.name = "task_wait",
             .order = 180,
             .description = "Get a run's result, or an idle teammate's. While `status` is "
                            "\"running\", call again."},
};
