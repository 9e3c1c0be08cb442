#include "engine/verbs/common/parameters.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .tool_help = "Default: the newest not undone, whoever's"},
    {PATHS_ROW},
    {OPTION(
         "inferred", CHOICE, "take|leave",
         "what becomes of changes that were only seen during an agent's command; a terminal asks"),
     .tool_help = "Changes seen during a shell command may be the user's; ask before `take`"},
    {VERIFY_ROW},
    {DRY_RUN_ROW},
    {LIVE_ROW},
    {0},
};

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    request->kind = REQUEST_UNDO;
    request->target = argument_copy(call, "id", request);
    request->inferred = argument_copy(call, "inferred", request);
    return argument_selection(call, &request->arena, &request->paths, err);
}

const struct verb verb_undo = {
    .parameters = parameters,
    .prepare = prepare,
    .name = "undo",
    .group = GROUP_HISTORY,
    .order = 50,
    .synopsis = "[FLAGS] [ID] [-- PATH...]",
    .summary = "take back committed work",
    .description =
        "Takes back the work of a committed transaction, as a new transaction. Later "
        "edits are merged around; if they are in the way, nothing changes and they are "
        "named.\n\nID may be a unique prefix, or `last`. By default it is the newest "
        "commit that is neither an undo nor undone.\n\nWith paths it takes only the changes at or "
        "under them, by default from the newest work that has some left there.\n\n"
        "Paths are not globs, and either name of a move means the move. Repeating `subtx undo -- "
        "FILE` goes back through that file's history. A file that git ignores and that has changed "
        "since is left, and named. Work from another git branch needs its ID.\n\n"
        "With `--inferred leave`, `undo ID --inferred take` can still take the rest later.",
    .examples = {"subtx undo", "subtx undo -- src/main.c", "subtx undo 3f9c --dry-run"},
    .request_flags = {&request_transaction_flags, &request_command_flags},
    .effect = EFFECT_REPLACES,
    .tool =
        {.name = "undo",
         .order = 100,
         .reach = REACH_RUNS_COMMANDS,
         .description =
             "Take back committed work, keeping later edits. If they conflict, nothing changes."},
};
