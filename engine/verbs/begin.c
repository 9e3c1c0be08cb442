/* begin.c: a transaction that stays open across calls, and the two verbs that end it. */
#include "engine/verbs/common/parameters.h"

static enum subtx_status prepare(const struct call *call, struct request *request,
                                 struct subtx_error *err)
{
    (void)err;
    request->kind = REQUEST_BEGIN;
    request->description = argument_copy(call, "description", request);
    return SUBTX_OK;
}

static const struct flag begin_parameters[] = {
    {SCOPE_ROW(SCOPE_FORM), .required = true},
    {TOOL_ONLY("description", TEXT, "For `log`")},
    {REVIEW_ROW},
    {LIVE_ROW},
    {0},
};

static const struct verb begin = {
    .parameters = begin_parameters,
    .role = ROLE_BEGINS,
    .prepare = prepare,
    .effect = EFFECT_ADDS,
    .tool = {.name = "begin",
             .order = 40,
             .description = "Open a draft. Pass its `id` to `apply` and `exec`, which alone see "
                            "it, then `commit` or `rollback`. If left open it rolls back."},
};

static const struct verb commit = {
    .parameters = (const struct flag[]){{OPEN_ID_ROW}, {VERIFY_ROW}, {0}},
    .role = ROLE_COMMITS,
    .prepare = prepare,
    .effect = EFFECT_REPLACES,
    .tool = {.name = "commit",
             .order = 50,
             .reach = REACH_RUNS_COMMANDS,
             .description = "Land work from `begin`, merged with others' edits. If `verify` fails "
                            "or edits conflict it all rolls back, so test with `exec` first."},
};

static const struct verb rollback = {
    .parameters = (const struct flag[]){{OPEN_ID_ROW}, {0}},
    .role = ROLE_ROLLS_BACK,
    .prepare = prepare,
    .effect = EFFECT_REPLACES,
    .tool = {.name = "rollback",
             .order = 60,
             .description = "Drop work from `begin`; `redo` can bring it back."},
};

const struct verb verb_begin = {
    .subcommands = (const struct verb *const[]){&begin, &commit, &rollback, NULL},
};
