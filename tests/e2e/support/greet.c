/* greet.c: all that it takes to add a verb to every front. */
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), .required = true, .tool_help = "Whom to greet"},
    {ARGUMENT("paths", TEXTS, OPTIONAL)},
    {OPTION("very-loudly", SWITCH, NULL, "shout it"), .tool_help = "Shout it"},
    {0},
};

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    result->value = cJSON_CreateObject();
    json_add_copy(result->value, "greeted", call->arguments);
    return json_check(result->value, err);
}

static void show(const struct call *call, const cJSON *greeting)
{
    (void)call;
    print_format(STDOUT_FILENO, STYLE_PLAIN, "Hello, %s.\n",
                 json_string(json_member(greeting, "greeted"), "id"));
}

const struct verb verb_greet = {
    .parameters = parameters,
    .effect = EFFECT_READS,
    .handle = handle,
    .show = show,
    .name = "greet",
    .group = GROUP_SETUP,
    .synopsis = "[ID] [-- PATH...]",
    .summary = "wish somebody well",
    .tool = {.name = "greet", .order = 1000, .description = "Wish somebody well."},
    .route = {.method = "GET", .path = "/api/greetings/ID"},
};
