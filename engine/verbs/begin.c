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
    {SCOPE_ROW("What its calls may change, such as {\"all\":[\"src\"]}. " SCOPE_FORM),
     .required = true},
    {TOOL_ONLY("description", TEXT, "One line for `status` and `log`")},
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
             .description =
                 "Open a draft that spans several calls, for you or your sub-agent. Pass its `id` "
                 "to `apply` and `exec`, then `commit` or `rollback`. Only those calls see it: "
                 "other tools see and edit the real files. If left open it rolls back."},
};

static const struct verb commit = {
    .parameters = (const struct flag[]){{OPEN_ID_ROW}, {VERIFY_ROW}, {0}},
    .role = ROLE_COMMITS,
    .prepare = prepare,
    .effect = EFFECT_REPLACES,
    .tool =
        {.name = "commit",
         .order = 50,
         .reach = REACH_RUNS_COMMANDS,
         .description =
             "Land the work from `begin`, merged with others' edits. If `verify` fails or edits "
             "conflict, all of it rolls back; to test and go on, use `exec` with the `id` first."},
};

static const struct verb rollback = {
    .parameters = (const struct flag[]){{OPEN_ID_ROW}, {0}},
    .role = ROLE_ROLLS_BACK,
    .prepare = prepare,
    .effect = EFFECT_REPLACES,
    .tool =
        {.name = "rollback",
         .order = 60,
         .description =
             "End a transaction from `begin` and drop its work. `redo` can still bring it back."},
};

const struct verb verb_begin = {
    .subcommands = (const struct verb *const[]){&begin, &commit, &rollback, NULL},
};
