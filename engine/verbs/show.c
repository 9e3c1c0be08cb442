#include "engine/request/overview.h"
#include "engine/request/summary.h"
#include "engine/request/trail.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "journal/interface/project.h"

#include <inttypes.h>

enum {
    INDENT = 4,
    DEEPEST = 16, /* that is shown by its indentation */
};

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL)},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_history(call->project, &journal, err));
    if (!journal)
        return error_set(err, SUBTX_NOT_FOUND, "unknown_transaction",
                         "there is nothing to show: subtx has no history for %s",
                         call->project->root);
    if (!id)
        TRY(history_latest_work(journal, call->arena, &id, err));
    AUTO(subtx_report_free_pointer) struct subtx_report *report = NULL;
    TRY(subtx_history_find(journal, id, &report, err));
    result->value = result_from_history(report, subtx_journal_store(journal));
    return trail_add_to_result(journal, result->value, err);
}

/* In words */

/* Every line is indented, so that no text can pass for a heading or for a call. */
static void print_lines(int indent, enum style style, const char *text)
{
    for (struct bytes rest = bytes_of(text ? text : ""); rest.size > 0;) {
        struct bytes line = bytes_take_line(&rest);
        print_format(STDOUT_FILENO, style, "%*s%.*s", line.size ? indent : 0, "", (int)line.size,
                     line.data);
        print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
    }
}

static void print_section(const char *title, const char *text)
{
    if (!text || !*text)
        return;
    print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
    print_lines(0, STYLE_BOLD, title);
    print_lines(INDENT / 2, STYLE_PLAIN, text);
}

static void print_deed(const cJSON *entry, int indent)
{
    const cJSON *ok = json_member(entry, "ok");
    const char *summary = json_string(entry, "summary");
    struct bytes rest = bytes_of(summary ? summary : "");
    struct bytes first = bytes_take_until(&rest, '\n');
    print_format(STDOUT_FILENO, STYLE_CYAN, "%*s%s%.*s", indent, "",
                 json_string_is(entry, "kind", "verify") ? "verify " : "", (int)first.size,
                 first.data);
    if (cJSON_IsNumber(json_member(entry, "exit_code")))
        print_format(STDOUT_FILENO, cJSON_IsTrue(ok) ? STYLE_GOOD : STYLE_BAD,
                     "  (exit status %" PRId64 ")", json_integer(entry, "exit_code", 0));
    else if (!cJSON_IsTrue(ok))
        print_text(STDOUT_FILENO, cJSON_IsBool(ok) ? STYLE_BAD : STYLE_WARNING,
                   cJSON_IsBool(ok) ? "  (failed)" : "  (no result)");
    print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
    while (rest.size > 0) {
        struct bytes line = bytes_take_until(&rest, '\n');
        print_format(STDOUT_FILENO, STYLE_CYAN, "%*s  > %.*s", indent, "", (int)line.size,
                     line.data);
        print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
    }
    print_lines(indent + INDENT, STYLE_PLAIN, json_string(entry, "output"));
}

static int64_t depth_of(const cJSON *entry)
{
    return json_integer(entry, "depth", 1);
}

static void print_trail(const cJSON *trail)
{
    print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
    print_lines(0, STYLE_BOLD, "Calls");
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, trail) {
        int depth = depth_of(entry) < DEEPEST ? (int)depth_of(entry) : DEEPEST;
        int indent = INDENT / 2 + (depth - 1) * INDENT;
        if (json_string_is(entry, "kind", "left_out")) {
            print_format(STDOUT_FILENO, STYLE_WARNING, "  [%" PRId64 " entries left out]",
                         json_integer(entry, "count", 0));
            print_text(STDOUT_FILENO, STYLE_PLAIN, "\n");
        } else if (json_member(entry, "summary")) {
            print_deed(entry, indent);
        } else {
            print_lines(indent, STYLE_DIM,
                        json_string_is(entry, "kind", "task") ? "task:" : "the child said:");
            print_lines(indent + INDENT, STYLE_DIM, json_string(entry, "text"));
        }
    }
}

/* All that a transaction without a trail, such as one of 0.1.0, has of its calls. */
static void print_account(const cJSON *result)
{
    AUTO(buffer_release) struct buffer names = {0};
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, json_member(result, "tool_names"))
        buffer_printf(&names, "%s\n", cJSON_IsString(name) ? name->valuestring : "");
    if (names.failed)
        print_note_no_memory();
    print_section("Calls", buffer_text(&names));
    print_section("Output", json_string(result, "output"));
    print_section("Verify", json_string(json_member(result, "verify"), "output"));
}

static void show(const struct call *call, const cJSON *result)
{
    (void)call;
    AUTO(buffer_release) struct buffer text = {0};
    summary_time(result, json_string(result, "ended_at") ? "ended_at" : "started_at", &text);
    buffer_append_text(&text, "  ");
    summary_outcome(result, &text);
    buffer_append_text(&text, ": ");
    summary_counts(result, &text);
    summary_cost(result, &text);
    print_text(STDOUT_FILENO, STYLE_BOLD, json_string(result, "id"));
    print_format(STDOUT_FILENO, STYLE_PLAIN, "  %s\n", buffer_text(&text));

    print_section("Task", json_string(result, "task"));
    if (cJSON_GetArraySize(json_member(result, "trail")) > 0)
        print_trail(json_member(result, "trail"));
    else
        print_account(result);
    print_section("Reply", json_string(result, "reply"));
    print_section("Error", json_string(json_member(result, "error"), "message"));
    buffer_resize(&text, 0);
    summary_all_paths(result, &text);
    if (text.size > 0)
        print_text(STDOUT_FILENO, STYLE_BOLD, "\nFiles\n");
    print_buffer(STDOUT_FILENO, STYLE_PLAIN, &text);
}

const struct verb verb_show = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
    .name = "show",
    .group = GROUP_HISTORY,
    .order = 35,
    .synopsis = "[ID]",
    .summary = "show a transaction's task, calls, verify output and files",
    .description = "Shows the task, each call with its result, each run of verify with its output, "
                   "the reply and the changed files, also of work that is running or has crashed. "
                   "Long texts and long runs lose their middle.\n\nID may be a unique prefix. By "
                   "default it is the latest transaction that changed anything.\n\n"
                   "What `read` and `search` returned is not kept, and secrets are blanked.",
    .examples = {"subtx show", "subtx show last", "subtx show 3f9c --json"},
    .skips_config = true,
    .pages = true,
    .effect = EFFECT_READS,
};
