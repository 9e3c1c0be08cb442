#include "engine/runs/runs.h"
#include "engine/verbs/common/terminal.h"

#include <string.h>

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    return runs_list(call->project, result, err);
}

static enum style status_style(const cJSON *run)
{
    if (json_string_is(run, "status", "failed"))
        return STYLE_BAD;
    if (json_string_is(run, "status", "killed"))
        return STYLE_WARNING;
    return json_string_is(run, "status", "completed") ? STYLE_GOOD : STYLE_BOLD;
}

static void print_run(const cJSON *run, int id_width)
{
    bool idle = cJSON_IsTrue(json_member(run, "idle"));
    print_format(STDOUT_FILENO, STYLE_PLAIN, "%-*s  %-8s  ", id_width, json_string(run, "id"),
                 json_string(run, "type"));
    print_format(STDOUT_FILENO, status_style(run), "%-9s",
                 idle ? "idle" : json_string(run, "status"));
    const cJSON *usage = json_member(run, "usage");
    long long seconds = json_integer(usage, "duration_ms", 0) / 1000;
    long long tokens =
        json_integer(usage, "input_tokens", 0) + json_integer(usage, "output_tokens", 0);
    print_format(STDOUT_FILENO, STYLE_PLAIN, "  %4lld:%02lld  %7lld  ", seconds / 60, seconds % 60,
                 tokens);
    if (json_string(run, "identity"))
        print_format(STDOUT_FILENO, style_named(json_string(run, "color")), "%s ",
                     json_string(run, "identity"));
    print_format(STDOUT_FILENO, STYLE_PLAIN, "%s\n", json_string(run, "description"));
}

static void show(const struct call *call, const cJSON *runs)
{
    (void)call;
    int id_width = 0;
    const cJSON *each = NULL;
    cJSON_ArrayForEach (each, runs) {
        int width = (int)strlen(json_string(each, "id"));
        id_width = width > id_width ? width : id_width;
    }
    if (id_width == 0)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "There is no background run in this project.\n");
    else
        print_format(STDOUT_FILENO, STYLE_DIM, "%-*s  %-8s  %-9s  %7s  %7s  %s\n", id_width, "ID",
                     "TYPE", "STATUS", "TIME", "TOKENS", "DESCRIPTION");
    cJSON_ArrayForEach (each, runs)
        print_run(each, id_width);
}

const struct verb verb_ps = {
    .effect = EFFECT_READS,
    .handle = handle,
    .show = show,
    .name = "ps",
    .group = GROUP_BACKGROUND,
    .order = 10,
    .synopsis = "",
    .summary = "list background runs, newest first",
    .description = "Lists the project's background runs, those that have ended included. A run "
                   "whose process died shows as failed.\n\n"
                   "The latest 200 ended runs are kept, for 30 days and up to 1 GiB of output.",
    .examples = {"subtx ps", "subtx ps --json"},
    .skips_config = true,
};
