#include "engine/cli/print.h"
#include "engine/request/overview.h"
#include "engine/request/summary.h"
#include "journal/interface/project.h"

struct log_flags {
    uint64_t limit;
};

static const struct flag flags[] = {
    {FLAG("limit", FLAG_COUNT, struct log_flags, limit, "N", "show only the newest N")},
    {0},
};

struct tally {
    uint64_t limit;
    uint64_t shown;
};

static bool print_entry(void *context, const struct subtx_report *report)
{
    struct subtx_report bare = *report;
    bare.attachment = ""; /* it can be large, and nothing of it is shown */
    AUTO(buffer_release) struct buffer text = {0};
    result_put_json(&text, NULL, &bare, "");
    AUTO_JSON cJSON *result = NULL;
    struct subtx_error err;
    bool parsed = json_parse(buffer_bytes(&text), &result, &err) == SUBTX_OK;

    buffer_resize(&text, 0);
    summary_time(result, "ended_at", &text);
    buffer_append_text(&text, "  ");
    summary_outcome(result, &text);
    buffer_append_text(&text, ": ");
    summary_counts(result, &text);
    print_text(STDOUT_FILENO, STYLE_BOLD, report->id);
    print_format(STDOUT_FILENO, STYLE_PLAIN, "  %s\n    %s\n",
                 parsed ? buffer_text(&text) : outcome_name(report->outcome), report->description);

    struct tally *tally = context;
    return ++tally->shown != tally->limit && !print_output_error();
}

/* Entry by entry, so that `subtx log | head` is quick however long the history is. */
static enum subtx_status print_entries(const struct request *project, uint64_t limit,
                                       struct subtx_error *err)
{
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(project, &journal, err));
    struct tally tally = {.limit = limit};
    if (journal)
        TRY(subtx_history_list(journal, print_entry, &tally, err));
    if (tally.shown == 0)
        print_text(STDOUT_FILENO, STYLE_PLAIN, "No transaction has ended in this project.\n");
    return SUBTX_OK;
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const struct log_flags *given = invocation->flags;
    if (!invocation->json)
        return print_entries(&invocation->request, given->limit, err);
    AUTO(result_release) struct result log = {0};
    TRY(overview_log(&invocation->request, given->limit, &log, err));
    print_json(&log.json);
    return SUBTX_OK;
}

const struct command command_log = {
    .name = "log",
    .group = GROUP_HISTORY,
    .order = 30,
    .synopsis = "[--limit N]",
    .summary = "list ended transactions, newest first",
    .description = "Lists the transactions that have ended, newest first. With --json it prints an "
                   "array of their results, each as its own command printed it.",
    .examples = {"subtx log", "subtx log --limit 1 --json"},
    .flags = flags,
    .flags_size = sizeof(struct log_flags),
    .skips_config = true,
    .run = run,
};
