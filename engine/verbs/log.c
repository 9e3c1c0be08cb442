#include "engine/request/overview.h"
#include "engine/request/summary.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/interface/by_path.h"
#include "journal/interface/project.h"

#include <string.h>

enum {
    TOOL_ENTRIES = 10,
};

static const struct flag parameters[] = {
    {OPTION("limit", COUNT, "N", "show only the newest N"), .tool_help = ""},
    {ARGUMENT("paths", TEXTS, OPTIONAL), .tool_help = "Touching these"},
    {0},
};

struct listing {
    const char *store;
    cJSON *entries; /* unless they are printed */
    int64_t limit;
    int64_t count;
};

/* Entry by entry, so that `subtx log | head` is quick however long the history is. */
static bool print_entry(void *context, const struct subtx_report *report)
{
    struct listing *listing = context;
    AUTO_JSON cJSON *entry = result_json(report, NULL, listing->store);
    AUTO(buffer_release) struct buffer text = {0};
    summary_time(entry, "ended_at", &text);
    buffer_append_text(&text, "  ");
    summary_outcome(entry, &text);
    buffer_append_text(&text, ": ");
    summary_counts(entry, &text);
    if (text.failed || !json_is_whole(entry))
        print_note_no_memory();
    print_text(STDOUT_FILENO, STYLE_BOLD, report->id);
    print_format(STDOUT_FILENO, STYLE_PLAIN, "  %s\n    %s\n", buffer_text(&text),
                 report->description);
    for (size_t i = 0; i < report->gaps.count; i++)
        print_format(STDOUT_FILENO, STYLE_WARNING, "    gap: %s\n", report->gaps.items[i]);
    return ++listing->count != listing->limit && !print_output_error();
}

static bool add_entry(void *context, const struct subtx_report *report)
{
    struct listing *listing = context;
    json_add(listing->entries, NULL, result_from_history(report, listing->store));
    return ++listing->count != listing->limit;
}

/* History knows a path by its real name, whatever links led to it. */
static enum subtx_status list(const struct call *call, struct subtx_journal *journal,
                              const struct list *paths, struct listing *listing,
                              struct subtx_error *err)
{
    bool (*visit)(void *, const struct subtx_report *) = call->in_words ? print_entry : add_entry;
    listing->store = subtx_journal_store(journal);
    if (paths->count == 0)
        return subtx_history_list(journal, visit, listing, err);
    struct list names = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        AUTO_FREE char *real = NULL;
        list_add(&names, call->arena, strcmp(path, ".") == 0 ? "" : path);
        if (journal_resolve(journal, path, FOLLOW_ALL, &real, err) == SUBTX_OK)
            list_add(&names, call->arena, arena_text(call->arena, real));
    }
    return call->arena->failed ? error_memory(err)
                               : history_list_by_path(journal, &names, visit, listing, err);
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    bool is_tool = call->front == FRONT_MCP;
    struct listing listing = {
        .limit = json_integer(call->arguments, "limit", is_tool ? TOOL_ENTRIES : 0)};
    if (is_tool) {
        result->value = cJSON_CreateObject();
        listing.entries = json_add_array(result->value, "transactions");
    } else if (!call->in_words) {
        listing.entries = result->value = cJSON_CreateArray();
    }
    struct list paths = {0};
    TRY(argument_paths(call, &paths, err));
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_history(call->project, &journal, err));
    if (journal)
        TRY(list(call, journal, &paths, &listing, err));
    if (call->in_words && listing.count == 0)
        print_text(STDOUT_FILENO, STYLE_PLAIN,
                   paths.count > 0 ? "No transaction in history has touched that.\n"
                                   : "No transaction has ended in this project.\n");
    return call->in_words ? SUBTX_OK : json_check(result->value, err);
}

const struct verb verb_log = {
    .parameters = parameters,
    .handle = handle,
    .name = "log",
    .group = GROUP_HISTORY,
    .order = 30,
    .synopsis = "[--limit N] [PATH...]",
    .summary = "list ended transactions, newest first",
    .description =
        "Lists the transactions that have ended, newest first. With --json it prints an "
        "array of their results, each as its own command printed it.\n\nWith paths, it lists those "
        "that touched these files or anything under these folders, and follows moves back.",
    .examples = {"subtx log", "subtx log src/main.c", "subtx log --limit 1 --json"},
    .skips_config = true,
    .pages = true,
    .effect = EFFECT_READS,
    .tool = {.name = "log", .order = 80, .description = "List ended transactions, newest first."},
};
