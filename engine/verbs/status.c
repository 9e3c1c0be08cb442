#include "engine/request/overview.h"
#include "engine/request/summary.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {OPTION("all", SWITCH, NULL, "cover every project, moved or deleted ones too")},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    return overview_status(argument_is_true(call, "all") ? NULL : call->project, result, err);
}

static void show(const struct call *call, const cJSON *status)
{
    (void)call;
    print_summary(STDOUT_FILENO, STYLE_PLAIN, summary_status, status);
}

const struct verb verb_status = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
    .name = "status",
    .group = GROUP_HISTORY,
    .order = 20,
    .synopsis = "[--all]",
    .summary = "show open, waiting and unrecovered transactions",
    .description =
        "Shows the transactions that are running, have crashed or wait for review or an answer. It "
        "writes nothing. The exit status is 3 if any needs `subtx recover`.",
    .examples = {"subtx status", "subtx status --all --json"},
    .skips_config = true,
    .effect = EFFECT_READS,
    .tool = {.name = "status",
             .order = 70,
             .tells_state = true,
             .description = "List open, crashed and waiting transactions."},
};
