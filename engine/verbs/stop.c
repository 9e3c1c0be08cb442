#include "engine/board/board.h"
#include "engine/runs/runs.h"
#include "engine/verbs/common/parameters.h"
#include "engine/verbs/common/terminal.h"

static const struct flag parameters[] = {
    {ARGUMENT("id", TEXT, OPTIONAL), TASK_OR_RUN_ID},
    {OPTION("all", SWITCH, NULL, "stop every run of the project")},
    {TOOL_ONLY("session", TEXT, SESSION_HELP)},
    {0},
};

static enum subtx_status await_stop(const struct call *call, const char *id, struct result *result,
                                    struct subtx_error *err)
{
    bool reached = false;
    TRY(runs_wait_stopped(call->project, id, call->deadline_ms, &reached, result, err));
    if (!reached)
        result->value = running_json(id);
    return SUBTX_OK;
}

static enum subtx_status stop_all(struct call *call, struct result *result, struct subtx_error *err)
{
    struct list ids = {0};
    TRY(runs_list_unended(call->project, call->arena, &ids, err));
    /* All are asked first, so that they roll back side by side. */
    for (size_t i = 0; i < ids.count; i++)
        if (runs_stop(call->project, ids.items[i], err) != SUBTX_OK &&
            err->status != SUBTX_NOT_FOUND)
            return err->status;
    result->value = cJSON_CreateArray();
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(result_release) struct result stopped = {0};
        TRY(await_stop(call, ids.items[i], &stopped, err));
        json_add(result->value, NULL, take_pointer(&stopped.value));
        if (stopped.exit_status == EXIT_UNRECOVERED)
            result->exit_status = EXIT_UNRECOVERED;
    }
    return SUBTX_OK;
}

static enum subtx_status handle(struct call *call, struct result *result, struct subtx_error *err)
{
    const char *id = argument_text(call, "id");
    if (argument_is_true(call, "all") == (id != NULL))
        return error_set(err, SUBTX_INVALID, "usage", "give an id or --all; see `subtx ps`");
    if (!id)
        return stop_all(call, result, err);
    if (call->front == FRONT_MCP && board_is_id(id))
        return board_stop(call->project, argument_session(call), id, result, err);
    TRY(argument_run(call, &id, err));
    if (runs_stop(call->project, id, err) != SUBTX_OK && err->status != SUBTX_NOT_FOUND)
        return err->status;
    return await_stop(call, id, result, err);
}

static void show(const struct call *call, const cJSON *stopped)
{
    if (cJSON_IsArray(stopped)) {
        for (const cJSON *each = stopped->child; each; each = each->next)
            show(call, each);
        if (!stopped->child)
            print_text(STDOUT_FILENO, STYLE_PLAIN, "No background run is going in this project.\n");
        return;
    }
    print_format(STDOUT_FILENO, STYLE_BOLD, "%s: %s\n", json_string(stopped, "id"),
                 json_string(stopped, "status"));
    if (!json_member(stopped, "outcome"))
        return;
    AUTO_JSON cJSON *last = cJSON_Duplicate(stopped, true);
    cJSON_DeleteItemFromObject(last, "id");
    json_add_copy(last, "id", json_member(stopped, "transaction"));
    print_result(call, last);
}

const struct verb verb_stop = {
    .parameters = parameters,
    .role = ROLE_STOPS,
    .handle = handle,
    .show = show,
    .name = "stop",
    .group = GROUP_BACKGROUND,
    .order = 50,
    .synopsis = "ID|--all",
    .summary = "stop a background run, and roll back its unfinished work",
    .description =
        "Cancels the run, and returns once its rollback is done. What it had already committed "
        "stays; `subtx undo` takes that back. The exit status is 0, or 3 if paths are unrecovered.",
    .examples = {"subtx stop 3f9a", "subtx stop --all"},
    .skips_config = true,
    .effect = EFFECT_REPLACES,
    .tool = {.name = "task_stop",
             .order = 170,
             .description = "Stop a run and roll back its work, or delete a board task."},
};
