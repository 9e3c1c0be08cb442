#include "engine/request/overview.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"
#include "engine/workspace/mirror/pool.h"
#include "journal/interface/baseline.h"
#include "journal/interface/project.h"

#include <inttypes.h>

static const struct flag parameters[] = {
    {OPTION("everything", SWITCH, NULL,
            "drop every ended transaction, however recent; none of it can be undone afterwards")},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    struct pruning pruning = {.everything = argument_is_true(call, "everything")};
    AUTO(subtx_journal_close_pointer) struct subtx_journal *journal = NULL;
    TRY(overview_open_journal(call->project, &journal, err));
    struct pool_tally mirrors = {0};
    uint64_t baseline_bytes = 0;
    if (journal) {
        /* First, since on a full disk pruning history may need the room. */
        TRY(pool_prune(journal, &mirrors, err));
        if (pruning.everything)
            TRY(baseline_remove(journal, &baseline_bytes, err));
        TRY(history_prune(journal, &pruning, err));
    }
    result->value = cJSON_CreateObject();
    json_add_integer(result->value, "removed", (int64_t)pruning.removed);
    json_add_integer(result->value, "freed_bytes", (int64_t)pruning.freed_bytes);
    json_add_integer(result->value, "kept", (int64_t)pruning.kept);
    json_add_integer(result->value, "kept_bytes", (int64_t)pruning.kept_bytes);
    json_add_integer(result->value, "mirrors_removed", (int64_t)mirrors.removed);
    json_add_integer(result->value, "mirrors_freed_bytes", (int64_t)mirrors.freed_bytes);
    json_add_integer(result->value, "baseline_freed_bytes", (int64_t)baseline_bytes);
    return json_check(result->value, err);
}

static void print_tally(const char *action, int64_t count, const char *thing, int64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit < COUNT_OF(units) - 1; unit++)
        size /= 1024;
    print_format(STDOUT_FILENO, STYLE_PLAIN, "%s %" PRId64 " %s%s and %.*f %s of contents.\n",
                 action, count, thing, count == 1 ? "" : "s", unit > 0, size, units[unit]);
}

static void show(const struct call *call, const cJSON *tally)
{
    (void)call;
    print_tally("Removed", json_integer(tally, "removed", 0), "transaction",
                json_integer(tally, "freed_bytes", 0));
    int64_t mirrors = json_integer(tally, "mirrors_removed", 0);
    if (mirrors > 0)
        print_tally("Removed", mirrors, "idle mirror",
                    json_integer(tally, "mirrors_freed_bytes", 0));
    int64_t baseline_bytes = json_integer(tally, "baseline_freed_bytes", 0);
    if (baseline_bytes > 0)
        print_tally("Removed", 1, "baseline", baseline_bytes);
    print_tally("Kept", json_integer(tally, "kept", 0), "transaction",
                json_integer(tally, "kept_bytes", 0));
}

const struct verb verb_gc = {
    .parameters = parameters,
    .handle = handle,
    .show = show,
    .name = "gc",
    .group = GROUP_HISTORY,
    .order = 70,
    .synopsis = "[--everything]",
    .summary = "prune old history and give its disk space back",
    .description = "Drops the oldest ended transactions while history is past its age (30 days) "
                   "or a size, both of which the config file can set, and gives the store's "
                   "unused space back to the file system. Removes the sandbox's idle mirrors of "
                   "the project. Open and unrecovered transactions are never dropped.\n\n"
                   "Old history is also dropped as transactions end. But unless the config sets a "
                   "limit, what may be the only copy of something waits for gc: a deleted file, or "
                   "work that was rolled back and never redone.",
    .examples = {"subtx gc", "subtx gc --everything --json"},
};
