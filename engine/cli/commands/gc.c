#include "engine/cli/print.h"
#include "engine/request/overview.h"
#include "journal/interface/project.h"

#include <inttypes.h>

struct gc_flags {
    bool everything;
};

static const struct flag flags[] = {
    {FLAG("everything", FLAG_SWITCH, struct gc_flags, everything, NULL,
          "drop every ended transaction, however recent; none of it can be undone afterwards")},
    {0},
};

static void append_size(struct buffer *text, int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit < COUNT_OF(units) - 1; unit++)
        size /= 1024;
    if (bytes < 1024)
        buffer_printf(text, "%" PRId64 " bytes", bytes);
    else
        buffer_printf(text, "%.1f %s", size, units[unit]);
}

static void append_tally(struct buffer *text, const char *verb, int64_t count, int64_t bytes)
{
    buffer_printf(text, "%s %" PRId64 " transaction%s and ", verb, count, count == 1 ? "" : "s");
    append_size(text, bytes);
    buffer_append_text(text, " of contents.\n");
}

static void in_words(const struct invocation *invocation, const cJSON *json, struct buffer *text)
{
    (void)invocation;
    append_tally(text, "Removed", json_integer(json, "removed", 0),
                 json_integer(json, "freed_bytes", 0));
    append_tally(text, "Kept", json_integer(json, "kept", 0), json_integer(json, "kept_bytes", 0));
}

static enum subtx_status run(struct invocation *invocation, struct subtx_error *err)
{
    const struct gc_flags *given = invocation->flags;
    struct pruning pruning = {.everything = given->everything};
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(&invocation->request, &journal, err));
    if (journal)
        TRY(history_prune(journal, &pruning, err));
    invocation->has_outcome = true;

    AUTO(result_release) struct result document = {0};
    json_open_object(&document.json, NULL);
    json_put_integer(&document.json, "removed", (int64_t)pruning.removed);
    json_put_integer(&document.json, "freed_bytes", (int64_t)pruning.freed_bytes);
    json_put_integer(&document.json, "kept", (int64_t)pruning.kept);
    json_put_integer(&document.json, "kept_bytes", (int64_t)pruning.kept_bytes);
    json_close_object(&document.json);
    return print_document(invocation, &document, in_words, err);
}

const struct command command_gc = {
    .name = "gc",
    .group = GROUP_HISTORY,
    .order = 70,
    .synopsis = "[--everything]",
    .summary = "prune old history and give its disk space back",
    .description = "Drops the oldest ended transactions while history is past its age (30 days) "
                   "or a size, both of which the config file can set, and gives the store's "
                   "unused space back to the file system. Open and unrecovered transactions are "
                   "never dropped.",
    .examples = {"subtx gc", "subtx gc --everything --json"},
    .flags = flags,
    .flags_size = sizeof(struct gc_flags),
    .run = run,
};
